package dataplane

import "time"

// visit is a request in a worker's mailbox.
type visit struct {
	do   func(*Worker)
	done chan func() // yields what the visitor must do in turn: nothing, or panic
}

// Visit runs do on a worker between two rounds, and waits for it. It is the only way to a worker's
// state from outside. Packets wait meanwhile, so do must be brief: longer jobs take several visits.
func (e *Engine) Visit(worker int, do func(*Worker)) {
	w := e.workers[worker]
	e.mode.RLock()
	defer e.mode.RUnlock()
	w.visiting.Lock()
	defer w.visiting.Unlock()
	if !e.threaded {
		w.adopt()
		do(w)
		return
	}
	v := &visit{do: do, done: make(chan func(), 1)}
	w.mail.Store(v)
	w.bell.Ring()
	(<-v.done)()
}

// VisitAll visits each worker in turn.
func (e *Engine) VisitAll(do func(*Worker)) {
	for i := range e.workers {
		e.Visit(i, do)
	}
}

// Visited returns how long visits have kept running workers from their packets, all told.
func (e *Engine) Visited() time.Duration { return time.Duration(e.visited.Load()) }

// receiveVisit serves the mailbox. A panic is the visitor's, and is passed back to it.
func (w *Worker) receiveVisit(v *visit) {
	w.mail.Store(nil)
	began := time.Since(epoch)
	defer func() {
		cause := recover()
		w.engine.visited.Add(int64(time.Since(epoch) - began))
		v.done <- func() {
			if cause != nil {
				panic(cause)
			}
		}
	}()
	w.adopt()
	w.current = nil
	v.do(w)
}
