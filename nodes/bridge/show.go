package bridge

import (
	"cmp"
	"maps"
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

func running(c *control.Call) *topology {
	return cmp.Or(control.Shared[topology](c.Running), &topology{})
}

// selection is the stations that a command asks for. Zero fields match all.
type selection struct {
	domain *domain
	port   vector.Interface
	mac    *command.Value
}

func selectStations(c *control.Call, a *command.Args) (s selection, err error) {
	if s.mac = a.Get("mac"); a.Get("domain") != nil {
		id, err := control.Read[*Settings](c.Config).find(a)
		if err != nil {
			return s, err
		}
		s.domain = running(c).domains[id]
	}
	if name := a.Text("interface"); name != "" {
		i, err := iface.Find(c.Config, name)
		if err != nil {
			return s, err
		}
		s.port = i.ID
	}
	return s, nil
}

func (s selection) has(k key, port vector.Interface) bool {
	return (s.domain == nil || s.domain.key(k.mac()) == k) && (s.port == 0 || s.port == port) && (s.mac == nil || s.mac.MAC == k.mac())
}

func showDomains(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Domain       int      `json:"domain" metric:"label"`
		Learned      uint32   `json:"learned" metric:"gauge" help:"MACs that have been learned."`
		Limit        int      `json:"learn_limit" metric:"gauge" help:"MACs that can be learned."`
		Minutes      int      `json:"mac_age"`
		Learn        bool     `json:"learn"`
		Flood        bool     `json:"flood"`
		FloodUnknown bool     `json:"uu_flood"`
		Ports        []string `json:"ports"`
	}
	wanted, err := selectStations(c, a)
	if err != nil {
		return command.Result{}, err
	}
	t, ports := running(c), map[int][]string{}
	for _, i := range iface.All(c.Config) {
		m := control.Read[*Settings](c.Config).members[i.ID]
		ports[m.domain] = append(ports[m.domain], i.Name+m.suffix())
	}
	var rows []row
	for _, id := range slices.Sorted(maps.Keys(t.domains)) {
		if d := t.domains[id]; wanted.domain == nil || wanted.domain == d {
			rows = append(rows, row{id, 0, d.limit, d.minutes, d.learn != 0, d.flood != 0, d.floodUnknown != 0, append([]string{}, ports[id]...)})
		}
	}
	visit(c.System.Engine, func(l *learner, _ sighting) {
		for i := range rows {
			rows[i].Learned = l.learned[t.domains[rows[i].Domain].number].Load()
		}
	})
	return command.Table(slices.Values(rows)), nil
}

type stationRow struct {
	Domain    int    `json:"domain"`
	MAC       string `json:"mac"`
	Interface string `json:"interface"`
	Kind      string `json:"kind"`
	Idle      uint32 `json:"idle"`
}

func showStations(c *control.Call, a *command.Args) (command.Result, error) {
	wanted, err := selectStations(c, a)
	t, ids := running(c), map[key]int{}
	for id, d := range t.domains {
		ids[d.key(vector.MAC{})] = id
	}
	return command.Table(func(yield func(stationRow) bool) {
		for _, s := range t.statics {
			row := stationRow{ids[s.key.domain()], s.key.mac().String(), iface.Name(c.Config, s.port), "static", 0}
			if s.port == filtered {
				row.Kind = "filter"
			}
			if wanted.has(s.key, s.port) && !yield(row) {
				return
			}
		}
		found, now := make([]entry, 0, bucketsPerVisit*ways), sighting(0)
		for first, more := uint32(0), true; more && c.Context.Err() == nil; first += bucketsPerVisit {
			found, more = found[:0], false
			visit(c.System.Engine, func(l *learner, at sighting) {
				now, more = at, l.each(first, bucketsPerVisit, func(_ slot, e entry) { found = append(found, e) })
			})
			for _, e := range found {
				if !e.static && wanted.has(e.key, e.port()) && t.current(e.key, e.sighting, now) &&
					!yield(stationRow{ids[e.key.domain()], e.key.mac().String(), iface.Name(c.Config, e.port()), "learned", e.idle(now)}) {
					return
				}
			}
		}
	}), err
}

func clearStations(c *control.Call, a *command.Args) (command.Result, error) {
	wanted, err := selectStations(c, a)
	if err == nil {
		forget(c.System.Engine, func(e entry) bool { return wanted.has(e.key, e.port()) })
	}
	return command.Done(), err
}
