package control

import (
	"log/slog"
	"reflect"

	"weft/dataplane"
)

// Running is a configuration with what features have built from it.
type Running struct {
	Config   *Config
	products map[reflect.Type]product
}

// product holds a value of a type that only the features concerned know.
type product interface{ boxed() }

type box[T any] struct{ value *T }

func (box[T]) boxed() {}

// Share makes a value available, by its type, to later features, to commands and to the next build.
func Share[T any](b *Build, value *T) { b.products[reflect.TypeFor[T]()] = box[T]{value} }

// Shared returns the value of type T that a feature has shared, or nil.
func Shared[T any](r *Running) *T {
	found, _ := r.products[reflect.TypeFor[T]()].(box[T])
	return found.value
}

// Build is a configuration on its way to the workers.
type Build struct {
	*Running
	Previous *Running // what the workers are running meanwhile
	Graph    *dataplane.Graph
	Engine   *dataplane.Engine
	Seed     [32]byte
	PathSeed [32]byte
	Log      *slog.Logger
	StateDir string // empty if there is none
	// Closing marks the last build, of the empty configuration, as the system ends.
	Closing bool
	// Refresh asks for another build of the configuration, soon, because the world has changed. It
	// may be kept, and called from any goroutine.
	Refresh func()

	undo, done []func()
}

// OnAbort registers how to undo a step, should the build fail.
func (b *Build) OnAbort(undo func()) { b.undo = append(b.undo, undo) }

// OnCommit registers what to do once no worker runs the previous plan.
func (b *Build) OnCommit(done func()) { b.done = append(b.done, done) }
