package offload

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// Cutter cuts a TCP or UDP super-packet, which may be in a tunnel. The zero value has nothing to cut.
type Cutter struct {
	frame        []byte
	outer, inner layer // the same, but in a tunnel
	payload      int   // its offset
	segment      int   // the payload of each piece
	done         int   // pieces
}

// Start takes a frame, which must stay as it is until the last piece. It reports whether it can be cut.
func (c *Cutter) Start(h *Header, frame []byte) bool {
	outer, ok := outermost(frame)
	inner := outer
	if ok && h.unfinished() && h.sumStart() != outer.l4 {
		inner, ok = tunnelled(frame, outer, h.sumStart())
	}
	headerLen := 0
	switch udp := h.kind() == unix.VIRTIO_NET_HDR_GSO_UDP_L4; {
	case !ok:
	case udp && inner.proto == vector.ProtoUDP:
		headerLen = vector.UDPLen
	case !udp && inner.proto == vector.ProtoTCP && inner.l4+vector.TCPLen <= len(frame):
		if headerLen = int((*vector.TCP)(frame[inner.l4:]).HeaderLen()); headerLen < vector.TCPLen {
			headerLen = 0
		}
	}
	if *c = (Cutter{}); headerLen == 0 || inner.l4+headerLen >= len(frame) || h.segment() == 0 {
		return false
	}
	*c = Cutter{frame: frame, outer: outer, inner: inner, payload: inner.l4 + headerLen, segment: h.segment()}
	return true
}

func (c *Cutter) rest() []byte { return c.frame[min(c.payload+c.done*c.segment, len(c.frame)):] }

// Len returns the length of the next piece, or 0 if there is none.
func (c *Cutter) Len() int {
	if rest := c.rest(); len(rest) > 0 {
		return c.payload + min(len(rest), c.segment)
	}
	return 0
}

// Skip passes over the next piece.
func (c *Cutter) Skip() { c.done++ }

// Cut writes the next piece, into space of its length.
func (c *Cutter) Cut(piece []byte) {
	copy(piece[copy(piece, c.frame[:c.payload]):], c.rest())
	if header := piece[c.inner.l4:]; c.inner.proto == vector.ProtoTCP {
		const flags, cwr = 13, 0x80
		binary.BigEndian.PutUint32(header[vector.TCPSeq:], (*vector.TCP)(header).Seq()+uint32(c.done*c.segment))
		if c.done > 0 {
			header[flags] &^= cwr
		}
		if len(c.rest()) > c.segment {
			header[flags] &^= vector.FIN | vector.PSH
		}
	}
	if c.inner.mend(piece, c.done); c.outer != c.inner {
		c.outer.mend(piece, c.done)
	}
	c.done++
}
