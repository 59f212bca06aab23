package packets

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"

	"github.com/google/gopacket/layers"
)

// MAC parses an Ethernet address.
func MAC(text string) net.HardwareAddr {
	mac, err := net.ParseMAC(text)
	if err != nil {
		panic(err)
	}
	return mac
}

// ToMAC returns p with another destination MAC.
func (p IP) ToMAC(mac string) IP {
	p.DstMAC = MAC(mac)
	return p
}

// Sized returns a UDP datagram of the given IP length, for a p without options.
func (p IP) Sized(length int) []byte {
	if p.Six() {
		return p.UDP(Pattern(length - 48))
	}
	return p.UDP(Pattern(length - 28))
}

// Pattern returns bytes in which a misplaced piece shows.
func Pattern(length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

// Patched returns a copy of a frame with bytes replaced, at an offset from the start of its IP
// header. It mends the checksum of an IPv4 header, and no other.
func Patched(frame []byte, offset int, with ...byte) []byte {
	frame = bytes.Clone(frame)
	copy(frame[14+offset:], with)
	mend(frame)
	return frame
}

func mend(frame []byte) {
	if len(frame) < 14+20 || binary.BigEndian.Uint16(frame[12:]) != uint16(layers.EthernetTypeIPv4) {
		return
	}
	header := frame[14:min(14+max(4*int(frame[14]&15), 20), len(frame))]
	clear(header[10:12])
	binary.BigEndian.PutUint16(header[10:], Checksum(header))
}

// Extended returns an IPv6 frame with one more extension header, before any that it has. The body
// is what follows the next header and the length: 6 bytes, or 14, and so on.
func Extended(frame []byte, kind layers.IPProtocol, body ...byte) []byte {
	header := append([]byte{frame[14+6], byte(len(body) / 8)}, body...)
	frame = slices.Concat(frame[:14+40], header, frame[14+40:])
	binary.BigEndian.PutUint16(frame[14+4:], binary.BigEndian.Uint16(frame[14+4:])+uint16(len(header)))
	frame[14+6] = byte(kind)
	return frame
}

// AsFragment marks a frame's payload as the piece of a datagram at an offset in bytes.
func AsFragment(frame []byte, offset int, more bool) []byte {
	var flag byte
	if more {
		flag = 1
	}
	if frame[14]>>4 == 6 {
		return Extended(frame, layers.IPProtocolIPv6Fragment, byte(offset>>8), byte(offset)|flag, 0, 0, 0, 7)
	}
	return Patched(frame, 6, flag<<5|byte(offset>>11), byte(offset>>3))
}

// Tagged returns a frame with one more VLAN tag, of the given EtherType, outside any that it has.
func Tagged(frame []byte, kind layers.EthernetType) []byte {
	return slices.Concat(frame[:12], []byte{byte(kind >> 8), byte(kind), 0, 100}, frame[12:])
}

// Damaged returns a copy of a frame that is cut, padded, or changed in one byte of its headers.
// Mostly the IPv4 checksum is mended, so that the checks behind it are reached.
func Damaged(random *rand.Rand, frame []byte) []byte {
	frame = bytes.Clone(frame)
	edges := []byte{0, 1, 19, 20, 0x40, 0x44, 0x46, 126, 127, 128, 223, 224, 255}
	switch at := random.IntN(min(len(frame), 62)); random.IntN(8) {
	case 0:
		return frame[:at]
	case 1:
		return append(frame, Pattern(at)...)
	case 2:
		frame[at] ^= 1 << random.IntN(8)
		return frame
	case 3, 4:
		frame[at] = byte(random.Uint32())
	default:
		frame[at] = edges[random.IntN(len(edges))]
	}
	mend(frame)
	return frame
}
