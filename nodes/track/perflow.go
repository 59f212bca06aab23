package track

import (
	"errors"
	"fmt"
	"reflect"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// PerFlow is a value for each routed flow of one worker, for users' features. The table knows
// nothing of it: each slot is stamped with its flow's identity, so that the entry's next flow finds
// zero. Values start again from zero after a restart, and when the limit of flows changes.
type PerFlow[T any] struct {
	tracker *Tracker
	// It has a lookup of its own, since the tracker's is good only in the vector that passed [Node].
	lookup conntrack.Lookup
	slots  vector.Array[flowSlot[T]]
}

type flowSlot[T any] struct {
	owner conntrack.Identity
	value T
}

// NewPerFlow returns the worker's values of a name and a type, which all nodes that ask for them
// share. They live outside the Go heap, so T must hold no pointers.
func NewPerFlow[T any](s *dataplane.Setup, running *control.Running, name string) (*PerFlow[T], error) {
	if kind := reflect.TypeFor[T](); holdsPointers(kind) {
		return nil, fmt.Errorf("%v holds pointers, so it cannot be stored for each flow", kind)
	} else if !control.Shared[Demand](running).Routed {
		return nil, errors.New("it needs flows, which are tracked only with a stateful firewall rule or NAT")
	}
	tracker, _, err := Attach(s, running)
	if err != nil {
		return nil, err
	}
	limit := Limit(s, running)
	return dataplane.Keep(s, fmt.Sprint(name, " of ", limit, " flows"), func() (*PerFlow[T], error) {
		slots, err := vector.NewArray[flowSlot[T]](limit+1, vector.Sparse)
		return &PerFlow[T]{tracker: tracker, slots: slots}, err
	})
}

// Find looks up the rows' flows. The node belongs after the firewall, and before source NAT. Ahead
// of the firewall a first packet has no flow yet, and a packet that is judged again passes twice.
func (p *PerFlow[T]) Find(b *dataplane.Batch, rows []dataplane.Row) {
	p.tracker.Find(&p.lookup, b, rows)
}

// Of returns the value for a row that Find was given in this call, or nil if the row has no flow.
// Both directions share it, and so do the ICMP errors about the flow.
func (p *PerFlow[T]) Of(r dataplane.Row) *T {
	id := p.lookup.Flow[r]
	if id == 0 {
		return nil
	}
	slot := &p.slots.Items[id]
	if owner := p.tracker.Table.Identity(id); slot.owner != owner {
		*slot = flowSlot[T]{owner: owner}
	}
	return &slot.value
}

// Flow returns the flow of a row that has one, and whether the row goes towards the end that opened it.
func (p *PerFlow[T]) Flow(r dataplane.Row) (id conntrack.ID, back bool) {
	id = p.lookup.Flow[r]
	reply := p.lookup.Direction(r, p.tracker.Table.Flow(id)) == conntrack.Reply
	return id, reply != (p.lookup.Role[r] == conntrack.Error) // an error is keyed by what it quotes
}

// Release implements [dataplane.State].
func (p *PerFlow[T]) Release() { p.slots.Free() }

func holdsPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return holdsPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}
