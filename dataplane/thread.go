package dataplane

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spinFor is how long an idle worker goes on polling before it sleeps.
	spinFor = 50 * time.Microsecond
	// longestSleep keeps timers running on an idle worker.
	longestSleep = 100 * time.Millisecond
)

// Start runs each worker on a thread of its own. Worker i is pinned to cpus[i]; with no CPUs given,
// none is pinned.
func (e *Engine) Start(cpus []int) error {
	e.mode.Lock()
	defer e.mode.Unlock()
	if e.threaded {
		return errors.New("the workers are already running")
	}
	if len(cpus) > 0 && (len(cpus) < len(e.workers) || slices.Min(cpus) < 0) {
		return fmt.Errorf("cannot pin %d workers to CPUs %v", len(e.workers), cpus)
	}
	e.cpus = cpus
	err := e.launch(cpus)
	if err != nil {
		e.halt()
	}
	return err
}

// CPUs returns those that the workers were last started on.
func (e *Engine) CPUs() []int {
	e.mode.RLock()
	defer e.mode.RUnlock()
	return e.cpus
}

func (e *Engine) launch(cpus []int) (err error) {
	e.threaded = true
	e.stopping.Store(false)
	stop := make(chan struct{})
	e.stopWatching = sync.OnceFunc(func() { close(stop) })
	e.threads.Go(func() { e.watch(stop) })
	for _, w := range e.workers {
		pinned := make(chan error)
		e.threads.Go(func() {
			runtime.LockOSThread() // never unlocked: the thread and its affinity end with the worker
			pinned <- pin(w.index, cpus)
			w.loop()
		})
		err = errors.Join(err, <-pinned)
	}
	return err
}

func pin(worker int, cpus []int) error {
	if len(cpus) == 0 {
		return nil
	}
	var set unix.CPUSet
	set.Set(cpus[worker])
	if err := unix.SchedSetaffinity(0, &set); err != nil {
		return fmt.Errorf("cannot pin worker %d to CPU %d: %w", worker, cpus[worker], err)
	}
	return nil
}

// Stop ends the workers' threads, and waits for them.
func (e *Engine) Stop() {
	e.mode.Lock()
	defer e.mode.Unlock()
	e.halt()
}

func (e *Engine) halt() {
	e.stopping.Store(true)
	if e.threaded {
		e.stopWatching()
	}
	for _, w := range e.workers {
		w.bell.Ring()
	}
	e.threads.Wait()
	e.threaded = false
}

func (w *Worker) loop() {
	var lastBusy, lastBeat time.Duration
	for drowsy := false; !w.engine.stopping.Load(); {
		elapsed := time.Since(epoch)
		busy := w.Step(epoch.UnixNano() + int64(elapsed))
		if elapsed-lastBeat > longestSleep/2 {
			lastBeat = elapsed
			w.beats.Add(1)
		}
		if v := w.mail.Load(); v != nil {
			w.receiveVisit(v)
			busy = true
		}
		switch {
		case busy:
			lastBusy = elapsed
		case drowsy:
			w.bell.Wait(w.instance.wakeOn, min(longestSleep, time.Duration(w.alarm-w.batch.Now)))
		case elapsed-lastBusy > spinFor:
			drowsy = true
			w.bell.Arm(true)
			continue
		}
		if drowsy {
			drowsy = false
			w.bell.Arm(false)
		}
	}
}

// Threaded reports whether the workers run on threads of their own.
func (e *Engine) Threaded() bool {
	e.mode.RLock()
	defer e.mode.RUnlock()
	return e.threaded
}
