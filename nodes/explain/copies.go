package explain

import (
	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/record"
)

// copies is what a live system's flows say about a packet.
type copies struct {
	router *ip.Router
	own    *ownFlow
	mapped map[vector.Endpoint]bool // the outside endpoints that the packet's source has
}

// ownFlow is the flow that a packet belongs to.
type ownFlow struct {
	conntrack.Saved
	direction conntrack.Direction
}

// copyState imports a live system's records into a scratch one: all but the flows, of which it takes
// those that concern the packet.
func copyState(c *control.Call, scratch *control.System, q *question, now int64) (*copies, error) {
	all := &copies{router: ip.Running(c.Running), mapped: map[vector.Endpoint]bool{}}
	for _, kind := range kinds(c.System) {
		importer := importerOf(scratch, kind.Name)
		if importer == nil {
			continue
		}
		saved := &control.SavedRecord{Version: kind.Version, Now: now}
		add := func(data []byte) {
			saved.Data = data
			importer.Add(saved)
		}
		use := add
		if kind.Name == track.SavedFlows {
			use = asFlows(func(data []byte, flow *conntrack.Saved) {
				if all.consider(flow, q) {
					add(data)
				}
			})
		}
		if err := c.System.Records(c.Context, kind, use); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// asFlows reads the records of [track.SavedFlows].
func asFlows(use func(data []byte, flow *conntrack.Saved)) func([]byte) {
	var flow conntrack.Saved
	return func(data []byte) {
		if fields := record.NewReader(data); flow.Read(&fields) {
			use(data, &flow)
		}
	}
}

func kinds(s *control.System) (all []control.Lasting) {
	for _, f := range s.Language().Features() {
		all = append(all, f.Lasting...)
	}
	return all
}

func kindNamed(s *control.System, name string) (kind control.Lasting, ok bool) {
	for _, kind := range kinds(s) {
		if kind.Name == name {
			return kind, true
		}
	}
	return kind, false
}

// importerOf returns nil if the system has no place for such records.
func importerOf(s *control.System, name string) control.Importer {
	if kind, ok := kindNamed(s, name); ok {
		return s.Importer(kind)
	}
	return nil
}

// consider reports whether a flow is the packet's own, or has a mapping or a quota that it shares.
func (c *copies) consider(flow *conntrack.Saved, q *question) bool {
	binding, translated := flow.Binding()
	inside, outside := binding.Inside.AddrPort(), binding.Outside.AddrPort()
	seen := flow.Tuple // from outside
	if translated && binding.Inbound {
		seen.Dst = outside
	} else if translated {
		seen.Src = outside
	}
	own := true
	switch vrf := c.router.VRF(q.in); {
	case q.Tuple == flow.Tuple && vrf == flow.VRFs[0], q.Tuple == seen && binding.Inbound:
		c.own = &ownFlow{*flow, conntrack.Original}
	case q.Tuple == flow.Reversed() && vrf == flow.VRFs[1], q.Tuple == seen.Reversed() && translated && !binding.Inbound:
		c.own = &ownFlow{*flow, conntrack.Reply}
	default:
		own = false
	}
	if translated && inside == q.Src && binding.Inside.VRF() == c.router.VRF(q.in) && flow.Proto == q.Proto {
		c.mapped[binding.Outside] = true
	}
	return own || translated && (inside.Addr() == q.Src.Addr() || outside == q.Dst && binding.Owner != 0)
}
