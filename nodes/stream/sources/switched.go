package sources

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// watchSwitched shows the packets in the frames of bridges and cross-connects, which meet no IP node.
func watchSwitched(b *control.Build, gather func(*dataplane.Setup) (*audience, error)) {
	const name = "l2-stream"
	links := iface.Running(b.Running)
	ports := links.Select(func(l *iface.Link) bool { return l.Switch != 0 && l.Up })
	if len(ports) == 0 {
		return
	}
	b.Graph.JoinFor(iface.Arriving(), iface.RankWatchPorts, name, ports)
	b.Graph.Add(dataplane.Spec{
		Name:  name,
		Help:  "Shows the IP packets in switched frames to the streams that come from packets.",
		Edges: []dataplane.Target{dataplane.Along(iface.Arriving(), iface.RankWatchPorts)},
		New: func(s *dataplane.Setup) (_ dataplane.Node, err error) {
			n := &switched{}
			for _, link := range links.All {
				if link.Router != nil && link.Router.Usable() {
					*n.routers.At(link.ID) = &link.Router.MAC
				}
			}
			n.audience, err = gather(s)
			return dataplane.Node{Process: n.process}, err
		},
	})
}

type switched struct {
	*audience
	routers vector.PerInterface[*vector.MAC]
	found   [2][vector.Size]dataplane.Row // by IP version
	before  [vector.Size]untouched
}

// untouched is the columns that parsing changes. A frame is switched as it came, padding and all.
type untouched struct {
	end, cut, l3, l4 uint32
	proto            uint8
	flags            vector.Flags
}

func (n *switched) process(b *dataplane.Batch, rows []dataplane.Row) {
	found := [2][]dataplane.Row{n.found[0][:0], n.found[1][:0]}
	for _, r := range rows {
		n.before[r] = untouched{b.End[r], b.Cut[r], b.L3[r], b.L4[r], b.Proto[r], b.Flags[r]}
		if v, ok := ip.Observe(b, r); ok && !n.routed(b, r) {
			found[v] = append(found[v], r)
		}
	}
	for _, v := range [...]ip.Version{ip.V4, ip.V6} {
		if sound := v.Sound(b, found[v]); len(sound) > 0 {
			n.show(b, sound, v)
		}
	}
	for _, r := range rows {
		u := &n.before[r]
		b.End[r], b.Cut[r], b.L3[r], b.L4[r], b.Proto[r], b.Flags[r] = u.end, u.cut, u.l3, u.l4, u.proto, u.flags
	}
}

// routed reports whether a frame goes on to its bridge's routed interface, and so is counted there.
func (n *switched) routed(b *dataplane.Batch, r dataplane.Row) bool {
	router := *n.routers.At(b.In[r])
	if router == nil {
		return false
	}
	to, tagged := vector.MAC(b.Bytes(b.Start[r], b.L3[r])), b.L3[r] > b.Start[r]+vector.EthernetLen
	return to == *router || to[0]&1 != 0 && !tagged
}
