package nat_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const outsideRouter, insideRouter = "198.51.100.1", "10.0.0.2"

var errorKinds = [][2]byte{{3, 1}, {3, 3}, {3, 4}, {11, 0}, {12, 0}}

func TestErrorsFromOutside(t *testing.T) {
	eachProtocol(t, masquerade, func(b *box, p protocol) {
		original := p.first(packets.Between(host, far))
		want, _ := packets.Decode(original)
		sent := b.out(original)
		for _, kind := range errorKinds {
			got := b.in(errorAbout(sent.frame, outsideRouter, kind[0], kind[1]))
			b.wantEnds(got, outsideRouter, "10.0.0.5")
			equal(b.t, "the error's type, code and MTU", [4]byte{got.Payload[0], got.Payload[1], got.Payload[6], got.Payload[7]}, [4]byte{kind[0], kind[1], 5, 0})
			quote := b.quoted(got)
			equal(b.t, "the quoted source", quote.from().String(), host)
			equal(b.t, "the quoted segment", string(quote.Payload), string(want.Payload))
		}
	})
}

func TestErrorsFromInside(t *testing.T) {
	eachProtocol(t, fourInPool, func(b *box, p protocol) {
		sent := b.out(p.first(packets.Between(host, far)))
		answer := p.answer(sent.back())
		want, _ := packets.Decode(answer)
		arrived := b.in(answer)
		for _, kind := range errorKinds {
			for _, from := range []string{host, insideRouter} {
				got := b.out(errorAbout(arrived.frame, from, kind[0], kind[1]))
				b.wantEnds(got, sent.from().Addr().String(), "203.0.113.9")
				equal(b.t, "type and code", got.kind(), kind)
				quote := b.quoted(got)
				equal(b.t, "the quoted destination", quote.to(), sent.from())
				equal(b.t, "the quoted segment", string(quote.Payload), string(want.Payload))
			}
		}
	})
}

func TestQuotesOfEveryLength(t *testing.T) {
	eachProtocol(t, masquerade, func(b *box, p protocol) {
		sent := b.out(p.first(packets.Between(host, far)))
		whole := b.in(errorAbout(sent.frame, far, 3, 3)).Payload[8:]
		for length := 20; length < len(sent.Datagram); length++ {
			cut := errorQuoting(sent.Datagram[:length], far, 3, 3)
			if length < 28 {
				b.WantDropped("wan", cut, stray)
			} else if got := b.in(cut).Payload[8:]; length != 37 && !bytes.Equal(got, whole[:length]) { // 37 has half of TCP's checksum
				b.t.Errorf("a quote of %d bytes became % x, want the start of % x", length, got, whole)
			}
		}
	})
}

func TestQuotesWithOptionsExtensionsOrBadSegments(t *testing.T) {
	b, p := simple(t, masquerade), packets.Between(host, far)
	p.Options = []layers.IPv4Option{{OptionType: 148, OptionLength: 4, OptionData: []byte{0, 0}}}
	sent := b.out(p.UDP([]byte("hello")))
	equal(t, "the option", sent.Packet.Options[0].OptionType, 148)
	b.wantEnds(b.quoted(b.in(errorAbout(sent.frame, far, 3, 3))), host, far)

	extension := append(make([]byte, 128-len(sent.Datagram)), packets.Pattern(12)...)
	got := b.in(errorQuoting(append(bytes.Clone(sent.Datagram), extension...), far, 11, 0))
	equal(t, "what follows the quote", string(b.quoted(got).Padding), string(extension))

	sent.Datagram[len(sent.Datagram)-1]++
	equal(t, "destination", b.in(errorQuoting(sent.Datagram, far, 3, 3)).to().Addr().String(), "10.0.0.5")
}

func TestDamagedErrorsAreDropped(t *testing.T) {
	b := simple(t, masquerade)
	sent := b.out(udp(host, far))
	for in, about := range map[string]seen{"wan": sent, "lan": b.in(sent.back().UDP(nil))} {
		frame := errorAbout(about.frame, about.to().String(), 3, 3)
		frame[14+20+2]++
		b.WantDropped(in, frame, "invalid: error with a bad checksum")
		about.Datagram[10]++
		b.WantDropped(in, errorQuoting(about.Datagram, about.to().String(), 3, 3), "redirect, source quench, or error that quotes a damaged header")
	}
}

func TestErrorsAboutNoFlowAreDropped(t *testing.T) {
	b := simple(t, masquerade)
	mapped := b.out(udp(host, far)).from().String()
	gre := packets.Between(wan, far).Frame(layers.IPProtocolGRE, gopacket.Payload(packets.Pattern(20)))
	for _, about := range [][]byte{udp(wan+":999", far), udp(mapped, farther), syn(mapped, far), gre} {
		b.WantDropped("wan", errorAbout(about, far, 3, 3), stray)
	}
	b.WantDropped("lan", errorAbout(udp(farther, host), host, 3, 3), stray)
}

func TestOtherICMPDoesNotCross(t *testing.T) {
	b := simple(t, masquerade+ownAddress)
	sent := b.out(udp(host, far))
	arrived := b.in(sent.back().UDP(nil))
	for _, kind := range []uint8{4, 5} {
		equal(t, "sent in", len(b.Send("wan", errorAbout(sent.frame, far, kind, 0))), 0)
		equal(t, "sent out", len(b.Send("lan", errorAbout(arrived.frame, host, kind, 0))), 0)
	}
	for _, kind := range []uint8{9, 10, 15, 16, 17, 18, 200} {
		equal(t, "sent in", len(b.Send("wan", query(packets.Between(far, "192.0.2.99"), kind))), 0)
		equal(t, "sent out", len(b.Send("lan", query(packets.Between(host, far), kind))), 0)
	}
}

func TestErrorsNeitherEndNorRefreshAFlow(t *testing.T) {
	timeouts := map[string]int{"udp": 300, "tcp": 240, "echo": 60, "timestamp": 60}
	eachProtocol(t, masquerade, func(b *box, p protocol) {
		sent := b.out(p.first(packets.Between(host, far)))
		b.in(errorAbout(sent.frame, far, 3, 3))
		arrived := b.in(p.answer(sent.back()))
		b.Wait(time.Duration(timeouts[p.name]-1) * time.Second)
		b.in(errorAbout(sent.frame, far, 3, 1))
		b.out(errorAbout(arrived.frame, host, 3, 3))
		equal(b.t, "flows", b.flows(), 1)
		b.Wait(3 * time.Second)
		equal(b.t, "flows after the timeout", b.flows(), 0)
	})
}

func TestTheRouterQuotesWhatWasSent(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+"set interface mtu 1400 wan\n", func(b *box) {
		p := packets.Between(host, far)
		b.wantEnds(b.quoted(b.refused("lan", p.WithTTL(1).UDP(nil), "ttl exceeded", 11, 0)), host, far)
		back := b.out(p.UDP(nil)).back()
		got := b.refused("wan", back.WithTTL(1).UDP(nil), "ttl exceeded", 11, 0)
		b.wantEnds(got, wan, "203.0.113.9")
		b.wantEnds(b.quoted(got), far, back.Dst.String())

		p.DontFragment, back.DontFragment = true, true
		equal(b.t, "MTU", [2]byte(b.refused("lan", p.Sized(1401), "too big for the mtu", 3, 4).Payload[6:]), [2]byte{1400 >> 8, 1400 & 255})
		b.Run("set interface mtu 1300 lan")
		b.refused("wan", back.Sized(1301), "too big for the mtu", 3, 4)
	})
}

func TestAnAbsentHostIsReportedByItsOutsideEndpoint(t *testing.T) {
	for _, length := range []int{100, 1450} { // the longer is cut before it waits for ARP
		b := start(t, "nat44 add static mapping udp local 10.0.0.80 80 external wan 8080\nset interface mtu 1300 lan\n"+
			"set ip neighbor wan 198.18.0.2 02:00:00:00:00:04 static\n", kit.Options{Wired: true})
		b.Send("wan", packets.Between(far, webOutside).ToMAC(kit.WanMAC).Sized(length))
		var outside []kit.Frame
		for _, f := range b.Wait(10 * time.Second) {
			if f.Interface == "wan" && f.Bytes[12] == 8 && f.Bytes[13] == 0 {
				outside = append(outside, f)
			}
		}
		got := see(kit.Only(t, outside, "wan"))
		equal(t, "type and code", got.kind(), [2]byte{3, 1})
		equal(t, "the quoted addresses and ports", [12]byte(got.Payload[8+12:]), [12]byte(udp(far, webOutside)[14+12:]))
	}
}

func TestTheRouterStillAnswersPings(t *testing.T) {
	b := simple(t, masquerade)
	id := b.out(query(packets.Between(host, far), 8)).from()
	got := b.passAll("wan", "wan", query(packets.Between(fmt.Sprint("203.0.113.9:", id.Port()), wan), 8))[0]
	equal(t, "type and code", got.kind(), [2]byte{0, 0})
	equal(t, "the source, with a mapped identifier", got.from(), id)
}
