// Package kit runs a whole weft in memory, on a clock of the test's own. Every interface is backed
// by the kit, whatever its type. When a test ends, every packet and buffer must be accounted for.
package kit

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes"
	"weft/nodes/iface"
	"weft/vector"
)

// T is what the kit needs of a test, or of a property test's run.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Routing is a router between two networks, with a default route through a host on wan.
const Routing = `create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth2 name wan
set interface mac address lan 02:00:00:00:00:01
set interface mac address wan 02:00:00:00:00:02
set interface ip address lan 10.0.0.1/24
set interface ip address lan 2001:db8:1::1/64
set interface ip address wan 198.18.0.1/24
set interface ip address wan 2001:db8:2::1/64
set interface state lan up
set interface state wan up
ip route add 0.0.0.0/0 via 198.18.0.2 wan
ip route add ::/0 via 2001:db8:2::2 wan
`

// Options says how a router differs from the simplest.
type Options struct {
	Workers, VectorSize int
	// Wired makes the devices like real ones: MACs are checked, and neighbours must be asked for.
	Wired bool
	// StateDir is the system's.
	StateDir string
	// Features come after weft's own, and Early ones before.
	Features, Early []control.Feature
}

// Router is a weft under test.
type Router struct {
	*control.System
	t     T
	now   int64
	wires wires
}

// New starts a router with a configuration.
func New(t T, config string, o Options) *Router {
	t.Helper()
	pool, err := vector.NewPrivatePool(8192 + o.Workers*vector.CacheSize)
	if err != nil {
		t.Fatalf("%v", err)
	}
	r := &Router{t: t, now: time.Unix(1_700_000_000, 0).UnixNano(), wires: wires{wired: o.Wired}}
	r.System, err = control.NewSystem(slices.Concat([]control.Feature{r.wires.feature()}, o.Early, nodes.Features(), o.Features),
		dataplane.Options{Pool: pool, Workers: o.Workers, VectorSize: o.VectorSize, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatalf("%v", err)
	}
	r.StateDir = o.StateDir
	t.Cleanup(func() { r.audit(len(o.Features) == 0) })
	r.Run(config)
	r.Engine.Settle(r.now)
	return r
}

func (r *Router) audit(ownNodes bool) {
	if n := r.Engine.Totals(); n.Received+n.Generated != n.Sent+n.Consumed+n.Dropped+n.Held {
		r.t.Errorf("packets are unaccounted for: %+v", n)
	}
	if ownNodes {
		r.wantNoPanic()
	}
	if err := r.Close(); err != nil {
		r.t.Errorf("closing: %v", err)
	}
	for _, u := range r.Engine.Pool().Usage() {
		if u.Free != u.Total {
			r.t.Errorf("%d of %d buffers of %d bytes came home", u.Free, u.Total, u.Size)
		}
	}
}

// Frame is a frame on an interface.
type Frame struct {
	Interface string
	Bytes     []byte
}

// Send gives the router frames on one interface, and returns all that it sends.
func (r *Router) Send(in string, frames ...[]byte) []Frame {
	r.t.Helper()
	var all []Frame
	for _, bytes := range frames {
		all = append(all, Frame{in, bytes})
	}
	return r.Feed(all...)
}

// Feed is like Send, for frames on any interfaces. They fill vectors in order, on worker 0
// unless [Router.ReceiveOn] chose another.
func (r *Router) Feed(frames ...Frame) []Frame {
	r.t.Helper()
	for _, f := range frames {
		i, err := iface.Find(r.Running().Config, f.Interface)
		if err != nil {
			r.t.Fatalf("%v", err)
		}
		r.wires.arriving = append(r.wires.arriving, arrival{i.ID, f.Bytes})
	}
	r.Engine.Settle(r.now)
	if len(r.wires.arriving) > 0 {
		r.t.Fatalf("%d frames found no buffer", len(r.wires.arriving))
	}
	return r.wires.collect()
}

// Wait lets time pass, in steps as short as an idle daemon's unless it is long, and returns all
// that the router sends meanwhile.
func (r *Router) Wait(d time.Duration) []Frame {
	for step := max(100*time.Millisecond, d/1000); d > 0; d -= step {
		r.now += int64(min(step, d))
		r.Engine.SettleAlarms(r.now)
		r.Engine.Settle(r.now)
	}
	return r.wires.collect()
}

// Now returns the router's time.
func (r *Router) Now() time.Time { return time.Unix(0, r.now) }

// Try runs commands, and returns what they print.
func (r *Router) Try(commands string) (string, error) { return r.execute(commands, false) }

// Run is like Try, for commands that must succeed.
func (r *Router) Run(commands string) string {
	r.t.Helper()
	out, err := r.Try(commands)
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	return out
}

func (r *Router) execute(commands string, asJSON bool) (string, error) {
	var out strings.Builder
	script := control.Script{Name: "test", Text: strings.NewReader(commands)}
	err := r.Execute(context.Background(), script, control.Output{Writer: &out, JSON: asJSON})
	return out.String(), err
}

// Rows runs a command that prints a table, and decodes its JSON.
func Rows[Row any](r *Router, command string) (rows []Row) {
	r.t.Helper()
	out, err := r.execute(command, true)
	if err == nil {
		err = json.Unmarshal([]byte(out), &rows)
	}
	if err != nil {
		r.t.Fatalf("%s: %v", command, err)
	}
	return rows
}

// Drops counts, by reason, the packets dropped since the last call.
func (r *Router) Drops() map[string]uint64 {
	drops := map[string]uint64{}
	for _, node := range r.Engine.Stats() {
		for _, edge := range node.Edges {
			if edge.Reason != "" && edge.Packets > 0 {
				drops[edge.Reason] += edge.Packets
			}
		}
	}
	if drops["node panicked"] == 0 { // the audit must see it
		r.Engine.ClearDrops()
	}
	return drops
}
