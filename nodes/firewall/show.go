package firewall

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Name    string `json:"name"`
		Action  string `json:"action"`
		Packets uint64 `json:"packets"`
		Match   string `json:"match"`
	}
	p := control.Shared[policy](c.Running)
	rows := make([]row, len(p.rules))
	for i, r := range p.rules {
		rows[i] = row{Name: r.name, Action: r.action.String()}
		if i < len(p.settings.rules) {
			rows[i].Match = r.conditions(c.Config)
		}
	}
	p.eachCounter(c, func(rule int, packets *uint64) { rows[rule].Packets += *packets })
	return command.Table(slices.Values(rows)), nil
}

func clearCounters(c *control.Call, _ *command.Args) (command.Result, error) {
	control.Shared[policy](c.Running).eachCounter(c, func(_ int, packets *uint64) { *packets = 0 })
	return command.Done(), nil
}

func (p *policy) eachCounter(c *control.Call, use func(rule int, packets *uint64)) {
	const rulesPerVisit = 1024
	for first := 0; first < len(p.hits); first += rulesPerVisit {
		c.System.Engine.VisitAll(func(w *dataplane.Worker) {
			for rule := first; rule < min(first+rulesPerVisit, len(p.hits)); rule++ {
				use(rule, &p.hits[rule][w.Index()].packets)
			}
		})
	}
}
