package police_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/nodes/police"
	"weft/test/kit"
	"weft/test/packets"
)

type rig struct {
	*kit.Router
	kit.Family
	t       *testing.T
	workers int
}

// everyWay runs a test in both IP versions, on one worker and on two.
func everyWay(t *testing.T, config string, test func(rig)) {
	t.Helper()
	for _, f := range kit.Families() {
		for workers := 1; workers <= 2; workers++ {
			t.Run(fmt.Sprint(f.Name, "/", workers), func(t *testing.T) {
				test(rig{kit.New(t, kit.Routing+config, kit.Options{Workers: workers}), f, t, workers})
			})
		}
	}
}

// offer sends frames on each worker in turn, in each millisecond of a second, and returns how many left.
func (r rig) offer(in string, frames ...[]byte) (sent int) {
	for ms := range 1001 {
		r.ReceiveOn(ms % r.workers)
		sent += len(r.Send(in, frames...))
		r.Wait(time.Millisecond)
	}
	return sent
}

func (r rig) want(what string, got, want int) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: %d, want %d", what, got, want)
	}
}

func (r rig) burst(in string, frame []byte) int {
	return len(r.Send(in, slices.Repeat([][]byte{frame}, 50)...))
}

// kilobyte returns a frame of 1,000 bytes.
func kilobyte(p packets.IP) []byte { return p.Sized(1000 - 14) }

func between(src, dst string, dport uint16) packets.IP {
	p := packets.Between(src, dst)
	p.Src, p.Dst = netip.AddrPortFrom(p.Src.Addr(), 4000), netip.AddrPortFrom(p.Dst.Addr(), dport)
	return p
}

type row struct {
	Name, Burst, Interfaces string
	Passed, Dropped         int
	PassedBytes             int `json:"passed_bytes"`
}

func TestAnInterfacePassesExactlyItsBurstAndItsRate(t *testing.T) {
	for _, use := range []string{"input name p lan", "output name p wan"} {
		for _, rate := range []string{"8mbit burst 20kb", "1kpps burst 20"} {
			everyWay(t, "policer add name p rate "+rate+"\npolicer "+use, func(r rig) {
				frame := kilobyte(r.Outbound())
				r.want("passed", r.offer("lan", frame, frame, frame), 1020)
				r.WantDrops(map[string]uint64{police.Reason: 3003 - 1020})
				if got := kit.Rows[row](r.Router, "show policer")[0]; got.Passed != 1020 || got.Dropped != 3003-1020 || got.PassedBytes != 1020_000 {
					r.t.Errorf("it shows %+v", got)
				}
				r.want("the other way", r.burst("wan", kilobyte(r.Outbound().Reversed())), 50)
				r.want("at the rate", r.offer("lan", frame), 1001)
				r.Run("clear policer counters")
				r.want("cleared", kit.Rows[row](r.Router, "show policer name p")[0].Passed, 0)
			})
		}
	}
}

func TestABucketOutlastsOtherChanges(t *testing.T) {
	everyWay(t, "policer add name p rate 10pps\npolicer input name p lan", func(r rig) {
		frame := kilobyte(r.Outbound())
		r.want("the least default burst", r.burst("lan", frame), 10)
		r.Run("policer add name other rate 1gbit\npolicer output name p wan\npolicer output unapply name p wan")
		r.want("after a change", r.burst("lan", frame), 0)
		r.Run("policer set name p rate 120pps")
		r.want("at a new rate", r.burst("lan", frame), 30)
		r.want("counted", kit.Rows[row](r.Router, "show policer name p")[0].Passed, 40)
		r.Run("policer input unapply name p lan")
		r.want("unapplied", r.burst("lan", frame), 50)
		if graph := r.Run("show graph"); strings.Contains(graph, "policer") {
			r.t.Errorf("an unused policer is in the graph:\n%s", graph)
		}
	})
}

func TestNeighborsAreFoundThroughAnEmptyBucket(t *testing.T) {
	everyWay(t, "policer add name p rate 1pps\npolicer input name p lan\npolicer output name p lan", func(r rig) {
		r.burst("lan", kilobyte(r.Outbound()))
		r.burst("wan", kilobyte(r.Outbound().Reversed()))
		ask := packets.HostAt(r.Host, "02:00:00:00:00:05").Ask(netip.MustParseAddr(r.Lan))
		r.want("answers", len(r.Send("lan", ask)), 1)
		if n := len(r.Send("lan", slices.Repeat([][]byte{ask}, 500)...)); n > 100 {
			r.t.Errorf("%d of a flood of requests were answered", n)
		}
	})
}

const plan = `policer add name plan rate 1kpps burst 20 per subscriber ip6-prefix 120
policer input name plan lan
policer output name plan lan
`

func TestEachSubscriberHasABucketInEachDirection(t *testing.T) {
	everyWay(t, plan+"firewall add permit from lan", func(r rig) {
		var up, down [][]byte
		for _, host := range map[bool][]string{false: {"10.0.0.5", "10.0.0.6"}, true: {"2001:db8:1::105", "2001:db8:1::205"}}[r.Six] {
			for i := range 4 { // to several hosts, so that both workers have some
				p := between(host, r.Far+fmt.Sprint(i), 53)
				up, down = append(up, p.UDP(nil)), append(down, p.Reversed().UDP(nil))
			}
		}
		r.want("sent", r.offer("lan", up...), 2*1020)
		r.want("received", r.offer("wan", down...), 2*1020)
		type subscriber struct {
			Subscriber, Direction string
			Dropped               int
		}
		first := map[bool]string{false: "10.0.0.5/32", true: "2001:db8:1::100/120"}[r.Six]
		got := kit.Rows[subscriber](r.Router, "show policer subscribers plan "+first)
		if want := []subscriber{{first, "from", 4004 - 1020}, {first, "to", 4004 - 1020}}; !slices.Equal(got, want) {
			r.t.Errorf("subscribers are %v, want %v", got, want)
		}
		if r.Six {
			r.want("one address", r.burst("lan", between("2001:db8:1::301", r.Far, 53).UDP(nil)), 20)
			r.want("another in its prefix", r.burst("lan", between("2001:db8:1::3ff", r.Far, 53).UDP(nil)), 0)
		}
	})
}

func TestSubscribersBehindANATAreKnownByInsideAddress(t *testing.T) {
	const nat = "set interface nat44 in lan out wan\nnat44 add interface address wan\n"
	for workers := 1; workers <= 2; workers++ {
		r := rig{Router: kit.New(t, kit.Routing+nat+plan, kit.Options{Workers: workers}), t: t}
		for _, host := range []string{"10.0.0.5", "10.0.0.6"} {
			frame := between(host, "203.0.113.9", 53).UDP(nil)
			out := kit.Only(t, r.Send("lan", frame), "wan")
			r.want("sent", r.burst("lan", frame), 19)
			reply := packets.Between("203.0.113.9:53", fmt.Sprint(out.Src, ":", int(out.Payload[0])<<8|int(out.Payload[1])))
			r.want("received", r.burst("wan", reply.UDP(nil)), 20)
		}
	}
}

func TestARulePolicesAllPacketsOfItsFlows(t *testing.T) {
	const rules = `policer add name p rate 1kpps burst 20
firewall add permit from lan proto udp dport 53 police p name slow
firewall add permit from lan name rest
`
	everyWay(t, rules, func(r rig) {
		var frames [][]byte
		for i := range 6 {
			frames = append(frames, between(r.Host, r.Far+fmt.Sprint(i), 53).UDP(nil))
		}
		r.want("passed", r.offer("lan", frames...), 1020)
		r.Wait(time.Second)
		slow, fast := between(r.Host, r.Far+"0", 53), between(r.Host, r.Far, 80)
		r.want("replies", r.burst("wan", slow.Reversed().UDP(nil)), 20)
		r.want("another rule's", r.burst("lan", fast.UDP(nil)), 50)
		r.Run("firewall del slow\nfirewall add permit from lan proto udp dport 80 police p before rest")
		r.want("a flow that has lost its policer", r.burst("wan", slow.Reversed().UDP(nil)), 50)
		r.want("one that has gained it", r.burst("lan", fast.UDP(nil)), 20)
		r.want("its replies, which find the bucket that the others emptied", r.burst("wan", fast.Reversed().UDP(nil)), 0)
	})
}

func TestARuleWithAPlanPolicesEachHostThatOpensFlows(t *testing.T) {
	everyWay(t, "policer add name p rate 1kpps burst 20 per subscriber ip6-prefix 128\nfirewall add permit from lan police p", func(r rig) {
		for _, host := range []string{r.Host, r.Host + "1"} {
			p := between(host, r.Far, 53)
			r.want("sent", r.burst("lan", p.UDP(nil)), 20)
			r.want("errors", r.burst("wan", p.Reversed().Unreachable(p.UDP(nil))), 20)
			r.want("replies, after those errors", r.burst("wan", p.Reversed().UDP(nil)), 0)
		}
	})
}

func TestStatelessAndLocalRules(t *testing.T) {
	const rules = "policer add name p rate 1kpps burst 20\nfirewall add permit proto udp dport 53 stateless police p\nfirewall add permit stateless\n"
	for _, more := range []string{"", "firewall add permit to local police p"} {
		everyWay(t, rules+more, func(r rig) {
			r.want("matching", r.burst("lan", between(r.Host, r.Far, 53).UDP(nil)), 20)
			r.want("others", r.burst("lan", between(r.Host, r.Far, 54).UDP(nil)), 50)
			if more != "" {
				r.Wait(time.Second)
				r.want("pings", r.burst("lan", r.ToRouter().Echo(1)), 20)
			}
		})
	}
}

func TestCommands(t *testing.T) {
	const config = `policer add name a rate 1.5gbit burst 2mb
policer add name b rate 10kpps per subscriber ip4-prefix 24 ip6-prefix 56
policer input name a lan
policer input name b lan
policer output name a wan
firewall default forward deny
firewall add permit police b name r
`
	r := kit.New(t, kit.Routing+config, kit.Options{})
	saved := r.Run("show config")
	for line := range strings.Lines(config) {
		if !strings.Contains(saved, line) {
			t.Errorf("the configuration lacks %q", line)
		}
	}
	if again := kit.New(t, saved, kit.Options{}).Run("show config"); again != saved {
		t.Errorf("it loads again as\n%s", again)
	}
	for script, want := range map[string]string{
		"policer add name a rate 1mbit":                              "already a policer",
		"policer add name c rate 100":                                "its unit",
		"policer add name c rate 1mbit ip4-prefix 24":                "per subscriber",
		"policer add name c rate 1mbit per subscriber ip4-prefix 33": "1 to 32",
		"policer add name c rate 1mbit\npolicer input name c lan":    "already has policer a",
		"policer set name c rate 1mbit":                              "no policer c",
		"policer del name a":                                         "in use",
		"policer input unapply name b lan\npolicer del name b":       "rule r uses",
		"policer output unapply name a lan":                          "not applied",
		"firewall add deny police a":                                 "only with permit",
		"firewall add permit police c":                               "no policer c",
		"show policer subscribers a":                                 "not per subscriber",
	} {
		if _, err := r.Try(script); err == nil || !strings.Contains(err.Error(), want) || r.Run("show config") != saved {
			t.Errorf("%q gives %v, want %q and no change", script, err, want)
		}
	}
	r.Run("firewall del r\ndelete interface lan\ndelete interface wan\npolicer del name a\npolicer del name b")
	if left := r.Run("show config"); strings.Contains(left, "policer") {
		t.Errorf("there is left\n%s", left)
	}
}

func TestMarkings(t *testing.T) {
	for _, f := range kit.Families() {
		frame := packets.Marked(f.Outbound().UDP(nil), 46)
		tagged := packets.Tagged(packets.Tagged(frame, layers.EthernetTypeDot1Q), layers.EthernetTypeQinQ)
		if police.MarkingOf(frame) != 46 || police.MarkingOf(tagged) != 46 {
			t.Errorf("%s: EF reads as %d, and behind tags as %d", f.Name, police.MarkingOf(frame), police.MarkingOf(tagged))
		}
		for length := range 24 {
			if m := police.MarkingOf(tagged[:length]); m != 0 {
				t.Errorf("%s: the first %d bytes have marking %d", f.Name, length, m)
			}
		}
	}
}
