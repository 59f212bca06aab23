package tunnel

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// Wrapper is a protocol's part in encapsulation.
type Wrapper struct {
	Help string
	// Hashed is set if it needs the hash of each packet's flow.
	Hashed bool
	// Finish completes the header at L4 of row r, which has carried a frame of an EtherType.
	Finish func(b *dataplane.Batch, r dataplane.Row, t *Tunnel, hash uint32, etherType uint16)
	// Sieve, if set, does all of the work for ordinary packets, their hashes too, and returns the rest.
	Sieve func(b *dataplane.Batch, rows []dataplane.Row, k *Kind, flows *Flows) []dataplane.Row
}

const (
	wrapped dataplane.Edge = iota // the first of a pair
	_
	notIP
	tooShort
	tooLong
	noHeadroom
	insideAddress
)

func encapNode(kind string) string { return kind + "-encap" }

// AddEncap adds the node that takes what leaves by the tunnels. Outer packets are the router's own,
// and their route is known, so they pass neither the lookup nor the firewall.
func (k *Kind) AddEncap(g *dataplane.Graph, w Wrapper) {
	g.Add(dataplane.Spec{
		Name: encapNode(k.name),
		Help: w.Help,
		Edges: []dataplane.Target{
			wrapped:       dataplane.To(ip.V4.Node("rewrite")),
			wrapped + 1:   dataplane.To(ip.V6.Node("rewrite")),
			notIP:         dataplane.Drop("tunnel carries only IP"),
			tooShort:      dataplane.Drop("frame too short"),
			tooLong:       dataplane.Drop("too long for an outer packet"),
			noHeadroom:    dataplane.Drop("too many tunnels within each other"),
			insideAddress: dataplane.Drop("would take an inside address out"),
		},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			n := &encap{Kind: k, Wrapper: w, flows: Flows{Hasher: ip.NewFlowHasher(s.Seed, "tunnels")}}
			return dataplane.Node{Process: n.process}, nil
		},
	})
}

// Flows is the hashes of the inner flows of a vector.
type Flows struct {
	Hasher ip.FlowHasher
	Hashes [vector.Size]uint32
}

type encap struct {
	*Kind
	Wrapper
	flows   Flows
	tunnels [vector.Size]vector.Interface
}

func (n *encap) process(b *dataplane.Batch, rows []dataplane.Row) {
	if n.several {
		n.tunnels = b.Out
	}
	left := rows
	if n.Sieve != nil {
		left = n.Sieve(b, rows, n.Kind, &n.flows)
	}
	if n.Hashed || n.several {
		n.flows.Hasher.Frames(b, left, &n.flows.Hashes)
	}
	for _, r := range left {
		b.Next[r] = n.wrap(b, r, *n.ByID.At(b.Out[r]))
	}
	if n.several {
		for _, r := range rows {
			b.Hop[r], b.Out[r] = (*n.ByID.At(n.tunnels[r])).way.Pick(n.flows.Hashes[r])
		}
	}
}

func (n *encap) wrap(b *dataplane.Batch, r dataplane.Row, t *Tunnel) dataplane.Edge {
	headers, inner, etherType := t.headers(), b.Start[r], b.Ethernet(r).Type()
	if !t.Format.Frames {
		inner += vector.EthernetLen
	}
	packet, start := carried(b.Frame(r)), inner-uint32(len(headers))
	l3 := start + vector.EthernetLen
	length := b.End[r] + b.Cut[r] - l3
	switch {
	case t.leaks:
		return insideAddress
	case b.Start[r]+vector.EthernetLen > b.End[r]:
		return tooShort
	case !t.Format.Frames && (packet == nil || etherType != vector.TypeIP4 && etherType != vector.TypeIP6):
		return notIP
	case inner-uint32(b.Buffer[r]) < uint32(len(headers)):
		return noHeadroom
	case length > longest:
		return tooLong
	}
	copy(b.Bytes(start, inner), headers)
	b.Start[r], b.L3[r], b.L4[r], b.Proto[r] = start, l3, inner-uint32(len(t.Format.Header)), t.Format.Proto
	b.In[r], b.Out[r], b.Hop[r], b.VRF[r] = vector.Local, t.out, t.hop, t.vrf
	b.Flags[r] = b.Flags[r]&vector.Captured | vector.Flags(t.version)

	// The outer header copies the inner one's class, ECN field and all (RFC 6040 §4.1).
	if class := trafficClass(packet); t.version == ip.V4 {
		h := b.IP4(r)
		h[1] = class
		h.SetLength(int(length))
		sum := vector.Sum(t.sum) + vector.Sum(class)<<8 + vector.Sum(binary.LittleEndian.Uint16(h[2:]))
		binary.LittleEndian.PutUint16(h[vector.IP4Checksum:], ^sum.Fold())
	} else {
		h := b.IP6(r)
		h[0], h[1] = h[0]|class>>4, class<<4
		h.SetPayloadLen(int(length - vector.IP6Len))
	}
	if length > min(t.MTU, t.Path.mtu(b.Now)) {
		t.haveCut(b, r)
	}
	n.Finish(b, r, t, n.flows.Hashes[r], etherType)
	return wrapped + dataplane.Edge(t.version)
}

// haveCut has an outer packet leave in fragments. Its sender either cannot be told or need not listen.
func (t *Tunnel) haveCut(b *dataplane.Batch, r dataplane.Row) {
	if t.version == ip.V4 {
		h := b.IP4(r)
		h.SetFragmentWord(0)
		binary.BigEndian.PutUint16(h[vector.IP4ID:], uint16(b.Serial()))
		vector.SealIP4(h[:])
	}
	if mtu := t.pathMTU(b.Now); b.IPLength(r) > mtu {
		b.Flags[r] |= vector.Reassembled
		b.Piece[r] = uint16(mtu)
	}
}
