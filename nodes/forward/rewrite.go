package forward

import (
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/neighbor"
	"weft/vector"
)

const (
	refuse dataplane.Edge = iota
	fragment
	resolve
)

func rewriteSpec(v ip.Version, router *ip.Router, neighbors *neighbor.Directory) dataplane.Spec {
	return dataplane.Spec{
		Name: v.Node("rewrite"),
		Help: "Lowers the TTL, checks the MTU and addresses the frame to its next hop.",
		Edges: []dataplane.Target{
			refuse:   v.Refuser(),
			fragment: dataplane.To(v.Node("fragment")),
			resolve:  neighbor.Resolver(),
		},
		Dispatch: iface.Outputs,
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &rewriter{router: router, neighbors: neighbors, adjacencies: make([]adjacency, len(router.Hops))}
			outputs := iface.OutputEdges(s)
			for i, hop := range router.Hops {
				if link := *router.Links.ByID.At(hop.Interface); link != nil {
					n.adjacencies[i] = adjacency{mtu: uint32(link.MTU), output: *outputs.At(link.ID)}
					copy(n.adjacencies[i].macs[6:], link.MAC[:])
				}
			}
			if v == ip.V4 {
				return dataplane.Node{Process: n.process4}, nil
			}
			return dataplane.Node{Process: n.process6}, nil
		},
	}
}

// adjacency is what one worker needs to send by one hop.
type adjacency struct {
	macs    [12]byte // destination, then source
	mtu     uint32
	version uint32 // of the directory that gave the destination; 0 if it is not to be reused
	output  dataplane.Edge
	edge    dataplane.Edge // output, or resolve if the destination is not known
}

type rewriter struct {
	router      *ip.Router
	neighbors   *neighbor.Directory
	adjacencies []adjacency // by hop
}

// never is a version that no adjacency has. From the first packet that must be fragmented, the rest
// of the vector goes the same way, whole, so that none overtakes the fragments.
const never = 2

func (n *rewriter) process4(b *dataplane.Batch, rows []dataplane.Row) {
	adjacencies, version := n.adjacencies, n.neighbors.Version()
	for _, r := range rows {
		h, a := b.IP4(r), &adjacencies[b.Hop[r]]
		if h.TTL() <= 1 || b.IPLength(r) > a.mtu || a.version != version {
			divisible := h.FragmentWord()&vector.DontFragment == 0 && b.IPLength(r) <= maxDatagram
			if !n.prepare(b, r, h.TTL(), divisible, &version) {
				continue
			}
		}
		h.DecrementTTL()
		*(*[12]byte)(b.Ethernet(r)[:]), b.Next[r] = a.macs, a.edge
	}
}

func (n *rewriter) process6(b *dataplane.Batch, rows []dataplane.Row) {
	adjacencies, version := n.adjacencies, n.neighbors.Version()
	for _, r := range rows {
		h, a := b.IP6(r), &adjacencies[b.Hop[r]]
		if src := h.Src(); src[0] == 0xfe && src[1]&0xc0 == 0x80 && b.In[r] != vector.Local {
			ip.Refuse(b, r, refuse, ip.BeyondScope, 0) // RFC 4291 §2.5.6
			continue
		}
		if h.HopLimit() <= 1 || b.IPLength(r) > a.mtu || a.version != version {
			// Only its source may fragment an IPv6 packet (RFC 8200 §4.5).
			divisible := b.In[r] == vector.Local && b.IPLength(r) <= maxDatagram && b.Flags[r]&vector.Fragment == 0
			if !n.prepare(b, r, h.HopLimit(), divisible, &version) {
				continue
			}
		}
		h.DecrementHopLimit()
		*(*[12]byte)(b.Ethernet(r)[:]), b.Next[r] = a.macs, a.edge
	}
}

// prepare brings the adjacency of row r up to date and returns true, or sends the row elsewhere.
func (n *rewriter) prepare(b *dataplane.Batch, r dataplane.Row, ttl uint8, divisible bool, version *uint32) bool {
	hop, a := &n.router.Hops[b.Hop[r]], &n.adjacencies[b.Hop[r]]
	switch tooBig := b.IPLength(r) > a.mtu; {
	case ttl <= 1:
		ip.Refuse(b, r, refuse, ip.TTLExceeded, 0)
	case tooBig && !divisible:
		ip.Refuse(b, r, refuse, ip.TooBig, a.mtu)
	case tooBig || *version == never:
		b.Next[r], *version = fragment, never
	default:
		mac, known := n.neighbors.Lookup(*n.router.Links.ByID.At(hop.Interface), neighbor.Target(b, r, hop))
		copy(a.macs[:], mac[:])
		if a.version, a.edge = 0, a.output; !known {
			a.edge = resolve
			neighbor.Resolve(b, r, resolve)
		} else if hop.Kind == ip.Gateway {
			a.version = *version
		}
		return true
	}
	return false
}
