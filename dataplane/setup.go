package dataplane

import (
	"iter"
	"reflect"
)

// Setup is what a spec's New function is told.
type Setup struct {
	Worker  int // which worker the node is for, from 0
	Workers int
	Seed    [32]byte // the same on all workers; secret in a daemon, fixed in a replay

	worker           *Worker
	plan             *Plan
	vertex           *vertex
	held             *Queue
	previous, states map[stateKey]State
}

// Name returns the name of the node.
func (s *Setup) Name() string { return s.vertex.Name }

// Hooks yields the key and the edge of each hook at the node's [Spec.Dispatch] point.
func (s *Setup) Hooks() iter.Seq2[uint32, Edge] {
	return func(yield func(uint32, Edge) bool) {
		for _, h := range s.vertex.hooks {
			if !yield(h.key, h.edge) {
				return
			}
		}
	}
}

// Waker returns a function, safe on any goroutine, that ends the worker's sleep.
func (s *Setup) Waker() func() { return s.worker.bell.Ring }

// State belongs to one worker, and lasts for as long as each new plan asks for it.
type State interface {
	// Release frees what the garbage collector cannot. No worker uses the state any more.
	Release()
}

// stateKey has the type too, since a newer build of a plugin cannot use what the older one kept.
type stateKey struct {
	name string
	kind reflect.Type
}

// Collected can be embedded in a [State] that has nothing to release.
type Collected struct{}

// Release does nothing.
func (Collected) Release() {}

// Keep returns the worker's state of the given name and type, and creates it if there is none. Nodes
// that give the same share it. The worker may be using it, so New must not look inside.
func Keep[S State](s *Setup, name string, create func() (S, error)) (kept S, err error) {
	key := stateKey{name, reflect.TypeFor[S]()}
	state := s.states[key]
	if state == nil {
		state = s.previous[key]
	}
	if state == nil {
		if state, err = create(); err != nil {
			return kept, err
		}
	}
	s.states[key] = state
	return state.(S), nil
}

// Kept returns the state of the given name, if the worker has it. It is for use during a visit.
func Kept[S State](w *Worker, name string) (kept S, ok bool) {
	kept, ok = w.instance.states[stateKey{name, reflect.TypeFor[S]()}].(S)
	return kept, ok
}
