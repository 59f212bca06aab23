package takeover

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/cli/socket"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes"
	"weft/vector"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// rig is an incumbent that awaits one successor.
type rig struct {
	Incumbent
	path    string
	outcome chan error
}

func newRig(t *testing.T, more ...control.Feature) *rig {
	t.Helper()
	r, log := &rig{path: filepath.Join(t.TempDir(), "s"), outcome: make(chan error, 1)}, slog.New(slog.DiscardHandler)
	pool, err := vector.NewPool(5000)
	must(t, err)
	r.System, err = control.NewSystem(append(nodes.Features(), more...), dataplane.Options{Pool: pool, Log: log})
	must(t, err)
	r.Listener, err = socket.Reserve(r.path, "")
	r.Start, r.Replaced = func() error { return r.System.Engine.Start(nil) }, func() { t.Error("it was replaced") }
	must(t, err, r.Start())
	t.Cleanup(func() { must(t, r.System.Close()) })
	go func() { _ = r.Listener.Serve(t.Context(), r.System, log) }() // it ends with the test
	go func() { r.outcome <- r.Give(context.Background(), <-r.Listener.Successors()) }()
	return r
}

// wantUntouched waits for the takeover to fail, after which the workers run and can be changed.
func (r *rig) wantUntouched(t *testing.T, cause string) {
	t.Helper()
	if err := <-r.outcome; err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("giving ended with %v, want %q", err, cause)
	}
	if !r.System.Engine.Threaded() {
		t.Error("the workers have stopped")
	}
	must(t, r.System.Configure(""))
}

func (r *rig) awaitBuffers(t *testing.T) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); r.System.Engine.Pool().Usage()[0].Free != 5000; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("buffers have not come back: %+v", r.System.Engine.Pool().Usage())
		}
	}
}

// stopShort plays a successor up to where the incumbent's workers have stopped.
func (r *rig) stopShort(t *testing.T) *Predecessor {
	t.Helper()
	p, err := Ask(t.Context(), r.path, false)
	must(t, err)
	t.Cleanup(p.Pool.Close)
	must(t, p.Listener.Close())
	for rounds := state.NewReader(p.wire.in, nil); ; {
		must(t, send(p.wire, &step{}))
		s, err := receive[step](p.wire)
		must(t, err)
		_, err = rounds.Next()
		if must(t, err); s.StoppedAt != 0 {
			return p
		}
	}
}

func TestASuccessorDiesAtTheLastMoment(t *testing.T) {
	r := newRig(t)
	r.stopShort(t).Close()
	r.wantUntouched(t, "given up")
	r.awaitBuffers(t)
}

func TestASuccessorHangsAtTheLastMoment(t *testing.T) {
	r := newRig(t)
	p := r.stopShort(t)
	r.wantUntouched(t, "timeout")
	if free := r.System.Engine.Pool().Usage()[0].Free; free > 2500 {
		t.Errorf("%d buffers are free while the successor may still use half", free)
	}
	must(t, send(p.wire, &step{}))
	if s, err := receive[step](p.wire); err == nil {
		t.Errorf("a late answer got %+v", s)
	}
	p.Close()
	r.awaitBuffers(t)
}

func TestPacketsDoNotWaitForStateThatTheyDoNotNeed(t *testing.T) {
	r := newRig(t, control.Feature{Name: "Slow", Lasting: []control.Lasting{{
		Name:    "slow",
		Prepare: func(*control.Running) { t.Error("it was prepared before the switch") },
		Table:   func(*dataplane.Worker) control.LastingTable { return nil },
		Arrived: func(*control.Running) {},
	}}})
	r.stopShort(t).Close()
	r.wantUntouched(t, "given up")
	r.awaitBuffers(t)
}

func TestASuccessorOfAnotherVersionGetsNothing(t *testing.T) {
	r := newRig(t)
	conn, err := socket.AskToSucceed(t.Context(), r.path)
	must(t, err)
	defer conn.Close()
	w := newWire(conn)
	must(t, send(w, &hello{Version: version + 1}))
	if fds, err := w.receiveDescriptors(); len(fds) > 0 || err != nil {
		t.Errorf("got descriptors %v, and %v", fds, err)
	}
	r.wantUntouched(t, "stop and start")
}
