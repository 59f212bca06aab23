// Package offload does the work that Linux left to a device which the packet never met, or undoes
// what a device did: it finishes checksums, and cuts super-packets into the frames that they stand for.
package offload

import (
	"encoding/binary"
	"hash/crc32"

	"golang.org/x/sys/unix"

	"weft/vector"
)

// HeaderLen is the length of a [Header].
const HeaderLen = 10

// Header is the virtio-net header, in which Linux says what is left to do to a frame.
type Header [HeaderLen]byte

func (h *Header) unfinished() bool { return h[0]&unix.VIRTIO_NET_HDR_F_NEEDS_CSUM != 0 }
func (h *Header) kind() uint8      { return h[1] &^ unix.VIRTIO_NET_HDR_GSO_ECN }
func (h *Header) segment() int     { return int(binary.LittleEndian.Uint16(h[4:])) }
func (h *Header) sumStart() int    { return int(binary.LittleEndian.Uint16(h[6:])) }
func (h *Header) sumOffset() int   { return int(binary.LittleEndian.Uint16(h[8:])) }

// Super reports whether the frame stands for several.
func (h *Header) Super() bool { return h.kind() != unix.VIRTIO_NET_HDR_GSO_NONE }

const udpLength, sctpChecksum = 4, 8

// Finish completes the checksum of a frame that is not [Header.Super], if it needs that. It reports
// whether the header fits the frame.
func (h *Header) Finish(frame []byte) bool {
	if !h.unfinished() {
		return true
	}
	summed, at := frame[min(h.sumStart(), len(frame)):], h.sumOffset()
	switch {
	case at == sctpChecksum && len(summed) >= at+4: // no other protocol has it there
		clear(summed[at : at+4])
		binary.LittleEndian.PutUint32(summed[at:], crc32.Checksum(summed, crc32.MakeTable(crc32.Castagnoli)))
	case len(summed) >= at+2: // the field has the pseudo-header's sum
		seal(vector.Sum(binary.LittleEndian.Uint16(summed[at:])), summed, at)
	default:
		return false
	}
	return true
}

func seal(pseudoHeader vector.Sum, summed []byte, at int) {
	if pseudoHeader.Seal(summed, at); at == vector.UDPChecksum && summed[at]|summed[at+1] == 0 {
		summed[at], summed[at+1] = 0xff, 0xff // zero would mean "none" (RFC 768)
	}
}
