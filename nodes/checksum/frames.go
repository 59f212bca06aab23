package checksum

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// FinishFrames finishes the checksums of frames that will be switched, and so pass no IP node.
func FinishFrames(b *control.Build) {
	ports := iface.Running(b.Running).Select(func(l *iface.Link) bool { return l.Switch != 0 && l.Info.PartialChecksums })
	if len(ports) == 0 {
		return
	}
	const name = "checksum-finish-frames"
	b.Graph.Add(dataplane.Spec{
		Name: name, Incidental: true,
		Help:  "Completes the TCP and UDP checksums of frames that are to be bridged or cross-connected.",
		Edges: []dataplane.Target{dataplane.Along(iface.Arriving(), iface.RankFinishFrames)},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				FinishFrame(b, r)
			}
		}),
	})
	b.Graph.JoinFor(iface.Arriving(), iface.RankFinishFrames, name, ports)
}

// FinishFrame does that for one row. It overwrites L3, L4 and Proto.
func FinishFrame(b *dataplane.Batch, r dataplane.Row) {
	end, flags := b.End[r], b.Flags[r]
	if findTransport(b, r) {
		b.FinishChecksum(r)
	}
	b.End[r], b.Flags[r] = end, flags
}

// findTransport fills in a row as the IP input nodes would, if it holds a whole IP packet.
func findTransport(b *dataplane.Batch, r dataplane.Row) bool {
	for b.L3[r] = b.Start[r] + vector.EthernetLen; b.L3[r]+vector.IP4Len <= b.End[r]; b.L3[r] += vector.TagLen {
		switch binary.BigEndian.Uint16(b.Bytes(b.L3[r]-2, b.L3[r])) {
		case vector.TypeVLAN, vector.TypeQinQ:
			continue
		case vector.TypeIP4:
			h := b.IP4(r)
			b.L4[r], b.Proto[r], b.Flags[r] = b.L3[r]+h.HeaderLen(), h.Proto(), h.FragmentFlags()
			return h.Version() == 4 && h.HeaderLen() >= vector.IP4Len && trim(b, r, h.Length())
		case vector.TypeIP6:
			if h := b.IP6(r); h.Version() != 6 || !trim(b, r, vector.IP6Len+h.PayloadLen()) {
				return false
			}
			e := vector.WalkExtensions(b.Datagram(r))
			b.L4[r], b.Proto[r], b.Flags[r] = b.L3[r]+e.L4, e.Proto, e.Flags|vector.Six
			return true
		}
		break
	}
	return false
}

func trim(b *dataplane.Batch, r dataplane.Row, length uint32) bool {
	whole := b.L3[r]+length <= b.End[r]
	b.End[r] = b.L3[r] + length
	return whole
}
