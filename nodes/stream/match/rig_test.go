package match_test

import (
	"net/netip"
	"testing"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/test/kit"
)

// event is of the source "events". Its time is in milliseconds since the router began.
type event struct {
	at, side, port, serial int
	host                   netip.Addr
}

const sides = `stream add as from events where side = 0
stream add bs from events where side = 1
`

type rig struct {
	*kit.Router
	began time.Time
	ports []*stream.Port
}

func newRig(t *testing.T, config string, workers int) *rig {
	t.Helper()
	r := &rig{}
	source := stream.Source{
		Name:   "events",
		Schema: row.Schema{{Name: "time", Type: row.Time}, {Name: "side"}, {Name: "port"}, {Name: "serial"}, {Name: "host", Type: row.Address}},
		Build: func(_ *control.Build, ports []*stream.Port) error {
			r.ports = ports
			return nil
		},
	}
	feature := control.Feature{Name: "events", Settings: &stream.Extensions{Sources: []stream.Source{source}}}
	r.Router = kit.New(t, config, kit.Options{Workers: workers, Early: []control.Feature{feature}})
	r.began = r.Now()
	return r
}

func (r *rig) time(ms int) time.Time { return r.began.Add(time.Duration(ms) * time.Millisecond) }
func (r *rig) waitUntil(ms int)      { r.Wait(r.time(ms).Sub(r.Now())) }

// show has a worker see an event now.
func (r *rig) show(worker int, e event) {
	r.Engine.Visit(worker, func(*dataplane.Worker) {
		for _, port := range r.ports {
			t, family := port.Tap(worker), tap.IP4
			if e.host.Is6() {
				family = tap.IP6
			}
			t.Add(r.time(e.at).UnixNano(), r.Now().UnixNano(), family)
			t.Set(1, uint64(e.side))
			t.Set(2, uint64(e.port))
			t.Set(3, uint64(e.serial))
			t.SetAddress(4, e.host)
			t.Flush()
		}
	})
}

type match struct {
	Time       time.Time
	A          int `json:"a.serial"`
	B          int `json:"b.serial"`
	Delay      int `json:"delay_us"`
	Incomplete bool
}

func (r *rig) matches() []match { return kit.Rows[match](r.Router, "show stream m") }

type counts struct {
	Name             string
	Held, Late, Lost int
}

func (r *rig) counts() counts {
	all := kit.Rows[counts](r.Router, "show streams")
	return all[len(all)-1]
}
