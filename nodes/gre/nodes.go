package gre

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/tunnel"
	"weft/vector"
)

const (
	protocol = 47
	fieldLen = 4 // of the fixed header, and of each optional part
)

// The flags of a header. Those that RFC 2784 §2.3 has a receiver discard include the version.
const (
	hasChecksum = 0x8000
	hasKey      = 0x2000
	hasSequence = 0x1000
	unknown     = 0x4c07
)

func finish(b *dataplane.Batch, r dataplane.Row, _ *tunnel.Tunnel, _ uint32, etherType uint16) {
	binary.BigEndian.PutUint16(b.UDP(r)[2:], etherType)
}

const notIP = tunnel.OwnEdges

func inputSpec(k *tunnel.Kind, v ip.Version) dataplane.Spec {
	return dataplane.Spec{
		Help:  "Takes the packets of GRE tunnels, and passes on the IP packets in them.",
		Edges: []dataplane.Target{dataplane.Drop("tunnel carries only IP")},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				b.Next[r] = receive(b, r, k, v)
			}
		}),
	}
}

func receive(b *dataplane.Batch, r dataplane.Row, k *tunnel.Kind, v ip.Version) dataplane.Edge {
	if b.Proto[r] != protocol || !tunnel.Arrived(b, r) {
		return tunnel.NotOurs
	}
	segment := b.Segment(r)
	h, ok := parse(segment)
	if !ok {
		return tunnel.NotOurs
	}
	t := k.Index[v].Find(&b.Vector, r, h.flags&hasKey, h.key)
	switch {
	case t == nil:
		return tunnel.NotOurs
	case h.flags&hasChecksum != 0 && b.Cut[r] == 0 && b.Flags[r]&vector.Captured == 0 && !vector.Sum(0).Add(segment).Valid():
		return tunnel.BadChecksum
	case h.etherType != vector.TypeIP4 && h.etherType != vector.TypeIP6:
		return notIP
	}
	// Every frame in the graph has an Ethernet header, which here takes the place of the outer ones.
	class, packet := tunnel.Class(b, r), b.L4[r]+h.length
	frame := packet - vector.EthernetLen
	(*vector.Ethernet)(b.Bytes(frame, packet)).Fill(t.Link.MAC, t.Link.MAC, h.etherType)
	if *k.Partial.At(b.In[r]) {
		tunnel.FinishInner(b, r, frame)
	}
	return t.Unwrap(b, r, frame, class)
}

type header struct {
	flags, etherType uint16
	key, length      uint32
}

// parse skips a sequence number: IP does not need its packets in order.
func parse(segment []byte) (h header, ok bool) {
	if len(segment) < fieldLen {
		return h, false
	}
	h = header{flags: binary.BigEndian.Uint16(segment), etherType: binary.BigEndian.Uint16(segment[2:]), length: fieldLen}
	for _, flag := range [...]uint16{hasChecksum, hasKey, hasSequence} {
		switch {
		case h.flags&flag == 0:
			continue
		case len(segment) < int(h.length)+fieldLen:
			return h, false
		case flag == hasKey:
			h.key = binary.BigEndian.Uint32(segment[h.length:])
		}
		h.length += fieldLen
	}
	return h, h.flags&unknown == 0
}
