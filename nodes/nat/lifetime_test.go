package nat_test

import (
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

type addressRow struct {
	Address     string
	Subscribers int
	TCP         int `json:"tcp_ports"`
	UDP         int `json:"udp_ports"`
	ICMP        int `json:"icmp_ids"`
	Blocks      int
	FreeBlocks  int `json:"free_blocks"`
}

func (b *box) address() addressRow { return kit.Rows[addressRow](b.Router, "show nat44 addresses")[0] }

// wantLifetime checks that the one flow lasts so many seconds more, and that its mapping then goes with it.
func (b *box) wantLifetime(seconds int) {
	b.t.Helper()
	b.Wait(time.Duration(seconds) * time.Second)
	equal(b.t, "flows at the timeout", b.flows(), 1)
	b.Wait(2 * time.Second)
	equal(b.t, "the pool after the timeout", b.address(), addressRow{Address: wan})
}

func TestTimeouts(t *testing.T) {
	b, p := simple(t, masquerade), packets.Between(host, far)
	b.out(udp(host, far))
	b.wantLifetime(300)
	b.out(query(p, 8))
	b.wantLifetime(60)
	b.out(syn(host, far))
	b.wantLifetime(240)
	b.connect(host, far)
	b.wantLifetime(5 * 24 * 3600)

	b.connect(host, far)
	b.out(p.TCP(packets.Segment{Flags: "A", Seq: 1, Ack: 1, Window: 1000, Data: 10}))
	b.wantLifetime(7440)

	back := b.connect(host, far).back()
	b.out(tcp(p, "FA", 1, 1))
	b.in(tcp(back, "FA", 1, 2))
	b.out(tcp(p, "A", 2, 2))
	b.wantLifetime(240)
}

func TestOpeningAndClosingTimeoutsAreSetApart(t *testing.T) {
	b := simple(t, masquerade+"set conntrack timeout syn-sent 20\nset conntrack timeout closed 50\n")
	b.out(syn(host, far))
	b.wantLifetime(20)
	b.in(tcp(b.connect(host, far).back(), "R", 1, 0))
	b.wantLifetime(50)
}

func TestAResetIsTranslatedAndHeld(t *testing.T) {
	b := simple(t, masquerade)
	back := b.connect(host, far).back()
	b.WantDropped("wan", tcp(back, "R", 1<<30, 0), "invalid: beyond the window")
	b.wantEnds(b.in(tcp(back, "R", 1, 0)), far, host)
	b.wantLifetime(240)
}

func TestOutboundPacketsRefreshAndFilteredOnesDoNot(t *testing.T) {
	b := simple(t, masquerade)
	mapped := b.out(udp(host, far)).from()
	b.Wait(200 * time.Second)
	b.out(udp(host, far))
	b.Wait(200 * time.Second)
	b.WantDropped("wan", udp(farther, mapped.String()), denied)
	b.wantLifetime(100)
}

func TestAMappingLastsAsLongAsAnyOfItsFlows(t *testing.T) {
	b := simple(t, masquerade)
	mapped := b.out(udp(host, far)).from().String()
	b.Wait(200 * time.Second)
	b.out(udp(host, farther))
	b.Wait(200 * time.Second)
	b.WantDropped("wan", udp(far, mapped), denied)
	b.wantEnds(b.in(udp(farther, mapped)), farther, host)
	b.wantLifetime(300)
}

func TestSimultaneousOpen(t *testing.T) {
	oneAndTwoWorkers(t, masquerade, func(b *box) {
		p := packets.Between(host, far)
		back := b.out(tcp(p, "S", 0, 0)).back()
		b.wantEnds(b.in(tcp(back, "S", 0, 0)), far, host)
		equal(b.t, "source", b.out(tcp(p, "SA", 0, 1)).from(), back.Dst)
		b.in(tcp(back, "SA", 0, 1))
		b.out(tcp(p, "A", 1, 1))
		equal(b.t, "established flows", len(kit.Rows[struct{}](b.Router, "show flows state established")), 1)
	})
}

func TestAnUnsolicitedSYNGetsNoAnswer(t *testing.T) {
	b := simple(t, masquerade)
	mapped := b.connect(host, far).from().String()
	b.WantDropped("wan", syn(farther, mapped), denied)
	b.WantDropped("wan", syn(farther, wan+":2000"), denied)
	equal(t, "later answers", len(b.Wait(10*time.Second)), 0)
	equal(t, "the port of the SYN that follows", b.connect(host, farther).from().String(), mapped)
}

func TestAConnectionReopensFromOutsideOnItsOnlyMapping(t *testing.T) {
	b := simple(t, masquerade+openFilter)
	back := b.connect(host, far).back()
	b.in(tcp(back, "R", 1, 0))
	b.wantEnds(b.in(tcp(back, "S", 5000, 0)), far, host)
	equal(t, "the flows", b.flows(), 1)
}

func TestAConnectionReopensOnItsPorts(t *testing.T) {
	b := simple(t, masquerade)
	b.in(tcp(b.connect(host, far).back(), "R", 1, 0))
	b.connect(host, far)
	equal(t, "the pool", b.address(), addressRow{Address: wan, Subscribers: 1, TCP: 1})
}
