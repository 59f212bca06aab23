package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Survey is what became of each direction of each flow in a replay.
type Survey struct {
	flows    map[flow]*tally
	outcomes map[outcome]*outcome // one copy of each
	engine   *dataplane.Engine
}

// flow is packets as they were captured. Those that are not routed go by their MACs.
type flow struct {
	conntrack.Tuple
	macs [2]vector.MAC
}

// outcome is the part of a fate that counts as a change, and what tells why.
type outcome struct {
	course
	why string
}

type course struct {
	verdict, route, out string
	device              string
	source, destination string // the addresses, if translated
}

type tally struct {
	order  int
	in     string
	shares []share
}

type share struct {
	*outcome
	packets int
}

// NewSurvey starts to follow every packet of a system whose workers are stepped on one thread.
func NewSurvey(system *control.System) (*Survey, error) {
	s, running := &Survey{flows: map[flow]*tally{}, outcomes: map[outcome]*outcome{}, engine: system.Engine}, system.Running()
	return s, system.Engine.StartTrace(dataplane.Trace{Ended: func(steps []dataplane.TraceStep) { s.note(running, steps) }})
}

// Finish reports whether packets went unseen.
func (s *Survey) Finish() error {
	if _, missed := s.engine.Traced(); missed > 0 {
		return fmt.Errorf("%d packets could not be followed, since too many were waiting in queues", missed)
	}
	return nil
}

func (s *Survey) note(running *control.Running, steps []dataplane.TraceStep) {
	var key flow
	steps = steps[innermost(steps):]
	if at := slices.IndexFunc(steps, func(s dataplane.TraceStep) bool { return isJob(s.Node.Name, "input") }); at >= 0 {
		key.Tuple = tupleAt(&steps[at])
	}
	if frame, _ := steps[0].Frame(); !key.Src.IsValid() && len(frame) >= vector.EthernetLen {
		key.macs = [2]vector.MAC{*(*vector.Ethernet)(frame).Src(), *(*vector.Ethernet)(frame).Dst()}
	}
	t := s.flows[key]
	if t == nil {
		t = &tally{order: len(s.flows), in: iface.Name(running.Config, steps[0].After.In)}
		s.flows[key] = t
	}
	o := s.outcomeOf(fateOf(running, steps))
	if at := slices.IndexFunc(t.shares, func(other share) bool { return other.course == o.course }); at >= 0 {
		t.shares[at].packets++
	} else {
		t.shares = append(t.shares, share{o, 1})
	}
}

func (s *Survey) outcomeOf(f Fate) *outcome {
	o := outcome{course: course{verdict: f.Verdict}, why: f.Reason}
	if f.Rule != "" {
		o.why = strings.TrimPrefix(o.why+", rule "+f.Rule, ", ")
	}
	if f.Verdict == Forward {
		o.route, o.out, o.device = f.Route, f.Out, f.Device
		if f.source.IsValid() { // its port is a matter of chance
			o.source = f.source.Addr().String()
		}
		o.destination = f.Destination
	}
	if s.outcomes[o] == nil {
		s.outcomes[o] = &o
	}
	return s.outcomes[o]
}

// Change is one direction of a flow that fares differently.
type Change struct {
	In      string `json:"in"`
	Proto   string `json:"proto"`
	Src     string `json:"src"`
	SrcPort uint16 `json:"sport"`
	Dst     string `json:"dst"`
	DstPort uint16 `json:"dport"`
	Before  string `json:"before"`
	After   string `json:"after"`
}

// Changes lists the flows that fare differently in a later survey of the same packets.
func (s *Survey) Changes(later *Survey) (changes []Change) {
	all := maps.Clone(later.flows)
	maps.Copy(all, s.flows)
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b flow) int { return cmp.Compare(all[a].order, all[b].order) }) {
		before, after := cmp.Or(s.flows[key], &tally{}), cmp.Or(later.flows[key], &tally{})
		if before.same(after) {
			continue
		}
		c := Change{all[key].in, "ethernet", key.macs[0].String(), 0, key.macs[1].String(), 0, before.String(), after.String()}
		if key.Src.IsValid() {
			c.Proto, c.Src, c.SrcPort = ip.ProtocolName(key.Proto), key.Src.Addr().String(), key.Src.Port()
			c.Dst, c.DstPort = key.Dst.Addr().String(), key.Dst.Port()
		}
		changes = append(changes, c)
	}
	return changes
}

func (t *tally) same(other *tally) bool {
	return len(t.shares) == len(other.shares) && !slices.ContainsFunc(t.shares, func(a share) bool {
		return !slices.ContainsFunc(other.shares, func(b share) bool { return a.course == b.course && a.packets == b.packets })
	})
}

func (t *tally) String() string {
	var parts []string
	for _, s := range t.shares {
		text := fmt.Sprint(s.packets, " ", s.verdict)
		for _, part := range [][2]string{{" via ", cmp.Or(s.route, s.out)}, {" on ", s.device}, {" as ", s.source}, {" to ", s.destination}} {
			if part[1] != "" {
				text += part[0] + part[1]
			}
		}
		if s.why != "" {
			text += " (" + s.why + ")"
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, "; ")
}
