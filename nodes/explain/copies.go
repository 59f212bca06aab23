package explain

import (
	"cmp"
	"context"
	"slices"

	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/record"
)

// copies is the records of a live system that a packet could meet.
type copies struct {
	router  *ip.Router
	records map[string][][]byte // by kind
	own     *ownFlow
	mapped  map[vector.Endpoint]bool // the outside endpoints that the packet's source has
}

// ownFlow is the flow that a packet belongs to.
type ownFlow struct {
	conntrack.Saved
	direction conntrack.Direction
}

// copyState copies all but the flows, of which it takes those that concern the packet.
func copyState(c *control.Call, q *question) (*copies, error) {
	all := &copies{router: ip.Running(c.Running), records: map[string][][]byte{}, mapped: map[vector.Endpoint]bool{}}
	return all, eachRecord(c.Context, c.System, func(kind string, data []byte, flow *conntrack.Saved) {
		if flow == nil || all.consider(flow, q) {
			all.records[kind] = append(all.records[kind], slices.Clone(data))
		}
	})
}

// eachRecord shows use all of a system's records, with the flow that each is, or nil.
func eachRecord(ctx context.Context, s *control.System, use func(kind string, data []byte, flow *conntrack.Saved)) (err error) {
	var flow conntrack.Saved
	for _, kind := range kinds(s) {
		err = cmp.Or(err, s.Records(ctx, kind, func(data []byte) {
			if fields := record.NewReader(data); kind.Name != track.SavedFlows {
				use(kind.Name, data, nil)
			} else if flow.Read(&fields) {
				use(kind.Name, data, &flow)
			}
		}))
	}
	return err
}

func kinds(s *control.System) (all []control.Lasting) {
	for _, f := range s.Language().Features() {
		all = append(all, f.Lasting...)
	}
	return all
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

func (c *copies) restore(s *control.System, now int64) {
	for _, kind := range kinds(s) {
		if importer := s.Importer(kind); importer != nil {
			for _, data := range c.records[kind.Name] {
				importer.Add(&control.SavedRecord{Data: data, Version: kind.Version, Now: now})
			}
		}
	}
}
