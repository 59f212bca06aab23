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
			n := &rewriter{router: router, neighbors: neighbors, adjacencies: make([]adjacency, len(router.Hops)), leastMTU: iface.MaxMTU}
			outputs := iface.OutputEdges(s)
			for i, hop := range router.Hops {
				if link := *router.Links.ByID.At(hop.Interface); link != nil {
					n.adjacencies[i] = adjacency{mtu: uint32(link.MTU), output: *outputs.At(link.ID)}
					copy(n.adjacencies[i].macs[6:], link.MAC[:])
					n.leastMTU = min(n.leastMTU, uint32(link.MTU))
				}
			}
			if n.rewrite = n.sieveAndRewrite4; v == ip.V6 {
				n.rewrite = rewrite6
			}
			return dataplane.Node{Process: n.process}, nil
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
	_       [8]byte
}

type rewriter struct {
	router      *ip.Router
	neighbors   *neighbor.Directory
	adjacencies []adjacency // by hop
	leastMTU    uint32
	rewrite     func(*dataplane.Batch, []dataplane.Row, []adjacency, uint32) int
}

// never is a version that no adjacency has. From the first packet that must be fragmented, the rest
// of the vector goes the same way, whole, so that none overtakes the fragments.
const never = 2

// process rewrites rows until one needs more thought, gives it that, and goes on.
func (n *rewriter) process(b *dataplane.Batch, rows []dataplane.Row) {
	for version := n.neighbors.Version(); ; rows = rows[1:] {
		if rows = rows[n.rewrite(b, rows, n.adjacencies, version):]; len(rows) == 0 {
			return
		}
		if n.prepare(b, rows[0], &version) {
			finish(b, rows[0], &n.adjacencies[b.Hop[rows[0]]])
		}
	}
}

func (n *rewriter) sieveAndRewrite4(b *dataplane.Batch, rows []dataplane.Row, adjacencies []adjacency, version uint32) int {
	done := sieve4(b, rows, adjacencies, version, n.leastMTU)
	return done + rewrite4(b, rows[done:], adjacencies, version)
}

// rewrite4 and rewrite6 return how many leading rows they could do. They make no call, which lets
// the compiler keep everything in registers.

func rewrite4(b *dataplane.Batch, rows []dataplane.Row, adjacencies []adjacency, version uint32) int {
	for i, r := range rows {
		h, a := b.IP4(r), &adjacencies[b.Hop[r]]
		if h.TTL() <= 1 || b.IPLength(r) > a.mtu || a.version != version || b.Flags[r]&vector.Reassembled != 0 {
			return i
		}
		h.DecrementTTL()
		a.address(b, r)
	}
	return len(rows)
}

func rewrite6(b *dataplane.Batch, rows []dataplane.Row, adjacencies []adjacency, version uint32) int {
	for i, r := range rows {
		h, a := b.IP6(r), &adjacencies[b.Hop[r]]
		if h.HopLimit() <= 1 || b.IPLength(r) > a.mtu || a.version != version || b.Flags[r]&vector.Reassembled != 0 || linkLocal(h.Src()) {
			return i
		}
		h.DecrementHopLimit()
		a.address(b, r)
	}
	return len(rows)
}

func finish(b *dataplane.Batch, r dataplane.Row, a *adjacency) {
	if b.Flags[r]&vector.Six != 0 {
		b.IP6(r).DecrementHopLimit()
	} else {
		b.IP4(r).DecrementTTL()
	}
	a.address(b, r)
}

func (a *adjacency) address(b *dataplane.Batch, r dataplane.Row) {
	h := b.Ethernet(r)
	*(*[8]byte)(h[:]), *(*[4]byte)(h[8:]), b.Next[r] = [8]byte(a.macs[:]), [4]byte(a.macs[8:]), a.edge
}

func linkLocal(addr *[16]byte) bool { return addr[0] == 0xfe && addr[1]&0xc0 == 0x80 }

// prepare brings the adjacency of row r up to date and returns true, or sends the row elsewhere.
func (n *rewriter) prepare(b *dataplane.Batch, r dataplane.Row, version *uint32) bool {
	hop, a := &n.router.Hops[b.Hop[r]], &n.adjacencies[b.Hop[r]]
	six, own := b.Flags[r]&vector.Six != 0, b.In[r] == vector.Local
	ttl, divisible := b.IP4(r).TTL(), b.IP4(r).FragmentWord()&vector.DontFragment == 0
	if six { // only its source may fragment it (RFC 8200 §4.5)
		ttl, divisible = b.IP6(r).HopLimit(), own && b.Flags[r]&vector.Fragment == 0
	}
	length, reassembled := b.IPLength(r), b.Flags[r]&vector.Reassembled != 0
	if reassembled { // it is cut again, into pieces no longer than its sender's
		length = uint32(b.Piece[r])
	}
	switch tooBig := length > a.mtu; {
	case six && !own && linkLocal(b.IP6(r).Src()): // RFC 4291 §2.5.6
		ip.Refuse(b, r, refuse, ip.BeyondScope, 0)
	case ttl <= 1:
		ip.Refuse(b, r, refuse, ip.TTLExceeded, 0)
	case tooBig && (!divisible || length > maxDatagram+vector.IP6Len*uint32(ip.Side(b, r))):
		ip.Refuse(b, r, refuse, ip.TooBig, a.mtu)
	case tooBig || reassembled || *version == never:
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
