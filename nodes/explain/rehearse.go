package explain

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/trace"
	"weft/nodes/track"
	"weft/vector"
)

// The nodes of a scratch system that make the packet, and at which it is picked up.
const sender, entrance = "explain", "explain-input"

// device is like a live one, and sends nowhere.
type device struct{ info iface.Info }

func (d device) Info() iface.Info                                { return d.info }
func (device) Receive(*dataplane.Batch)                          {}
func (device) Transmit(b *dataplane.Batch, rows []dataplane.Row) { iface.Discard(b, rows) }

func prepare(b *control.Build) error {
	live := control.Live[iface.Links](b)
	pass := dataplane.Stateless(func(*dataplane.Batch, []dataplane.Row) {})
	b.Graph.Add(dataplane.Spec{Name: sender, Edges: []dataplane.Target{dataplane.Queued(dataplane.To(entrance))}, New: pass})
	b.Graph.Add(dataplane.Spec{Name: entrance, Edges: []dataplane.Target{dataplane.Along(iface.Arriving(), 0)}, New: pass})
	return iface.StandIn(func(i *iface.Interface) iface.Fake {
		if link := *live.ByID.At(i.ID); link != nil && link.Driver == i.Driver {
			return &device{link.Info}
		}
		return &device{iface.Info{MTU: 1500, MaxMTU: iface.MaxMTU, Carrier: true, Simulated: true}}
	}).Build(b)
}

// rehearse sends the packet through a scratch system that has copies of the state that it could meet.
func rehearse(c *control.Call, config *control.Config, q *question) (found answer, err error) {
	err = c.Rehearse(config, prepare, func(s *control.System) error {
		var now int64
		c.System.Engine.Visit(0, func(w *dataplane.Worker) { now = w.Now() })
		now = cmp.Or(now, time.Now().UnixNano()) // offline no worker has run, and at time 0 no bucket has filled
		s.Engine.Settle(now)
		copies, err := copyState(c, s, q, now)
		if err != nil {
			return err
		}
		steps, err := send(s, q, copies.own, now)
		if err != nil {
			return err
		}
		found = answer{Fate: fateOf(s.Running(), steps)}
		found.Steps = trace.Describe(steps)[:found.steps]
		for _, step := range found.Steps {
			found.Path = append(found.Path, step.Node)
		}
		if copies.own != nil {
			found.Flow = copies.own.State.String()
		}
		flows, _ := kindNamed(s, track.SavedFlows)
		return s.Records(c.Context, flows, asFlows(func(_ []byte, flow *conntrack.Saved) {
			if b, _ := flow.Binding(); b.Owner != 0 && !b.Inbound && b.Inside.AddrPort() == q.Src && b.Inside.VRF() == copies.router.VRF(q.in) && b.Proto == q.Proto && !copies.mapped[b.Outside] {
				found.hideNewPort(b.Outside.AddrPort().Addr())
			}
		}))
	})
	return found, err
}

func send(s *control.System, q *question, flow *ownFlow, now int64) ([]dataplane.TraceStep, error) {
	link := *iface.Running(s.Running()).ByID.At(q.in)
	guessed := q.dstMAC == vector.MAC{}
	q.dstMAC = cmp.Or(q.dstMAC, groupMAC(q.Dst.Addr()), link.MAC)
	frame := q.frame(flow)
	if err := s.Engine.StartTrace(dataplane.Trace{Node: entrance, Packets: 1}); err != nil {
		return nil, err
	}
	s.Engine.Visit(0, func(w *dataplane.Worker) {
		w.Inject(sender, func(b *dataplane.Batch) {
			if p := b.Emit(0, len(frame)); p != nil {
				p.In = q.in
				copy(b.Bytes(p.Start, p.End), frame)
			}
		})
	})
	s.Engine.Settle(now)
	traced, _ := s.Engine.Traced()
	if len(traced) == 0 || len(traced[0]) < 2 {
		return nil, errors.New("the packet could not be sent")
	}
	steps := withoutRejudging(traced[0][1:])
	if guessed && !q.dstMAC.Group() && slices.ContainsFunc(steps, func(s dataplane.TraceStep) bool {
		return s.Node.Name == iface.Arriving().End && s.After.In == q.in && s.Outcome() == "bridge-input"
	}) {
		return nil, fmt.Errorf("%s is a bridge's port, which goes by MACs: give dst-mac, or ask from the bridge's routed interface", link.Name)
	}
	return steps, nil
}

// withoutRejudging leaves out the extra round that a copied flow's first packet makes.
func withoutRejudging(steps []dataplane.TraceStep) []dataplane.TraceStep {
	back := slices.IndexFunc(steps, func(s dataplane.TraceStep) bool { return s.Node.Needs == track.Findings && s.Outcome() == track.Node })
	if back < 0 {
		return steps
	}
	from := back
	for steps[from].Node.Name != track.Node {
		from--
	}
	return withoutRejudging(slices.Concat(steps[:from], steps[back+1:]))
}

// hideNewPort takes out a port that only the scratch system has allocated.
func (a *answer) hideNewPort(outside netip.Addr) {
	a.NewPort, a.Source = true, outside.String()
	for i := range a.Steps {
		a.Steps[i].Changes = slices.DeleteFunc(a.Steps[i].Changes, func(change string) bool {
			return strings.HasPrefix(change, "source port ") || strings.HasPrefix(change, "id ") || strings.HasPrefix(change, "now ")
		})
	}
}
