package ip_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

const withDMZ = kit.Routing + `create interface pcap name dmz
set interface state dmz up
set interface ip address dmz 192.0.2.1/24
set interface ip address dmz 2001:db8:3::1/64
`

func flow(f kit.Family, port int) packets.IP {
	end := func(addr string, port int) string {
		return netip.AddrPortFrom(netip.MustParseAddr(addr), uint16(port)).String()
	}
	return packets.Between(end(f.Host, port), end(f.Far, 80))
}

// sentTo names the neighbour of a frame by its interface and the last byte of its made-up MAC.
func sentTo(f kit.Frame) string { return fmt.Sprint(f.Interface, " ", f.Bytes[5]) }

// spreadOf returns the neighbour that each of some flows goes to.
func spreadOf(t *testing.T, r *kit.Router, f kit.Family) []string {
	t.Helper()
	const flows = 2000
	var frames [][]byte
	for port := range flows {
		frames = append(frames, flow(f, port+1).UDP(nil))
	}
	neighbors := make([]string, flows)
	for _, frame := range r.Send("lan", frames...) {
		p := kit.Only(t, []kit.Frame{frame}, frame.Interface)
		neighbors[int(p.Payload[0])<<8+int(p.Payload[1])-1] = sentTo(frame)
	}
	return neighbors
}

func wantShares(t *testing.T, neighbors []string, want map[string]float64) {
	t.Helper()
	got := map[string]float64{}
	for _, n := range neighbors {
		got[n] += 1 / float64(len(neighbors))
	}
	for n, share := range got {
		if len(got) != len(want) || math.Abs(share-want[n]) > 0.055 {
			t.Fatalf("the shares are %v, want %v", got, want)
		}
	}
}

func wantOnlyMoved(t *testing.T, before, after []string, failed string) {
	t.Helper()
	for i := range before {
		if after[i] == "" || (before[i] != after[i]) != (before[i] == failed) {
			t.Fatalf("when %s failed, flow %d went from %q to %q", failed, i, before[i], after[i])
		}
	}
}

func TestOnlyAFailedPathsFlowsMove(t *testing.T) {
	const paths = `ip route add FAR via 198.18.0.3 wan weight 2
ip route add FAR via 192.0.2.4
ip route add FAR via 172.16.0.1 resolve-via-host weight 2
ip route add 172.16.0.1 via 198.18.0.5
ip route add 172.16.0.1 via 2001:db8:2::6
ip route add FAR via 172.16.0.2 resolve-via-host
ip route add 172.16.0.2 via 198.18.0.7
`
	for _, f := range kit.Families() {
		fill := strings.NewReplacer("FAR", f.Far).Replace
		r := kit.New(t, withDMZ+fill(paths), kit.Options{})
		before := spreadOf(t, r, f)
		wantShares(t, before, map[string]float64{"wan 3": 1. / 3, "dmz 4": 1. / 6, "wan 5": 1. / 6, "wan 6": 1. / 6, "wan 7": 1. / 6})
		for _, c := range []struct{ failed, lose, regain string }{
			{"dmz 4", "set interface state dmz down", "set interface state dmz up"},
			{"wan 3", "ip route del FAR via 198.18.0.3", "ip route add FAR via 198.18.0.3 wan weight 2"},
			{"wan 5", "ip route del 172.16.0.1 via 198.18.0.5", "ip route add 172.16.0.1 via 198.18.0.5"},
			{"wan 7", "ip route del 172.16.0.2", "ip route add 172.16.0.2 via 198.18.0.7"},
		} {
			r.Run(fill(c.lose))
			wantOnlyMoved(t, before, spreadOf(t, r, f), c.failed)
			r.Run(fill(c.regain))
			wantOnlyMoved(t, before, spreadOf(t, r, f), "none")
		}
		wantOnlyMoved(t, before, spreadOf(t, kit.New(t, r.Run("show config"), kit.Options{VectorSize: 3}), f), "none")
		r.Run("delete interface dmz\n" + fill("ip route del FAR via 192.0.2.4"))
		wantOnlyMoved(t, before, spreadOf(t, r, f), "dmz 4")
	}
}

func eightPaths(f kit.Family) (config string) {
	for i := range 8 {
		config += fmt.Sprintf("ip route add %s via 198.18.0.%d wan\n", f.Far, 10+i)
	}
	return kit.Routing + config
}

func TestFragmentsAndErrorsKeepToTheirPath(t *testing.T) {
	for _, f := range kit.Families() {
		r, ways := kit.New(t, eightPaths(f), kit.Options{}), map[string]bool{}
		to := func(frame []byte) string { return sentTo(r.Send("lan", frame)[0]) }
		for port := 1; port < 50; port++ {
			whole := flow(f, port).UDP(packets.Pattern(64))
			ways[to(packets.AsFragment(whole, 0, true))], ways[to(packets.AsFragment(whole, 72, false))] = true, true
			problem := packets.Between(f.Gateway, f.Far).Unreachable(flow(f, port).Reversed().UDP(nil))
			if got, want := to(problem), to(whole); got != want {
				t.Errorf("an error went to %s, and its flow to %s", got, want)
			}
		}
		if len(ways) != 1 {
			t.Errorf("fragments between two hosts went to %v", ways)
		}
	}
}

// A short segment must not be hashed by what an earlier packet left in its buffer.
func TestTheChoiceDependsOnThePacketAlone(t *testing.T) {
	plain, sieved := kit.New(t, eightPaths(v4), kit.Options{VectorSize: 1}), kit.New(t, eightPaths(v4), kit.Options{})
	frames := mostlySound(rand.New(rand.NewPCG(1, 0)), v4)
	if !slices.EqualFunc(forwarded(plain.Send("lan", frames...)), forwarded(sieved.Send("lan", frames...)), kit.SameFrame) {
		t.Error("the size of the vector changed what was sent")
	}
}

func TestASilentGatewayLosesItsFlows(t *testing.T) {
	type row struct{ Gateway, State string }
	for _, f := range kit.Families() {
		other := netip.MustParseAddr(f.Gateway).Next().String()
		r := kit.New(t, kit.Routing+"ip route add "+f.Default+" via "+other, kit.Options{Wired: true})
		router := packets.HostAt(f.Wan, kit.WanMAC)
		first, second := packets.HostAt(f.Gateway, "02:00:00:00:00:04"), packets.HostAt(other, "02:00:00:00:00:05")
		live := func(seconds int, answering ...packets.Host) {
			for range seconds {
				r.Wait(time.Second)
				for _, h := range answering {
					r.Send("wan", h.Answer(router))
				}
			}
			r.Run("set interface state wan up") // a daemon builds by itself
		}
		live(6, first, second)
		before := spreadOf(t, r, f)
		wantShares(t, before, map[string]float64{"wan 4": 0.5, "wan 5": 0.5})
		live(40, first)
		wantOnlyMoved(t, before, spreadOf(t, r, f), "wan 5")
		if got, want := kit.Rows[row](r, "show ip fib "+f.Far), []row{{f.Gateway, "up"}, {other, "silent"}}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		live(4, first, second)
		wantOnlyMoved(t, before, spreadOf(t, r, f), "none")
	}
}

func TestRecursion(t *testing.T) {
	for _, c := range []struct{ routes, state, want string }{
		{"", "up", "wan 2"},
		{"172.16.0.0/16 via 172.17.0.1; 172.17.0.1 via 192.0.2.9", "up", "dmz 9"},
		{"172.16.0.0/16 via dmz", "up", "dmz 1"},
		{"172.16.0.0/16 table 1 via 192.0.2.8 dmz; 172.16.0.1 via lookup-in-table 1", "up", "dmz 8"},
		{"172.16.0.0/16 via drop", "unresolved", "route says drop"},
		{"172.16.0.1 via lookup-in-table 1", "unresolved", "no route"},
		{"172.16.0.0/16 via 203.0.113.9", "loop", "no route"},
		{"172.16.0.0/16 via 172.17.0.1; 172.17.0.0/16 via 172.16.0.2", "unresolved", "no route"},
		{"172.16.0.0/16 via 172.16.0.2; 172.16.0.0/16 via 192.0.2.7", "up", "dmz 7"},
	} {
		r := kit.New(t, withDMZ+"ip table add 1\nip route add 203.0.113.0/24 via 172.16.0.1", kit.Options{})
		for route := range strings.FieldsFuncSeq(c.routes, func(c rune) bool { return c == ';' }) {
			r.Run("ip route add " + route)
		}
		if got := outcomeOf(r, "lan", v4.Outbound().UDP(nil)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.routes, got, c.want)
		}
		if got := kit.Rows[struct{ State string }](r, "show ip fib 203.0.113.0/24")[0].State; got != c.state {
			t.Errorf("%s: the state is %s, want %s", c.routes, got, c.state)
		}
	}
}

// outcomeOf returns the reason for which a frame is dropped, or else where it goes.
func outcomeOf(r *kit.Router, in string, frame []byte) string {
	sent := r.Send(in, frame)
	for reason := range r.Drops() {
		return reason
	}
	return sentTo(sent[0])
}

func TestRoutesThatRefuse(t *testing.T) {
	for via, codes := range map[string][2]string{"reject": {"\x03\x01", "\x01\x06"}, "prohibit": {"\x03\x0d", "\x01\x01"}} {
		for i, f := range kit.Families() {
			r := kit.New(t, kit.Routing+"ip route add "+f.Far+" via "+via, kit.Options{})
			if p := kit.Only(t, r.Send("lan", f.Outbound().UDP(nil)), "lan"); string(p.Payload[:2]) != codes[i] {
				t.Errorf("%s, %s: the answer is % x", via, f.Name, p.Payload[:2])
			}
			r.WantDrops(map[string]uint64{"route says " + via: 1})
		}
	}
}
