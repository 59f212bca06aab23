package vector

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func randomBytes(random *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// randomRows returns an ascending list: all rows, long runs with holes, or a scattering.
func randomRows(random *rand.Rand) (rows []Row) {
	holes := []float64{0, 0, 0.02, 0.5}[random.IntN(4)]
	first := random.IntN(20)
	for r := first; r < min(first+random.IntN(2)*Size+100, Size); r++ {
		if random.Float64() >= holes {
			rows = append(rows, Row(r))
		}
	}
	if random.IntN(8) == 0 {
		return rows[:random.IntN(min(len(rows), 2*group))]
	}
	return rows
}

// rfc1071 is the one's complement sum as the RFC states it, in network order.
func rfc1071(data []byte) uint16 {
	var sum uint32
	for i, b := range data {
		sum += uint32(b) << (8 * (1 - i%2))
		sum = sum&0xffff + sum>>16
	}
	return uint16(sum)
}

// parsed puts a frame in row 0 of a vector, with its columns as the IP input nodes leave them.
func parsed(t *testing.T, frame []byte) *Vector {
	t.Helper()
	v := &Vector{memory: append(frame[:len(frame):len(frame)], make([]byte, 64)...)}
	v.L3[0] = EthernetLen
	switch binary.BigEndian.Uint16(frame[12:]) {
	case TypeIP4:
		h := v.IP4(0)
		v.End[0], v.L4[0] = EthernetLen+h.Length(), EthernetLen+h.HeaderLen()
		v.Proto[0], v.Flags[0] = h.Proto(), h.FragmentFlags()
	case TypeIP6:
		v.End[0] = EthernetLen + IP6Len + v.IP6(0).PayloadLen()
		e := WalkExtensions(v.Datagram(0))
		v.L4[0], v.Proto[0], v.Flags[0] = EthernetLen+e.L4, e.Proto, Six|e.Flags
	default:
		t.Fatalf("not an IP frame: %x", frame)
	}
	return v
}
