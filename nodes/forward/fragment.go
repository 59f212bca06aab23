package forward

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// maxDatagram is the most that a length field can say. That of IPv6 leaves out the fixed header.
const maxDatagram = 65535

const (
	divided dataplane.Edge = iota
	back
	noRoom
	indivisible
)

func fragmentSpec(v ip.Version, router *ip.Router) dataplane.Spec {
	return dataplane.Spec{
		Name: v.Node("fragment"),
		Help: "Cuts packets down to the MTU, keeping their order with those that fit.",
		Edges: []dataplane.Target{
			divided:     dataplane.Consume(),
			back:        dataplane.Queued(dataplane.To(v.Node("rewrite"))),
			noRoom:      dataplane.Drop("no buffer for a fragment"),
			indivisible: dataplane.Drop("cannot be fragmented"),
		},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				mtu := (*router.Links.ByID.At(b.Out[r])).MTU
				if b.Flags[r]&vector.Reassembled != 0 {
					mtu = min(mtu, int(b.Piece[r]))
				}
				switch {
				case int(b.IPLength(r)) <= mtu:
					b.Next[r] = duplicate(b, r)
				case v == ip.V4:
					b.Next[r] = divide4(b, r, mtu)
				default:
					b.Next[r] = divide6(b, r, mtu)
				}
			}
		}),
	}
}

// duplicate emits a packet whole. Were the row itself queued, it would come after every fragment.
func duplicate(b *dataplane.Batch, r dataplane.Row) dataplane.Edge {
	if emitPiece(b, r, nil, 0, int(b.IPLength(r))) == nil {
		return noRoom
	}
	return divided
}

// emitPiece emits the header, followed by the bytes of row r's datagram from one offset to another.
// It returns the copy of the header, to be completed, or nil.
func emitPiece(b *dataplane.Batch, r dataplane.Row, header []byte, from, to int) []byte {
	datagram := b.Datagram(r)
	data := datagram[min(from, len(datagram)):min(to, len(datagram))] // a capture may lack the rest
	p := b.Emit(back, vector.EthernetLen+len(header)+len(data))
	if p == nil {
		return nil
	}
	frame := b.Bytes(p.Start, p.End)
	copy(frame, b.Ethernet(r)[:])
	copy(frame[vector.EthernetLen:], header)
	copy(frame[vector.EthernetLen+len(header):], data)
	p.L3, p.Cut = p.Start+vector.EthernetLen, uint32(to-from-len(data))
	p.L4 = min(p.L3+b.L4[r]-b.L3[r], p.End)
	p.In, p.Out, p.Hop, p.Time, p.Proto, p.Flags = b.In[r], b.Out[r], b.Hop[r], b.Time[r], b.Proto[r], b.Flags[r]
	p.Before, p.VRF, p.Flags = b.Before[r], b.VRF[r], p.Flags&^vector.Reassembled
	if header != nil {
		p.Flags |= vector.Fragment
		if from > int(b.L4[r]-b.L3[r]) {
			p.Flags |= vector.NoTransport
		}
	}
	return frame[vector.EthernetLen:][:len(header)]
}

// divide4 follows RFC 791 §3.2.
func divide4(b *dataplane.Batch, r dataplane.Row, mtu int) dataplane.Edge {
	var space [60]byte
	start, length, word := int(b.IP4(r).HeaderLen()), int(b.IPLength(r)), b.IP4(r).FragmentWord()
	if 8*int(word&vector.FragmentOffset)+length > maxDatagram || start+8 > mtu {
		return indivisible
	}
	header := b.Datagram(r)[:start]
	for from := start; from < length; {
		to, pieceWord := length, word+uint16(from-start)/8
		if len(header)+to-from > mtu {
			to, pieceWord = from+(mtu-len(header))&^7, pieceWord|vector.MoreFragments
		}
		piece := emitPiece(b, r, header, from, to)
		if piece == nil {
			return noRoom
		}
		h := (*vector.IP4)(piece)
		h.SetHeaderLen(len(piece))
		h.SetLength(len(piece) + to - from)
		h.SetFragmentWord(pieceWord)
		vector.SealIP4(piece)
		if from == start {
			header = laterHeader(space[:0], header)
		}
		from = to
	}
	return divided
}

// laterHeader appends the header with only those options that go into every fragment.
func laterHeader(later, header []byte) []byte {
	const copiedFlag = 0x80
	later = append(later, header[:vector.IP4Len]...)
	for options := header[vector.IP4Len:]; len(options) > 0; {
		var option []byte
		if option, options, _ = vector.NextIP4Option(options); len(option) > 0 && option[0]&copiedFlag != 0 {
			later = append(later, option...)
		}
	}
	for len(later)%4 != 0 {
		later = append(later, 0)
	}
	return later
}

// divide6 divides one of the router's own packets, which have no extension headers, or a
// reassembled one, which has kept its fragment header.
func divide6(b *dataplane.Batch, r dataplane.Row, mtu int) dataplane.Edge {
	var space [vector.IP6Len + 8]byte
	header, from := space[:], vector.IP6Len
	if at := vector.WalkExtensions(b.Datagram(r)).FragmentAt; at != 0 && b.Flags[r]&vector.Reassembled != 0 {
		from = int(at) + 8
		header = b.Datagram(r)[:from]
	} else {
		copy(header, b.IP6(r)[:])
		header[6], header[vector.IP6Len] = vector.ProtoFragment, b.Proto[r]
		binary.BigEndian.PutUint32(header[vector.IP6Len+4:], b.Serial())
	}
	if len(header)+8 > mtu {
		return indivisible
	}
	for start, length := from, int(b.IPLength(r)); from < length; {
		to, word := length, uint16(from-start)
		if len(header)+to-from > mtu {
			to, word = from+(mtu-len(header))&^7, word|1
		}
		piece := emitPiece(b, r, header, from, to)
		if piece == nil {
			return noRoom
		}
		(*vector.IP6)(piece).SetPayloadLen(len(piece) - vector.IP6Len + to - from)
		binary.BigEndian.PutUint16(piece[len(piece)-6:], word)
		from = to
	}
	return divided
}
