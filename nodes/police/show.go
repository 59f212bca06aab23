package police

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
)

func show(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Name         string `json:"name" metric:"label,policer"`
		Rate         string `json:"rate"`
		Burst        string `json:"burst"`
		Per          string `json:"per"`
		Passed       uint64 `json:"passed" metric:"counter,passed_packets" help:"Packets within the rate."`
		PassedBytes  uint64 `json:"passed_bytes" metric:"counter" help:"Bytes within the rate."`
		Dropped      uint64 `json:"dropped" metric:"counter,dropped_packets" help:"Packets over the rate."`
		DroppedBytes uint64 `json:"dropped_bytes" metric:"counter" help:"Bytes over the rate."`
		Interfaces   string `json:"interfaces"`
	}
	s, policers := control.Read[*Settings](c.Config), Running(c.Running).ByName
	names, uses := s.names(), map[string][]string{}
	if name := a.Text("policer"); name != "" {
		if err := Check(c.Config, name); err != nil {
			return command.Result{}, err
		}
		names = []string{name}
	}
	s.eachUse(c.Config, func(name string, d direction, i *iface.Interface) {
		uses[name] = append(uses[name], i.Name+" "+d.String())
	})
	rows := make([]row, len(names))
	for i, name := range names {
		p := policers[name]
		rows[i] = row{Name: name, Rate: p.rate.String(), Burst: p.effectiveBurst().String(), Interfaces: strings.Join(uses[name], ", ")}
		if p.perSubscriber() {
			rows[i].Per = fmt.Sprintf("/%d, /%d", p.prefixes[0], p.prefixes[1])
		}
	}
	eachCounter(c, names, func(i int, n *counts) {
		rows[i].Passed += n.passed.packets
		rows[i].PassedBytes += n.passed.bytes
		rows[i].Dropped += n.dropped.packets
		rows[i].DroppedBytes += n.dropped.bytes
	})
	return command.Table(slices.Values(rows)), nil
}

func eachCounter(c *control.Call, names []string, use func(int, *counts)) {
	const perVisit = 512
	policers := Running(c.Running).ByName
	for first := 0; first < len(names); first += perVisit {
		c.System.Engine.VisitAll(func(w *dataplane.Worker) {
			for i := first; i < min(first+perVisit, len(names)); i++ {
				use(i, &policers[names[i]].counts[w.Index()])
			}
		})
	}
}

func clearCounters(c *control.Call, _ *command.Args) (command.Result, error) {
	eachCounter(c, control.Read[*Settings](c.Config).names(), func(_ int, n *counts) { n.passed, n.dropped = count{}, count{} })
	for _, p := range Running(c.Running).ByName {
		if p.subscribers != nil {
			p.subscribers.each(func(_ subscriber, _ *meter.Bucket, r *record) { r.dropped.Store(0) })
		}
	}
	return command.Done(), nil
}

func showSubscribers(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Subscriber netip.Prefix `json:"subscriber"`
		VRF        uint64       `json:"vrf"`
		Direction  string       `json:"direction"`
		Used       int          `json:"burst_used_percent"`
		Dropped    uint64       `json:"dropped"`
	}
	name, within := a.Text("policer"), a.Get("prefix")
	if err := Check(c.Config, name); err != nil {
		return command.Result{}, err
	}
	p := Running(c.Running).ByName[name]
	if p.subscribers == nil {
		return command.Result{}, fmt.Errorf("policer %s is not per subscriber", name)
	}
	var now int64
	c.System.Engine.VisitAll(func(w *dataplane.Worker) { now = max(now, w.Now()) })
	var rows []row
	p.subscribers.each(func(who subscriber, bucket *meter.Bucket, r *record) {
		if prefix := who.prefix(p.prefixes); within == nil || within.Prefix.Overlaps(prefix) {
			rows = append(rows, row{
				Subscriber: prefix, VRF: who.kind / kindVRF, Direction: [...]string{"from", "to"}[who.kind/kindDestination&1],
				Used: int(min(100*bucket.Debt(now)/max(p.tariff.Depth, 1), 100)), Dropped: r.dropped.Load(),
			})
		}
	})
	slices.SortFunc(rows, func(x, y row) int {
		return cmp.Or(cmp.Compare(x.VRF, y.VRF), x.Subscriber.Compare(y.Subscriber), strings.Compare(x.Direction, y.Direction))
	})
	return command.Table(slices.Values(rows)), nil
}
