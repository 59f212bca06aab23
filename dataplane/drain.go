package dataplane

import (
	"fmt"
	"time"
)

// Drain finishes the packets that stopped workers were handing to each other or to slow nodes, and
// takes no new ones. It gives up on a slow node after a time.
func (e *Engine) Drain(patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; {
		moved, behind := false, ""
		e.VisitAll(func(w *Worker) {
			w.busy = false
			for _, q := range w.inbox {
				for w.load(q) {
					w.finish()
				}
			}
			for _, s := range w.instance.slow {
				s.slow.Publish()
				s.slow.bell.Ring()
				if w.takeBack(s.slow); s.holding() > 0 {
					behind = s.vertex.Name
				}
			}
			moved = moved || w.busy
		})
		switch {
		case behind != "" && time.Now().After(deadline):
			return fmt.Errorf("slow node %s has not finished its packets in %v", behind, patience)
		case behind != "":
			time.Sleep(50 * time.Microsecond)
		case !moved:
			return nil
		}
	}
}
