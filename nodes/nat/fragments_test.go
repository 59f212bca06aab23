package nat_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

func cut(frame []byte, size int) (pieces [][]byte) {
	p, _ := packets.Decode(frame)
	ends := see(p).IP
	for at := 0; at < len(p.Payload); at += size {
		piece := ends.Frame(p.Proto, gopacket.Payload(p.Payload[at:min(at+size, len(p.Payload))]))
		pieces = append(pieces, packets.AsFragment(piece, at, at+size < len(p.Payload)))
	}
	return pieces
}

// inPieces sends a frame's fragments in any order and on any workers, and joins those that leave.
func (b *box) inPieces(random *rand.Rand, in, out string, frame []byte) seen {
	b.t.Helper()
	pieces := cut(frame, 1480)
	random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	var sent []kit.Frame
	for _, piece := range pieces {
		b.ReceiveOn(random.IntN(b.Engine.Workers()))
		sent = append(sent, b.Send(in, piece)...)
	}
	b.WantDrops(nil)
	equal(b.t, "fragments", len(sent), len(pieces))
	whole, err := packets.Reassemble(kit.Decoded(b.t, sent, out))
	if err != nil {
		b.t.Fatal(err)
	}
	equal(b.t, "the payload", string(whole.Payload[8:]), string(frame[14+28:]))
	return see(whole)
}

func TestFragmentsInAnyOrder(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+ownAddress, func(b *box) {
		random := rand.New(rand.NewPCG(1, 1))
		for n := range 8 {
			client := subscriber(n, 4000)
			sent := b.inPieces(random, "lan", "wan", packets.Between(client, far).Sized(8000))
			b.wantEnds(sent, b.out(udp(client, far)).from().String(), far)
			b.wantEnds(b.inPieces(random, "wan", "lan", sent.back().Sized(8000)), far, client)

			turned := b.inPieces(random, "lan", "lan", packets.Between(client, "192.0.2.99:7").Sized(4000))
			b.wantEnds(turned, sent.from().String(), "10.0.0.9:7")
			b.wantEnds(b.inPieces(random, "lan", "lan", turned.back().Sized(4000)), "192.0.2.99:7", client)

			ping := packets.Between(client, far).ICMP(layers.CreateICMPv4TypeCode(8, 0), 0, packets.Pattern(3000))
			equal(b.t, "the source of a ping", b.inPieces(random, "lan", "wan", ping).from().Addr().String(), wan)
		}
	})
}

func TestTwoHostsFragmentsStayApart(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		mine, theirs := cut(packets.Between(host, far).Sized(2000), 1480), cut(packets.Between(neighbor, far).Sized(2000), 1480)
		byID := map[uint32][]packets.Packet{}
		for _, p := range kit.Decoded(b.t, b.Send("lan", mine[1], theirs[0], theirs[1], mine[0]), "wan") {
			byID[p.ID] = append(byID[p.ID], p)
		}
		equal(b.t, "datagrams", len(byID), 2)
		for _, pieces := range byID {
			if _, err := packets.Reassemble(pieces); err != nil {
				b.t.Error(err)
			}
		}
	})
}

func TestIncompleteDatagramsHoldUpNothing(t *testing.T) {
	b := simple(t, masquerade)
	pieces := cut(packets.Between(far, wan+":2000").Sized(128), 64)
	var flood [][]byte
	for id := range 10_000 {
		flood = append(flood, packets.Patched(pieces[1], 4, byte(id>>8), byte(id)))
	}
	equal(t, "sent", len(b.Send("wan", flood...)), 0)
	b.Drops()
	back := b.out(udp(host, far)).back()
	equal(t, "fragments", len(b.Send("wan", cut(back.Sized(2000), 1480)...)), 2)
}

func TestALongPacketIsCutForTheOutside(t *testing.T) {
	b := simple(t, masquerade+"set interface mtu 1280 wan\n")
	pieces := kit.Decoded(t, b.Send("lan", packets.Between(host, far).Sized(1500)), "wan")
	if _, err := packets.Reassemble(pieces); err != nil || len(pieces) != 2 || slices.ContainsFunc(pieces, func(p packets.Packet) bool { return p.Src.String() != wan }) {
		t.Errorf("%d pieces, which give %v", len(pieces), err)
	}
}
