package nat_test

import (
	"fmt"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

func TestSessionLimit(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+webForward+"set nat44 session limit 10\n", func(b *box) {
		var backs []packets.IP
		for n := range 10 {
			backs = append(backs, b.connect(subscriber(n, 4000), far).back())
		}
		b.refused("lan", udp(host, far), noPort, 3, 13)
		b.WantDropped("wan", syn(far, webOutside), "nat: no session for a flow from outside")
		for n, back := range backs {
			b.wantEnds(b.in(tcp(back, "A", 1, 1)), far, subscriber(n, 4000))
		}
		b.Run("clear flows src 10.0.0.10/32")
		b.out(udp(host, far))
	})
}

func TestOnlyUnconfirmedFlowsMakeWay(t *testing.T) {
	for _, limit := range []string{"set nat44 session limit 10\n", "set conntrack limit 10\n"} {
		b := simple(t, masquerade+limit)
		back := b.connect(host, far).back()
		answered := b.out(udp(host, far)).back()
		b.in(answered.UDP(nil))
		b.passAll("lan", "wan", fromPorts(0, 1000, 600)...)
		equal(t, "the pool", b.address(), addressRow{Address: wan, Subscribers: 2, TCP: 1, UDP: 9})
		b.passAll("wan", "lan", tcp(back, "A", 1, 1), answered.UDP(nil))
	}
}

func TestPortQuota(t *testing.T) {
	oneAndTwoWorkers(t, fourInPool+"set nat44 quota ports 5\n", func(b *box) {
		sent := b.passAll("lan", "wan", fromPorts(0, 1000, 5)...)
		b.refused("lan", udp(subscriber(0, 2000), farther), overQuota, 3, 1)
		b.out(udp(subscriber(0, 1000), farther)) // it needs no new port
		b.out(syn(subscriber(0, 2000), far))
		b.out(udp(subscriber(1, 2000), far))
		for _, s := range sent {
			b.in(s.back().UDP(nil))
		}
		b.Run("clear flows sport 1001")
		b.out(udp(subscriber(0, 2000), far))
	})
}

func TestFlowQuota(t *testing.T) {
	oneAndTwoWorkers(t, masquerade+openFilter+"set nat44 quota flows 6\n", func(b *box) {
		var mapped string
		for i := range 6 {
			mapped = b.out(udp(host, fmt.Sprintf("203.0.113.%d:53", 20+i))).from().String()
		}
		b.refused("lan", udp(host, far), overQuota, 3, 1)
		b.refused("lan", syn(host, far), overQuota, 3, 1)
		b.WantDropped("wan", udp(far, mapped), "nat: no session for a flow from outside")
		b.out(udp(neighbor, far))
		equal(b.t, "the pool", b.address(), addressRow{Address: wan, Subscribers: 2, UDP: 2})
	})
}

func TestAnEmptyPoolRefuses(t *testing.T) {
	b := simple(t, "")
	b.refused("lan", udp(host, far), noPort, 3, 13)
	equal(t, "flows", b.flows(), 0)
}

func TestASubscriberStaysOnItsFullAddress(t *testing.T) {
	b := simple(t, "nat44 add address 192.0.2.8/31\nset conntrack limit 70000\n")
	frame, frames := packets.Patched(udp(host, far), 26, 0, 0), [][]byte{}
	for port := range 64512 {
		frames = append(frames, packets.Patched(frame, 20, byte(port>>8), byte(port)))
	}
	sent, ends := b.Send("lan", frames...), map[[6]byte]bool{}
	for _, f := range sent {
		ends[[6]byte(append(f.Bytes[26:30:30], f.Bytes[34:36]...))] = true
	}
	equal(t, "outside endpoints", len(ends), 64512)
	b.refused("lan", udp("10.0.0.5:65000", far), noPort, 3, 13)
	full := kit.Decoded(t, sent[:1], "wan")[0].Src
	equal(t, "the address for TCP", b.out(syn(host, far)).from().Addr(), full)
	for n := range 4 {
		if b.out(udp(subscriber(n, 1), far)).from().Addr() == full {
			t.Errorf("a new subscriber is on the full address")
		}
	}
}
