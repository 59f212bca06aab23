package vector

import (
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

const slotLen = 128

// scrambled returns a vector whose memory and columns are noise, so that a stray write shows.
func scrambled(random *rand.Rand) *Vector {
	v := &Vector{memory: randomBytes(random, (Size+1)*slotLen)}
	for r, slot := range random.Perm(Size) {
		v.Start[r] = uint32(slot*slotLen + random.IntN(8))
		v.End[r] = v.Start[r] + 100
		v.L3[r], v.L4[r], v.Proto[r] = random.Uint32(), random.Uint32(), uint8(random.Uint32())
		v.Cut[r] = random.Uint32N(2) * random.Uint32N(1<<24)
	}
	return v
}

// sift states what a sieve does: it takes each eight of the list that are neighbours and all ordinary.
func sift(rows []Row, ordinary func(Row) bool, take func(Row)) (left []Row) {
	for eight := range slices.Chunk(rows, group) {
		if !HaveSieves() || len(eight) < group || eight[group-1]-eight[0] != group-1 ||
			slices.ContainsFunc(eight, func(r Row) bool { return !ordinary(r) }) {
			left = append(left, eight...)
			continue
		}
		for _, r := range eight {
			take(r)
		}
	}
	return left
}

func TestSieveEthernet(t *testing.T) {
	random, taken := seeded(), 0
	for round := range 500 {
		v, rows := scrambled(random), randomRows(random)
		usual := Ethernet(randomBytes(random, EthernetLen))
		for r := range Size {
			h := v.Ethernet(Row(r))
			h.Fill(*usual.Dst(), *h.Src(), usual.Type())
			switch random.IntN(30) {
			case 0:
				h[random.IntN(EthernetLen)] ^= 1 << random.IntN(8)
			case 1:
				v.End[r] = v.Start[r] + random.Uint32N(EthernetLen+3)
			}
		}
		const edge = 0x1234
		var next, wantNext [Size]uint16
		want := *v
		wantLeft := sift(rows, func(r Row) bool {
			h := v.Ethernet(r)
			return len(v.Frame(r)) >= EthernetLen && *h.Dst() == *usual.Dst() && h.Type() == usual.Type()
		}, func(r Row) { want.L3[r], wantNext[r] = v.Start[r]+EthernetLen, edge })

		left := SieveEthernet(v, rows, &usual, &next, edge, new([Size]Row))
		if !slices.Equal(left, wantLeft) {
			t.Fatalf("round %d left rows %v, want %v", round, left, wantLeft)
		}
		if next != wantNext || !reflect.DeepEqual(v, &want) {
			t.Fatalf("round %d set the wrong columns", round)
		}
		taken += len(rows) - len(left)
	}
	if HaveSieves() && taken == 0 {
		t.Error("no row was ordinary")
	}
}

// writeIP4 gives row r a packet that is usually ordinary, and otherwise near one of the limits.
func writeIP4(random *rand.Rand, v *Vector, r Row) {
	v.L3[r], v.Flags[r] = v.Start[r]+EthernetLen, Flags(random.Uint32())&(Captured|Observed)
	h, present := v.IP4(r), int(v.End[r]-v.L3[r])
	h.SetHeaderLen(IP4Len)
	h.SetLength(IP4Len + random.IntN(present-IP4Len+1))
	h.SetFragmentWord(uint16(random.IntN(2)) * DontFragment)
	h.Src()[0] = []byte{1, 10, 126, 128, 223}[random.IntN(5)]
	fault := random.IntN(100)
	switch fault {
	case 0:
		h[0] ^= 1 << random.IntN(8)
	case 1:
		h.SetLength([]int{0, IP4Len - 1, present + 1, 0x8000, 0xffff}[random.IntN(5)])
	case 2:
		h.SetFragmentWord(1 << random.IntN(16))
	case 3:
		h.Src()[0] = []byte{0, 127, 224, 240, 255}[random.IntN(5)]
	case 4:
		v.Flags[r] |= LinkGroup
	case 5:
		v.End[r] = v.L3[r] + random.Uint32N(IP4Len+2)
	}
	clear(h[10:12])
	binary.BigEndian.PutUint16(h[10:], ^rfc1071(h[:]))
	if fault == 6 {
		h[random.IntN(IP4Len)] ^= 1 << random.IntN(8)
	}
}

func TestSieveIP4(t *testing.T) {
	random, taken := seeded(), 0
	for round := range 500 {
		v, rows := scrambled(random), randomRows(random)
		for r := range Size {
			writeIP4(random, v, Row(r))
		}
		length := func(r Row) uint32 { return uint32(binary.BigEndian.Uint16(v.IP4(r)[2:])) }
		want := *v
		wantLeft := sift(rows, func(r Row) bool {
			h := v.IP4(r)
			return h[0] == 0x45 && rfc1071(h[:]) == 0xffff && h[6]&^0x40 == 0 && h[7] == 0 &&
				length(r) >= 20 && int(length(r)) <= len(v.Datagram(r)) &&
				h[12] != 0 && h[12] != 127 && h[12] < 224 && v.Flags[r]&LinkGroup == 0
		}, func(r Row) {
			want.End[r], want.Cut[r], want.L4[r], want.Proto[r] = v.L3[r]+length(r), 0, v.L3[r]+20, v.IP4(r)[9]
		})

		left := v.SieveIP4(rows, new([Size]Row))
		if !slices.Equal(left, wantLeft) {
			t.Fatalf("round %d left rows %v, want %v", round, left, wantLeft)
		}
		if !reflect.DeepEqual(v, &want) {
			t.Fatalf("round %d set the wrong columns", round)
		}
		taken += len(rows) - len(left)
	}
	if HaveSieves() && taken == 0 {
		t.Error("no row was ordinary")
	}
}

func TestTally(t *testing.T) {
	random := seeded()
	for round := range 500 {
		v, rows := scrambled(random), randomRows(random)
		base := random.Uint32N(2) << 31 // a large pool has positions with the top bit set
		for r := range Size {
			v.In[r], v.Start[r], v.End[r] = 0x107, base+v.Start[r], base+v.End[r]
			if round%10 == 0 { // the total then needs more than 32 bits
				v.End[r], v.Cut[r] = v.Start[r]+MaxItem, 1<<24
			}
		}
		v.In[random.IntN(Size)] ^= Interface(random.IntN(2)) << random.IntN(16)
		var wantN int
		var wantBytes uint64
		for _, r := range rows {
			if v.In[r] != 0x107 {
				break
			}
			wantN, wantBytes = wantN+1, wantBytes+uint64(v.End[r]-v.Start[r])+uint64(v.Cut[r])
		}
		if n, bytes := Tally(v, rows, &v.In, 0x107); n != wantN || bytes != wantBytes {
			t.Fatalf("round %d counted %d rows of %d bytes, want %d of %d", round, n, bytes, wantN, wantBytes)
		}
	}
}

// leading states what a sieve of leading rows does: it stops at the first eight that it cannot take.
func leading(rows []Row, ordinary func(Row) bool, take func(Row)) []Row {
	for len(rows) >= group && len(sift(rows[:group], ordinary, take)) == 0 {
		rows = rows[group:]
	}
	return rows
}

func TestSieveOutsAndAllowed(t *testing.T) {
	random, taken := seeded(), 0
	byHop := []Interface{Local, MaxInterfaces - 1, 1, 2, 0x100, MaxInterfaces - 2}
	leaves := func(out Interface) bool { return out != Local && out != MaxInterfaces-1 }
	for round := range 2000 {
		v, rows := scrambled(random), randomRows(random)
		var allowed [Size]Interface
		for r := range Size {
			v.Hop[r], v.Arg[r], v.Flags[r] = 2+random.Uint32N(1+uint32(round%4)), 7, Flags(random.Uint32())
		}
		v.Hop[random.IntN(Size)] = random.Uint32N(2)
		want := *v
		left := v.SieveOuts(rows, byHop)
		for _, r := range rows[:len(rows)-len(left)] {
			if want.Out[r] = byHop[v.Hop[r]]; !leaves(want.Out[r]) {
				t.Fatalf("round %d took a row for interface %d", round, want.Out[r])
			}
		}
		if taken += len(rows) - len(left); !reflect.DeepEqual(v, &want) {
			t.Fatalf("round %d set the wrong interfaces", round)
		}

		for r := range Size {
			v.Out[r], allowed[r] = byHop[v.Hop[r]], byHop[v.Hop[r]]
		}
		allowed[random.IntN(Size)] ^= 1 << random.IntN(16)
		var next, wantNext [Size]uint16
		want = *v
		wantLeft := leading(rows, func(r Row) bool { return leaves(v.Out[r]) && v.Out[r] == allowed[r] },
			func(r Row) { want.Arg[r], wantNext[r] = 0, uint16(v.Flags[r]&Six) })
		if left := SieveAllowed(v, rows, &allowed, &next); !slices.Equal(left, wantLeft) || next != wantNext || !reflect.DeepEqual(v, &want) {
			t.Fatalf("round %d left rows %v, want %v, or set the wrong columns", round, left, wantLeft)
		}
	}
	if HaveSieves() && taken == 0 {
		t.Error("no row was ordinary")
	}
}
