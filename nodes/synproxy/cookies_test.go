package synproxy_test

import (
	"net/netip"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

func TestNothingIsKeptUntilTheCookieReturns(t *testing.T) {
	everywhere(t, func(c *connection) {
		if answer := c.knock(usual); answer.window != 0 {
			c.t.Errorf("the window is %d before there is a server to take data", answer.window)
		}
		c.wantStates()
		if held := kit.Rows[struct{ Subscriber string }](c.Router, "show nat44 subscribers"); len(held) != 0 {
			c.t.Errorf("the NAT has given ports to %v", held)
		}
		c.prove(c.proof())
		c.wantStates("syn-sent")
		c.accept(usual)
		c.wantStates("established")
		c.WantDrops(nil)
	})
}

func TestForgedCookiesOpenNothingEvenWithPickup(t *testing.T) {
	for _, pickup := range []string{"off", "on"} {
		everywhere(t, func(c *connection) {
			c.Run("set conntrack tcp pickup " + pickup)
			c.knock(usual)
			for bit := range 32 {
				forged := c.proof()
				forged.Ack = c.cookie ^ 1<<bit + 1
				c.silence(c.fromClient(forged))
			}
			for _, flags := range []string{"SA", "RA", "R", "F", ""} {
				s := c.proof()
				s.Flags = flags
				c.silence(c.fromClient(s))
			}
			later := c.proof()
			later.Seq++
			c.silence(c.fromClient(later))
			for _, thief := range []netip.AddrPort{
				netip.AddrPortFrom(c.up.Src.Addr(), 5001), netip.AddrPortFrom(c.up.Src.Addr().Next(), 5000),
			} {
				c.silence(c.sort(c.Send(c.clientSide, packets.IP{Src: thief, Dst: c.up.Dst}.TCP(c.proof()))))
			}
			c.wantStates()
			c.prove(c.proof())
		})
	}
}

func TestCookieLastsFromHalfAMinuteToAWholeOne(t *testing.T) {
	for _, l := range layouts() {
		for phase := range 4 {
			c := l.start(t, 1)
			c.Wait(time.Duration(phase) * 9 * time.Second)
			c.knock(usual)
			c.Wait(32 * time.Second)
			c.prove(c.proof())
			c.Run("clear flows")
			c.Wait(32 * time.Second)
			c.silence(c.fromClient(c.proof()))
		}
	}
}

func TestCookieDoesNotOutliveItsRule(t *testing.T) {
	everywhere(t, func(c *connection) {
		c.knock(usual)
		c.Run("firewall add deny proto tcp before proxy")
		c.silence(c.fromClient(c.proof()))
		c.wantStates()
	})
}

func TestSYNWithNowhereToGoIsNotAnswered(t *testing.T) {
	for _, f := range kit.Families() {
		r := kit.New(t, kit.Routing+"firewall add permit proto tcp synproxy\nip route del "+f.Default, kit.Options{})
		for _, p := range kit.Decoded(t, r.Send("lan", f.Outbound().TCP(packets.Segment{Flags: "S"})), "lan") {
			if p.Src.String() == f.Far {
				t.Errorf("%s: the proxy spoke for a server that it cannot reach", f.Name)
			}
		}
	}
}
