package conntrack

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/packets"
	"weft/vector"
)

// entry is all that a packet can change of a flow.
type entry struct {
	flow   Flow
	detail detail
}

func (r *rig) entry(id ID) entry { return entry{*r.Flow(id), r.details.Items[id]} }

// compare has a sieve try row 0, and reports whether it took it. If so, its twin must do the same.
func (r *rig) compare(id ID, sieve func() (left []vector.Row), twin func()) bool {
	r.t.Helper()
	before := r.entry(id)
	taken := len(sieve()) == 0
	got := r.entry(id)
	*r.Flow(id), r.details.Items[id] = before.flow, before.detail
	if taken {
		twin()
	}
	if want := r.entry(id); got != want {
		r.t.Fatalf("taken: %t, of % x\nfrom %+v\nto   %+v\nwant %+v", taken, r.vector.Datagram(0), before, got, want)
	}
	return taken
}

func pick[T int | uint32 | uint16 | string | State](random *rand.Rand, usual T, rare ...T) T {
	if random.IntN(8) > 0 {
		return usual
	}
	return rare[random.IntN(len(rare))]
}

// near returns a number that is at or beside one of the bounds.
func near(random *rand.Rand, bounds ...uint32) uint32 {
	return bounds[random.IntN(len(bounds))] + pick(random, 0, 1, 2, ^uint32(0), ^uint32(1), 1<<31, random.Uint32())
}

// unsettle puts a flow's counts near their wrap, and makes it translated or not.
func unsettle(random *rand.Rand, f *Flow) {
	for d := range f.counts {
		f.counts[d] = count{pick(random, 5, 0, ^uint32(0)), pick(random, 500, 0, ^uint32(0)-random.Uint32N(200))}
	}
	f.flags = f.flags&flipped | flags(random.IntN(2))*translated
}

func randomPeer(random *rand.Rand) peer {
	end := near(random, 0, 1<<31, random.Uint32())
	return peer{
		isn: end - 1<<20, end: end, maxEnd: end + pick(random, uint32(5000), 0, 1, 100), maxAck: random.Uint32(),
		maxWindow: pick(random, uint32(30_000), 0, 1, 1<<20),
		offer:     offer(random.IntN(maxShift+1)) | offer(random.IntN(4))*offeredScaling | offer(pick(random, 0, 0, 1))*offerUnknown,
		progress:  (sentSYN | synAcked | sentACK | progress(random.IntN(2))*awaitsAck) ^ progress(pick(random, 0, 1<<random.IntN(4))),
	}
}

func TestSieveTCPDoesAsTrack(t *testing.T) {
	r, random, taken := newRig(t, 16), rand.New(rand.NewPCG(1, 0)), 0
	nop := layers.TCPOption{OptionType: layers.TCPOptionKindNop}
	for round := range 60_000 {
		p := client(round % 8)
		id := r.find(p.TCP(packets.Segment{Flags: "S"}), 0)
		if id == 0 {
			id = r.Open(&r.lookup, &r.vector, 0)
		}
		f, c, d := r.Flow(id), &r.details.Items[id].tcp, random.IntN(2)
		unsettle(random, f)
		f.state = pick(random, Established, SynReceived, FinWait, Closed)
		*c = connection{peers: [2]peer{randomPeer(random), randomPeer(random)}, oddFlags: uint8(pick(random, 0, vector.SYN))}
		from, to := &c.peers[d], &c.peers[d^1]
		s := packets.Segment{
			Flags: pick(random, "A", "PA", "AE", "AU", "FA", "RA", "SA", ""), Data: pick(random, 0, 1, 100), Window: pick(random, uint16(1000), 0, 1, 65535),
			Seq: near(random, from.end, from.end, from.maxEnd, from.maxEnd-100, from.end-to.maxWindow),
			Ack: near(random, to.end, to.end, to.end-minAckLag, to.end-from.maxWindow),
		}
		if kind := layers.TCPOptionKind(pick(random, 8, 5)); random.IntN(2) == 0 { // timestamps, or a SACK as long
			s.Options = []layers.TCPOption{nop, nop, {OptionType: kind, OptionLength: 10, OptionData: packets.Pattern(8)}}
		}
		if d == 1 {
			p = p.Reversed()
		}
		r.now++
		r.find(p.TCP(s), 0)
		if r.compare(id, func() []vector.Row { return r.SieveTCP(&r.lookup, &r.vector, []vector.Row{0}, &Admission{}) }, func() {
			if verdict := r.Track(&r.lookup, &r.vector, 0); verdict != Accept {
				t.Fatalf("round %d: the sieve took a segment whose verdict is %d", round, verdict)
			}
		}) {
			taken++
		}
	}
	if vector.HaveSieves() && taken < 5000 {
		t.Errorf("the sieve took only %d segments", taken)
	}
}

func TestSieveUDPDoesAsTouch(t *testing.T) {
	r, random, taken := newRig(t, 16), rand.New(rand.NewPCG(1, 0)), 0
	for round := range 20_000 {
		p := client(round % 8)
		id := r.send(p.UDP(nil))
		unsettle(random, r.Flow(id))
		r.Flow(id).state = State(random.IntN(2))
		if random.IntN(2) == 0 {
			p = p.Reversed()
		}
		r.wait(round % 2)
		r.find(p.UDP(make([]byte, random.IntN(200))), 0)
		h, length := r.vector.UDP(0), uint32(len(r.vector.Segment(0)))
		vector.Replace16(h[4:], uint16(pick(random, length, 0, 7, 8, length+1, 0xffff)))
		var next [vector.Size]uint16
		rows := []vector.Row{0}
		if r.compare(id, func() []vector.Row { return SieveUDP(r.Table, &r.lookup, &r.vector, rows, &Admission{}, &next) },
			func() { r.Touch(&r.lookup, &r.vector, rows) }) {
			if taken++; !h.Whole(length, length) || p.Six() != (next[0] == 1) {
				t.Fatalf("round %d: % x took edge %d", round, h, next[0])
			}
		}
	}
	if vector.HaveSieves() && taken < 5000 {
		t.Errorf("the sieve took only %d datagrams", taken)
	}
}

// A lone row takes no sieve.
func TestRowsAreKeyedTogetherAsAlone(t *testing.T) {
	r, random := newRig(t, 1000), rand.New(rand.NewPCG(1, 0))
	for round := range 100 {
		var rows []vector.Row
		for row := range uint32(vector.Size) {
			at := row * 128
			for i := range uint32(128) {
				r.vector.Memory(0)[at+i] = byte(random.IntN(1+round%3*128) - round%2) // many ends are equal, or nearly
			}
			p := vector.Packet{L3: at, L4: at + 20, End: at + 28, Proto: []uint8{vector.ProtoTCP, vector.ProtoUDP}[random.IntN(2)]}
			switch random.IntN(80) {
			case 0:
				p.End--
			case 1:
				p.L4, p.End = p.L4+4, p.End+4
			case 2:
				p.Proto = uint8(random.Uint32())
			case 3:
				p.Flags, p.L4, p.End = vector.Flags(1<<random.IntN(5)), at+40, at+48
			case 4:
				continue
			}
			r.vector.Set(vector.Row(row), &p)
			r.vector.IP4(vector.Row(row))[9], rows = p.Proto, append(rows, vector.Row(row))
		}
		var together, alone Lookup
		r.Guess(&together, &r.vector, rows, Zone(round))
		for row := range slices.Chunk(rows, 1) {
			r.Guess(&alone, &r.vector, row, Zone(round))
		}
		if together.keys != alone.keys || together.flip != alone.flip || together.homes != alone.homes || together.Role != alone.Role {
			t.Fatalf("round %d: the keys differ", round)
		}
	}
}

func TestRowsAreAdmittedTogetherAsAlone(t *testing.T) {
	r, random, taken := newRig(t, 1000), rand.New(rand.NewPCG(1, 0)), 0
	var rows []vector.Row
	byProto := [256]uint16{vector.ProtoTCP: 0x101, vector.ProtoUDP: 0x202}
	for row := range vector.Size {
		rows = append(rows, vector.Row(row))
	}
	for round := range 300 {
		rarely := func() uint32 { return uint32(random.IntN(60) / 59) }
		for _, row := range rows {
			p, at := client(2*int(row)+int(rarely())), 256+128*uint32(row)
			frames := [...]func() []byte{func() []byte { return p.UDP(packets.Pattern(round % 9)) }, func() []byte {
				return p.TCP(packets.Segment{Flags: []string{"A", "SA"}[rarely()]})
			}}
			frame := frames[random.IntN(1+round%2)]
			f := r.Flow(r.send(frame()))
			if f.flags &= flipped; random.IntN(2) == 0 {
				f.flags |= flags(random.IntN(2)) * greaterInside
				f.address, f.port = random.Uint32(), uint16(random.Uint32())
			}
			f.Generation, f.deadline, f.Paths = 7+rarely(), r.tick-rarely(), [2]Path{{0x101, 5}, {0x102, NoInterface}}
			d := vector.Interface(random.IntN(2))
			if d == 1 {
				p = p.Reversed()
			}
			p.Dst = netip.AddrPortFrom(p.Dst.Addr(), p.Dst.Port()+uint16(rarely()))
			r.find(frame(), 0)
			packet := r.vector.Get(0)
			copy(r.vector.Memory(int(at)), r.vector.Bytes(0, 128))
			packet.L3, packet.L4, packet.End, packet.In = packet.L3+at, packet.L4+at, packet.End+at, 0x101+d^vector.Interface(rarely())
			r.vector.Set(max(row, 1), &packet) // row 0 is the rig's
		}
		together, alone := Admission{Generation: 7}, Admission{Generation: 7}
		var next, wantNext [vector.Size]uint16
		var wantLeft []vector.Row
		r.Guess(&r.lookup, &r.vector, rows[1:], 0)
		left := slices.Clone(SieveAdmitted(r.Table, &r.lookup, &r.vector, rows[1:], &together, &byProto, &next))
		for row := range slices.Chunk(rows[1:], 1) {
			wantLeft = append(wantLeft, SieveAdmitted(r.Table, &r.lookup, &r.vector, row, &alone, &byProto, &wantNext)...)
		}
		if taken += len(rows) - 1 - len(left); !slices.Equal(left, wantLeft) || together != alone || next != wantNext {
			t.Fatalf("round %d left %v, want %v, or admitted otherwise", round, left, wantLeft)
		}
	}
	if vector.HaveSieves() && taken < 50_000 {
		t.Errorf("the sieve took only %d rows", taken)
	}
}
