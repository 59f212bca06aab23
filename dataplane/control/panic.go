package control

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// panicError is a bug in a feature. It costs the command that met it, and not the daemon.
type panicError struct{ cause, stack string }

func (e *panicError) Error() string { return "a bug in weft caused a panic: " + e.cause }

// contain calls into a feature, and turns a panic into an error.
func contain(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &panicError{fmt.Sprint(cause), string(debug.Stack())}
		}
	}()
	return call()
}

// logPanic keeps the stack of a panic, which is of no use in a message to an operator.
func (s *System) logPanic(err error) {
	if p, ok := errors.AsType[*panicError](err); ok {
		s.options.Log.Error("feature panicked", "cause", p.cause, "stack", p.stack)
	}
}

// surely calls a feature where it is too late to fail, and where the calls that follow must still be made.
func (s *System) surely(call func()) {
	s.logPanic(contain(func() error {
		call()
		return nil
	}))
}
