package firewall

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Name    string `json:"name" metric:"label,rule"`
		Action  string `json:"action" metric:"label"`
		Packets uint64 `json:"packets" metric:"counter" help:"Packets that the rule has decided."`
		Bytes   uint64 `json:"bytes" metric:"counter" help:"Bytes of the packets that the rule has decided."`
		Match   string `json:"match"`
	}
	p := control.Shared[policy](c.Running)
	rows := make([]row, len(p.rules))
	for i, r := range p.rules {
		rows[i] = row{Name: r.name, Action: r.action.String()}
		if !p.implied(i) {
			rows[i].Match = r.conditions(c.Config)
		}
	}
	p.eachCounter(c, func(rule int, h *hit) {
		rows[rule].Packets += h.packets
		rows[rule].Bytes += h.bytes
	})
	if p.boundary == nil {
		rows = rows[:p.guard()]
	}
	return command.Table(slices.Values(rows)), nil
}

func clearCounters(c *control.Call, _ *command.Args) (command.Result, error) {
	control.Shared[policy](c.Running).eachCounter(c, func(_ int, h *hit) { h.packets, h.bytes = 0, 0 })
	return command.Done(), nil
}

func (p *policy) eachCounter(c *control.Call, use func(rule int, h *hit)) {
	const rulesPerVisit = 1024
	for first := 0; first < len(p.hits); first += rulesPerVisit {
		c.System.Engine.VisitAll(func(w *dataplane.Worker) {
			for rule := first; rule < min(first+rulesPerVisit, len(p.hits)); rule++ {
				use(rule, &p.hits[rule][w.Index()])
			}
		})
	}
}
