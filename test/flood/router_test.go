// Package flood loads a weft that runs in the test's own process, on threads as the daemon does.
// The load is made up in memory and ends there: none of it reaches a device of the kernel's.
package flood

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/netip"
	"runtime"
	"strings"
	"testing"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes"
	"weft/vector"
)

// patience bounds every wait. It is reached only by a test that fails, however busy the machine.
const patience = 3 * time.Minute

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// scaled returns a full size, or a small part of it under -short.
func scaled(full int) int {
	if testing.Short() {
		return full / 40
	}
	return full
}

type router struct {
	*control.System
	memory
	t *testing.T
}

func newRouter(t *testing.T, workers int, config string) *router {
	t.Helper()
	before := runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), workers+2)) // workers keep their processors
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	pool, err := vector.NewPool(16384)
	must(t, err)
	r := &router{t: t}
	r.System, err = control.NewSystem(append(nodes.Features(), r.feature()),
		dataplane.Options{Pool: pool, Workers: workers, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, r.System.Close()) })
	must(t, r.Engine.Start(nil), r.Configure(memoryConfig+config))
	return r
}

func (r *router) print(command string, out io.Writer) error {
	return r.Execute(r.t.Context(), control.Script{Text: strings.NewReader(command)}, control.Output{Writer: out, JSON: true})
}

func show[Row any](r *router, command string) (rows []Row) {
	r.t.Helper()
	var out strings.Builder
	must(r.t, r.print(command, &out))
	must(r.t, json.Unmarshal([]byte(out.String()), &rows))
	return rows
}

func (r *router) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("no end to the wait for %s: %d frames of %d have come back, and the drops are %v",
				what, r.returned.Load(), r.fed.Load(), show[struct{ Reason string }](r, "show errors"))
		}
	}
}

// start begins to feed frames.
func (r *router) start(count int, fill func(*frame)) *source {
	s := &source{fill: fill}
	s.left.Store(int64(count))
	r.source.Store(s)
	r.Engine.Visit(0, func(*dataplane.Worker) {}) // which wakes it
	return s
}

// finish waits until a source has run out, and a frame has come back for each.
func (r *router) finish(what string, s *source) {
	r.t.Helper()
	r.await(what, func() bool { return s.left.Load() <= 0 && r.returned.Load() == r.fed.Load() })
}

func endpoint(text string) vector.Endpoint {
	parsed := netip.MustParseAddrPort(text)
	return vector.NewEndpoint(vector.Number4(parsed.Addr()), parsed.Port())
}

var (
	plainServer = endpoint("192.0.2.80:80")
	firstClient = endpoint("100.64.0.0:5000")
)

// step is a segment that each in-memory connection sends.
type step struct {
	fromServer bool
	seq, ack   uint32
	flags      uint8
}

var (
	syn       = step{false, 100, 0, vector.SYN}
	synAck    = step{true, 200, 101, vector.SYN | vector.ACK}
	clientAck = step{false, 101, 201, vector.ACK}
	serverAck = step{true, 201, 101, vector.ACK}
)

// pass takes some of the in-memory connections through steps, all of which must be forwarded.
func (r *router) pass(first, count int, steps ...step) {
	r.t.Helper()
	for _, s := range steps {
		next := firstClient.Address() + uint32(first)
		r.finish("the in-memory connections", r.start(count, func(f *frame) {
			src, dst := vector.NewEndpoint(next, firstClient.Port()), plainServer
			if next++; s.fromServer {
				src, dst = dst, src
			}
			f.set(src, dst, s.seq, s.ack, s.flags)
		}))
	}
}
