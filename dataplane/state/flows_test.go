package state_test

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/layers"

	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
)

// connection plays both ends of one, which have agreed on a window scale of 7.
type connection struct {
	paths [2]packets.IP // as the client sends, and as the server does
	next  [2]uint32
}

const client, server = 0, 1

func side(of int) string { return [...]string{client: "lan", server: "wan"}[of] }

func (l *life) connect(out packets.IP) *connection {
	l.tb.Helper()
	scale := []layers.TCPOption{{OptionType: layers.TCPOptionKindWindowScale, OptionData: []byte{7}}}
	_, seen := l.pass("lan", out.TCP(packets.Segment{Flags: "S", Seq: 999, Window: 8192, Options: scale}))
	c := &connection{[2]packets.IP{out, seen.Reversed()}, [2]uint32{1000, 5000}}
	l.pass("wan", c.paths[server].TCP(packets.Segment{Flags: "SA", Seq: 4999, Ack: 1000, Window: 8192, Options: scale}))
	c.say(l, client, 0)
	c.say(l, server, 0)
	return c
}

func (c *connection) frame(from int, flags string, seq, ack uint32, data int) []byte {
	return c.paths[from].TCP(packets.Segment{Flags: flags, Seq: seq, Ack: ack, Window: 8192, Data: data})
}

func (c *connection) say(l *life, from, data int) {
	l.tb.Helper()
	l.pass(side(from), c.frame(from, "A", c.next[from], c.next[1-from], data))
	c.next[from] += uint32(data)
}

func (c *connection) wantChecked(l *life) {
	l.tb.Helper()
	for from := range c.paths {
		l.block(side(from), c.frame(from, "A", c.next[from]+1<<28, c.next[1-from], 10))
		l.block(side(from), c.frame(from, "A", c.next[from], c.next[1-from]+1<<28, 0))
	}
}

const everything = blocks + `nat44 add static mapping tcp local 10.0.0.80 80 external 192.0.2.2 8080
firewall add permit from wan to lan proto tcp dport 80 synproxy
`

// variety starts a flow of each kind, and returns a check that they all still work.
func (l *life) variety() func(*life) {
	l.tb.Helper()
	six := packets.Between("[2001:db8:1::5]:4000", "[2001:db8:9::9]:443")
	connections := []*connection{l.connect(host(0, 4000)), l.connect(six)}
	var replies [][]byte
	for _, out := range []packets.IP{six, host(1, 53), host(1, 54), host(2, 53)} {
		replies = append(replies, l.open(out).UDP(nil))
	}
	for _, f := range kit.Families() {
		p, _ := l.pass("lan", f.Outbound().Echo(9))
		back := packets.Between(f.Far, p.Src.String())
		replies = append(replies, back.ICMP(0, 129<<8, p.Payload[4:]))
	}

	in := packets.Between("203.0.113.7:5000", "192.0.2.2:8080")
	challenge := kit.Only(l.tb, l.Send("wan", in.TCP(packets.Segment{Flags: "S", Seq: 99, Window: 8192})), "wan")
	cookie := binary.BigEndian.Uint32(challenge.Payload[4:])
	_, seen := l.pass("wan", in.TCP(packets.Segment{Flags: "A", Seq: 100, Ack: cookie + 1, Window: 8192}))
	l.Send("lan", seen.Reversed().TCP(packets.Segment{Flags: "SA", Seq: 6999, Ack: 100, Window: 8192}))
	l.pass("wan", in.TCP(packets.Segment{Flags: "A", Seq: 100, Ack: cookie + 1, Window: 8192}))

	return func(l *life) {
		l.tb.Helper()
		for _, reply := range replies {
			l.pass("wan", reply)
		}
		for _, c := range connections {
			c.say(l, server, 100)
			c.say(l, client, 100)
			c.wantChecked(l)
		}
		p, _ := l.pass("lan", seen.Reversed().TCP(packets.Segment{Flags: "A", Seq: 7000, Ack: 100, Window: 8192}))
		if seq := binary.BigEndian.Uint32(p.Payload[4:]); seq != cookie+1 {
			l.tb.Errorf("the proxied server's number has become %d, want %d", seq, cookie+1)
		}
	}
}

func TestEveryKindOfFlowSurvivesAStop(t *testing.T) {
	l := begin(t, everything, 1)
	check := l.variety()
	for _, workers := range []int{3, 2} {
		want := l.flows()
		for i := range want {
			want[i].Expires -= 7
		}
		l = l.stop().start(7*time.Second, everything, workers)
		if got := l.flows(); len(got) != 9 || !slices.Equal(got, want) {
			t.Fatalf("got\n%+v\nwant\n%+v", got, want)
		}
		check(l)
	}
}

func TestEveryKindOfFlowSurvivesAKill(t *testing.T) {
	l := begin(t, everything, 3)
	l.save() // so that they are all changes
	check := l.variety()
	l.save()
	check(l.kill().start(time.Second, everything, 2))
}

func TestDowntimeCountsAsIdleTime(t *testing.T) {
	for name, end := range endings() {
		t.Run(name, func(t *testing.T) {
			l := begin(t, firewall, 1)
			l.open(host(0, 53)) // for 30 seconds
			l.connect(host(1, 4000))
			left := end(l)
			left.with(left.read()).start(30*time.Second, firewall, 1).wantFlows(2)
			left.with(left.read()).start(31*time.Second, firewall, 1).wantFlows(1)
			if got := left.start(-time.Hour, firewall, 1).flows()[0].Expires; got != 30 {
				t.Errorf("after the clock has gone back, a flow has %d seconds", got)
			}
		})
	}
}

func TestAKillKeepsWhatTrafficKeptAliveAndNotWhatEnded(t *testing.T) {
	l := begin(t, firewall, 2)
	busy, idle, cleared := l.open(host(0, 53)), l.open(host(1, 53)), l.connect(host(2, 4000))
	l.save()
	size := len(l.kill().read())
	for range 10 {
		l.Wait(20 * time.Second)
		l.open(host(0, 53))
		l.save()
	}
	if grown := len(l.kill().read()) - size; grown > 300 {
		t.Errorf("the packets of a known flow have added %d bytes", grown)
	}
	l.Run("clear flows proto tcp")
	l.save()

	l = l.kill().start(5*time.Second, firewall, 2)
	l.pass("wan", busy.UDP(nil))
	l.block("wan", idle.UDP(nil))
	l.block("wan", cleared.frame(server, "A", cleared.next[server], cleared.next[client], 0))
}

// The ends have moved on by any amount, have any amount in flight, and begin anywhere in it.
func TestGoodSegmentsPassAfterAKill(t *testing.T) {
	const connections, mss = 100, 1000
	l, random := begin(t, nat, 1), rand.New(rand.NewPCG(1, 2))
	var all []*connection
	for n := range connections {
		all = append(all, l.connect(host(n, 4000)))
	}
	l = endings()["kill"](l).start(time.Second, nat, 1)
	for _, c := range all {
		var acked [2]uint32
		for from := range acked {
			acked[from] = random.Uint32()
			c.next[from] = acked[from] + mss*random.Uint32N(500)
		}
		if random.IntN(2) == 0 {
			forger := random.IntN(2)
			l.Send(side(forger), c.frame(forger, "A", random.Uint32(), random.Uint32(), 0))
		}
		for range 12 {
			from := random.IntN(2)
			to := 1 - from
			acked[to] += random.Uint32N(c.next[to]-acked[to]+1) * random.Uint32N(2)
			seq := c.next[from]
			if random.IntN(2) == 0 { // it is sent again
				seq = acked[from]
			}
			l.pass(side(from), c.frame(from, "A", seq, acked[to], mss))
			if seq+mss-c.next[from] <= mss {
				c.next[from] = seq + mss
			}
		}
		for range 2 {
			c.say(l, client, 0)
			c.say(l, server, 0)
		}
		c.wantChecked(l)
	}
	for _, f := range l.flows() {
		if f.State != "established" || f.Expires < 4*24*3600 {
			t.Errorf("a connection is in doubt: %+v", f)
		}
	}
}

func TestABlindResetEndsNothingAfterAKill(t *testing.T) {
	l := begin(t, firewall, 1)
	c := l.connect(host(0, 4000))
	l = endings()["kill"](l).start(time.Second, firewall, 1)
	l.Send("wan", c.frame(server, "R", 123456789, 0, 0))
	if state := l.flows()[0].State; state != "established" {
		t.Errorf("a wild reset has left it %s", state)
	}
	l.pass("wan", c.frame(server, "R", c.next[server], 0, 0))
	if state := l.flows()[0].State; state != "closed" {
		t.Errorf("an exact reset has left it %s", state)
	}
}

func TestWindowsAreExactOnlyOnce(t *testing.T) {
	l := begin(t, firewall, 1)
	c := l.connect(host(0, 4000))
	l = l.stop().start(time.Second, firewall, 1)
	c.wantChecked(l)
	c.next[client] += 1 << 29 // while nothing could be saved
	c.say(l.kill().start(time.Second, firewall, 1), client, 10)
}

func TestTheNewConfigurationDecides(t *testing.T) {
	const forward = "nat44 add static mapping udp local 10.0.0.2 53 external 192.0.2.1 5353\n"
	for name, c := range map[string]struct {
		before, after string
		passes        bool
	}{
		"interfaces have other numbers": {nat, "create interface pcap name first\n" + nat, true},
		"the pool has grown":            {nat, nat + "nat44 add address 192.0.2.0/28\n", true},
		"blocks are off":                {blocks, nat, true},
		"the same static mapping":       {nat + forward, nat + forward, true},
		"a rule denies it":              {nat, nat + "firewall add deny dport 443 before out\n", false},
		"its rule has gone":             {firewall, firewall + "firewall del out\nfirewall add permit dport 80\n", false},
		"an interface has gone":         {firewall, strings.ReplaceAll(firewall, " lan", " inner") + "create interface pcap name other\n", false},
		"its address has gone":          {nat, firewall + realms + "nat44 add address 192.0.2.9\n", false},
		"its address is one host's":     {nat, nat + "nat44 add static mapping local 10.0.0.77 external 192.0.2.1\n", false},
		"its static mapping has gone":   {nat + forward, nat, false},
		"the NAT has gone":              {nat, firewall, false},
		"there is a NAT":                {firewall, nat, false},
		"blocks are on":                 {nat, blocks, false},
		"blocks have another size":      {blocks, nat + "set nat44 port-block size 32\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			l := begin(t, c.before, 1)
			back := l.open(host(0, 53))
			l = l.stop().start(time.Second, c.after, 2)
			if !c.passes {
				l.block("wan", back.UDP(nil))
				l.wantFlows(len(slices.DeleteFunc(l.flows(), func(f flow) bool { return f.NAT != "" })))
			} else if _, seen := l.pass("wan", back.UDP(nil)); seen.Dst != host(0, 53).Src {
				t.Errorf("the reply has become %v", seen)
			} else if other := l.open(packets.Between("10.0.0.2:53", "203.0.113.1:1")); other.Dst != back.Dst {
				t.Errorf("another flow of the mapping has %v, want %v", other.Dst, back.Dst)
			}
		})
	}
}

func TestLimitsHoldForWhatIsRestored(t *testing.T) {
	l := begin(t, nat, 1)
	l.flood(0, 1000)
	left := l.stop()
	for limit, want := range map[string]int{"set conntrack limit 300": 300, "set nat44 session limit 70": 70, "set nat44 quota flows 2": 500, "set nat44 quota ports 1": 500} {
		left.with(left.read()).start(0, nat+limit, 1).wantFlows(want)
	}
}

func TestHistoryOfAMonitorSurvives(t *testing.T) {
	const monitor = kit.Routing + "set conntrack limit 100\nset conntrack history on\nset interface mode lan monitor\n"
	l := begin(t, monitor, 1)
	answer := kit.Families()[0].Outbound().EchoReply(1)
	l.Send("lan", answer, host(0, 1).TCP(packets.Segment{Flags: "S", Seq: 1}))
	l.Wait(time.Second)
	l.Send("lan", host(0, 1).TCP(packets.Segment{Flags: "S", Seq: 77}))
	want := l.flows()
	l = l.stop().start(time.Hour, monitor, 2)
	if got := l.flows(); len(got) != 3 || !slices.Equal(got, want) {
		t.Fatalf("got\n%+v\nwant\n%+v", got, want)
	}
	l.Send("lan", answer)
	l.wantFlows(3)
}

const carrier = firewall + realms + "set conntrack limit 2000000\nnat44 add address 192.0.2.0/26\nset nat44 port-block size 512\n"

func TestAMillionFlowsAreRestored(t *testing.T) {
	flows := 1_000_000
	if testing.Short() {
		flows = 10_000
	}
	l := begin(t, carrier, 1)
	l.flood(0, flows)
	want := l.Run("show nat44 addresses")
	l = l.stop().start(time.Second, carrier, 2)
	l.wantFlows(flows)
	if got := l.Run("show nat44 addresses"); got != want {
		t.Errorf("the pool has become\n%s\nfrom\n%s", got, want)
	}
}

// BenchmarkRestart times the saving and the restoring of a million translated flows, half of them TCP.
func BenchmarkRestart(b *testing.B) {
	const flows = 1_000_000
	l := begin(b, carrier, 1)
	l.flood(0, flows)
	var saving, restoring time.Duration
	var size int
	for b.Loop() {
		began := time.Now()
		left := l.stop()
		saving += time.Since(began)
		size, l = len(left.read()), configure(b, left.path, carrier, 2, left.at)
		began = time.Now()
		l.restore()
		restoring += time.Since(began)
		l.wantFlows(flows)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(saving.Seconds()/float64(b.N), "s/save")
	b.ReportMetric(restoring.Seconds()/float64(b.N), "s/restore")
	b.ReportMetric(float64(size)/flows, "file-B/flow")
}

func BenchmarkExpiry(b *testing.B) {
	const flows = 1_000_000
	l := begin(b, carrier, 1)
	for b.Loop() {
		b.StopTimer()
		l.flood(0, flows)
		b.StartTimer()
		for track.Flows(l.Engine) > 0 {
			l.Engine.Settle(l.clock() + int64(time.Hour))
		}
		b.StopTimer()
		l.Wait(time.Hour + time.Minute)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*flows), "ns/flow")
}
