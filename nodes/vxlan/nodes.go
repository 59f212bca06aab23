package vxlan

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/nodes/tunnel"
	"weft/vector"
)

// header views a UDP header and the VXLAN header after it.
type header [headerLen]byte

const (
	headerLen      = vector.UDPLen + 8
	flagsAt, vniAt = vector.UDPLen, vector.UDPLen + 4
	hasVNI         = 0x08
	// Source ports tell flows apart for the underlay, and are of the dynamic range (RFC 7348 §5).
	dynamicPorts = 0xc000
)

func finish(b *dataplane.Batch, r dataplane.Row, t *tunnel.Tunnel, hash uint32, _ uint16) {
	h := b.UDP(r)
	binary.BigEndian.PutUint16(h[0:], uint16(hash)|dynamicPorts)
	binary.BigEndian.PutUint16(h[4:], uint16(b.End[r]+b.Cut[r]-b.L4[r]))
	if b.Flags[r]&vector.Six != 0 && !t.Protocol.(settings).zeroChecksum {
		segment := b.Segment(r)
		setChecksum(h, vector.PseudoHeader(b.Datagram(r), vector.ProtoUDP, len(segment)).Add(segment))
	}
}

func checksum(h *vector.UDP) uint16 { return binary.LittleEndian.Uint16(h[vector.UDPChecksum:]) }

// setChecksum never stores 0, which would mean "none" (RFC 768).
func setChecksum(h *vector.UDP, sum vector.Sum) {
	value := ^sum.Fold()
	if value == 0 {
		value = 0xffff
	}
	binary.LittleEndian.PutUint16(h[vector.UDPChecksum:], value)
}

// find returns the tunnel that row r is for, or nil.
func find(b *dataplane.Batch, r dataplane.Row, index *tunnel.Index) *tunnel.Tunnel {
	if b.Proto[r] != vector.ProtoUDP || b.L4[r]+headerLen > b.End[r] || !tunnel.Arrived(b, r) {
		return nil
	}
	return index.Find(&b.Vector, r, b.UDP(r).DstPort(), binary.BigEndian.Uint32(b.Segment(r)[vniAt:])>>8)
}

func inputSpec(k *tunnel.Kind, v ip.Version) dataplane.Spec {
	index := &k.Index[v]
	return dataplane.Spec{
		Help: "Takes the packets of VXLAN tunnels, and passes on the frames in them.",
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			if v == ip.V4 {
				rows = sieveInput4(b, rows, k)
			}
			for _, r := range rows {
				if b.Next[r] = tunnel.NotOurs; b.Proto[r] == vector.ProtoUDP {
					if t := find(b, r, index); t != nil {
						b.Next[r] = receive(b, r, k, t)
					}
				}
			}
		}),
	}
}

func receive(b *dataplane.Batch, r dataplane.Row, k *tunnel.Kind, t *tunnel.Tunnel) dataplane.Edge {
	h, frame := b.UDP(r), b.L4[r]+headerLen
	// Reserved bits are ignored (RFC 7348 §5).
	if !b.TransportWhole(r) || h.Length() < headerLen+vector.EthernetLen || frame+vector.EthernetLen > b.End[r] || b.Segment(r)[flagsAt]&hasVNI == 0 {
		return tunnel.Malformed
	}
	end := b.L4[r] + h.Length()
	b.End[r], b.Cut[r] = min(b.End[r], end), end-min(b.End[r], end)
	sound := b.Flags[r]&vector.Captured != 0 || checksum(h) == 0 && t.Protocol.(settings).zeroChecksum || b.ChecksumValid(r)
	if *k.Partial.At(b.In[r]) {
		// Linux computes the outer checksum as it will be once a device has finished the inner one.
		tunnel.FinishInner(b, r, frame)
		sound = sound || b.ChecksumValid(r)
	}
	if !sound {
		return tunnel.BadChecksum
	}
	return t.Unwrap(b, r, frame, tunnel.Class(b, r))
}
