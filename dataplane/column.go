package dataplane

import (
	"reflect"

	"weft/vector"
)

// Column is a value that goes with each packet, through queues and from worker to worker. It starts as zero.
type Column[T any] struct{ values []T }

// column is a [Column] of any type.
type column interface{ reset(vector.Buffer) }

// NewColumn returns the column of a name and a type, which all nodes that ask for it share.
func NewColumn[T any](s *Setup, name string) *Column[T] {
	key := stateKey{name, reflect.TypeFor[T]()}
	if s.plan.columns[key] == nil {
		if s.plan.columns[key] = s.plan.previous.columns[key]; s.plan.columns[key] == nil {
			s.plan.columns[key] = &Column[T]{make([]T, s.worker.engine.pool.Slots())}
		}
	}
	return s.plan.columns[key].(*Column[T])
}

// Of returns the value of the packet in a buffer. An input node may set it once it has added the packet.
func (c *Column[T]) Of(b vector.Buffer) *T { return &c.values[b.Slot()] }

func (c *Column[T]) reset(b vector.Buffer) {
	var zero T
	*c.Of(b) = zero
}

// resetColumns prepares the buffers of new packets.
func (b *Batch) resetColumns(buffers ...vector.Buffer) {
	for _, c := range b.worker.instance.columns {
		for _, buffer := range buffers {
			c.reset(buffer)
		}
	}
}
