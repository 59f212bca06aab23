package nat_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// Full vectors go through the sieves, and single packets through the nodes' own loops.
func TestVectorsGiveWhatSinglePacketsDo(t *testing.T) {
	config := masquerade + fourInPool + ownAddress + "set interface mtu 1400 wan\n"
	whole, single := simple(t, config), start(t, config, kit.Options{VectorSize: 1})
	both := func(in, out string, frames [][]byte) []seen {
		t.Helper()
		got, want := whole.passAll(in, out, frames...), single.passAll(in, out, frames...)
		for i := range got {
			if !slices.Equal(got[i].Datagram, want[i].Datagram) {
				t.Fatalf("row %d of\n% x\nis\n% x\nand alone\n% x", i, frames[i][14:], got[i].Datagram, want[i].Datagram)
			}
		}
		return got
	}
	random := rand.New(rand.NewPCG(2, 2))
	var ends [2][]packets.IP // from inside, and from outside
	var syns, datagrams, synAcks [][]byte
	for n := range 300 {
		p := packets.Between(subscriber(n%40-1, 1000+n), far)
		ends[0], syns, datagrams = append(ends[0], p), append(syns, offering(p, "S", 0, 0, 1460)), append(datagrams, p.UDP(nil))
	}
	for _, s := range both("lan", "wan", syns) {
		ends[1], synAcks = append(ends[1], s.back()), append(synAcks, offering(s.back(), "SA", 1, 0, 1460))
	}
	both("wan", "lan", synAcks)
	mapped := both("lan", "wan", datagrams)

	for round := range 40 {
		side, kind := round%2, 0
		var frames [][]byte
		for range 300 {
			n := random.IntN(len(mapped))
			if random.IntN(1+round) == 0 { // the runs of like packets grow
				kind = random.IntN(7)
			}
			stream, datagram := ends[side][n], [...]packets.IP{ends[0][n], mapped[n].back()}[side]
			stream.DontFragment, datagram.DontFragment = kind != 1, kind != 3
			payload := packets.Pattern(random.IntN(100))
			switch kind {
			case 0, 1:
				frames = append(frames, stream.TCP(packets.Segment{Flags: "A", Seq: 1, Ack: 1, Window: 1000, Data: len(payload)}))
			case 2, 3:
				frames = append(frames, datagram.UDP(payload))
			case 4:
				frames = append(frames, packets.Patched(datagram.UDP(payload), 26, 0, 0))
			case 5:
				frames = append(frames, recordingRoute(datagram).UDP(payload))
			default:
				frames = append(frames, errorAbout(datagram.Reversed().UDP(payload), datagram.Src.String(), 3, 3))
			}
		}
		both([...]string{"lan", "wan"}[side], [...]string{"wan", "lan"}[side], frames)
	}
}

func TestOneVectorMakesOneMapping(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		sent := b.passAll("lan", "wan", slices.Concat(repeated(udp(host, far), 20), repeated(udp(host, farther), 20))...)
		for _, s := range sent {
			equal(b.t, "source", s.from(), sent[0].from())
		}
		equal(b.t, "flows", b.flows(), 2)
		equal(b.t, "the pool", b.address(), addressRow{Address: wan, Subscribers: 1, UDP: 1})
	})
}
