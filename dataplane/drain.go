package dataplane

// Drain finishes the packets that stopped workers were handing to each other, and takes no new ones.
func (e *Engine) Drain() {
	for moved := true; moved; {
		moved = false
		e.VisitAll(func(w *Worker) {
			for _, q := range w.inbox {
				for w.load(q) {
					w.finish()
					moved = true
				}
			}
		})
	}
}
