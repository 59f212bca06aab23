package sets_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/sets"
	"weft/nodes/track"
	"weft/test/kit"
	"weft/test/packets"
)

const blocking = kit.Routing + `firewall set add friends 203.0.113.128/30
firewall set timed bad except friends
firewall default forward permit
firewall add deny src set bad name block
firewall add permit from wan
`

// passes reports whether a new flow from a source gets through.
func passes(r *kit.Router, src string) bool {
	from, to := netip.MustParseAddr(src), "10.0.0.5:53"
	if from.Is6() {
		to = "[2001:db8:1::5]:53"
	}
	return len(r.Send("wan", packets.Between(netip.AddrPortFrom(from, 1+uint16(r.Engine.Totals().Received%65535)).String(), to).UDP(nil))) == 1
}

func wantPassing(t *testing.T, r *kit.Router, want map[string]bool) {
	t.Helper()
	for src, wanted := range want {
		if passes(r, src) != wanted {
			t.Errorf("%s passes: %v", src, !wanted)
		}
	}
}

type timedCounts struct{ Members, Added, Spared, Evicted int }

func TestTimedMembersAgreeWithAList(t *testing.T) {
	for workers := 1; workers <= 2; workers++ {
		r, dice := kit.New(t, blocking, kit.Options{Workers: workers}), rand.New(rand.NewPCG(uint64(workers), 0))
		random := func() netip.Addr {
			if dice.IntN(2) == 0 {
				return netip.AddrFrom4([4]byte{192, 0, 2, byte(dice.IntN(64))})
			}
			return netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 0, 9, 7: byte(dice.IntN(8)), 15: byte(dice.IntN(8))})
		}
		twin, blocked := map[netip.Prefix]time.Time{}, 0
		for range 2000 {
			addr := random()
			p := netip.PrefixFrom(addr, addr.BitLen()-[]int{0, 0, 1, 2, 2 + 63*(addr.BitLen()/128)}[dice.IntN(5)]).Masked()
			switch span := time.Duration(1+dice.IntN(9)) * time.Second; dice.IntN(8) {
			case 0:
				r.Wait(span / 4)
			case 1:
				_, _ = r.Try(fmt.Sprint("clear firewall set bad ", p)) // there may be none
				for q := range twin {
					if q.Overlaps(p) {
						delete(twin, q)
					}
				}
			default:
				if r.Run(fmt.Sprint("firewall set hold bad ", p, " for ", span)); twin[p].Before(r.Now().Add(span)) {
					twin[p] = r.Now().Add(span)
				}
			}
			probe, want := random(), true
			var listed []string
			for q, until := range twin {
				if until.After(r.Now()) {
					listed, want = append(listed, q.String()), want && !q.Contains(probe)
				}
			}
			if got := members(r, "bad"); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(listed))) {
				t.Fatalf("the members are %v, want %v", got, listed)
			} else if passes(r, probe.String()) != want {
				t.Fatalf("%v passes: %v, with %v", probe, !want, listed)
			} else if !want {
				blocked++
			}
		}
		if blocked < 200 || blocked > 1800 {
			t.Errorf("%d probes were blocked, which tests little", blocked)
		}
	}
}

func TestTimedMembersSpareWhatTheRouterNeeds(t *testing.T) {
	var learned *ip.Learned
	teacher := control.Feature{Name: "teacher", Build: func(b *control.Build) error {
		control.Share(b, learned)
		return nil
	}}
	r := kit.New(t, blocking+"ip route add 192.0.2.0/24 via 203.0.113.7\nnat44 add address 203.0.113.20\n", kit.Options{Early: []control.Feature{teacher}})
	r.Run("firewall set hold bad 203.0.113.0/24 for 1h\nfirewall set hold bad 198.18.0.9 for 1h")
	wantPassing(t, r, map[string]bool{"203.0.113.7": true, "203.0.113.129": true, "203.0.113.8": false, "198.18.0.9": false})

	wan, _ := iface.Find(r.Running().Config, "wan")
	e := learned.Edit()
	e.SetAddresses(wan.ID, []netip.Prefix{netip.MustParsePrefix("198.19.0.1/24")})
	e.SetRoute(0, netip.MustParsePrefix("100.64.0.0/10"), ip.Path{Hop: ip.Hop{Kind: ip.Gateway, Interface: wan.ID, Gateway: netip.MustParseAddr("198.18.0.9")}})
	learned = e.Seal()
	r.Run("firewall set add friends 203.0.113.8")
	wantPassing(t, r, map[string]bool{"203.0.113.8": true, "198.18.0.9": true, "203.0.113.9": false})

	refused := strings.Fields("10.0.0.1 2001:db8:1::1 198.18.0.2 2001:db8:2::2 198.19.0.1 198.18.0.9 203.0.113.20 203.0.113.130 0.0.0.0 :: fe80::9 224.0.0.5 0.0.0.0/0 2000::/3")
	for _, member := range refused {
		if _, err := r.Try("firewall set hold bad " + member + " for 1m"); err == nil {
			t.Errorf("%s was taken", member)
		}
	}
	if got := kit.Rows[timedCounts](r, "show firewall timed")[0]; got != (timedCounts{2, 2, len(refused), 0}) {
		t.Errorf("the counts are %+v", got)
	}
}

func TestTimedMembersAreStateAndNotConfiguration(t *testing.T) {
	r := kit.New(t, blocking, kit.Options{Workers: 2})
	config, revision := r.Run("show config"), r.Latest().Number
	r.Run("firewall set hold bad 192.0.2.9 for 10m")
	if r.Run("show config") != config || r.Latest().Number != revision {
		t.Error("a timed member has changed the configuration")
	}
	if err := r.Apply(control.Script{Text: strings.NewReader(config + "firewall set add bad 192.0.2.1\nfirewall set timed another\n")}, "apply", 0); err != nil {
		t.Fatal(err)
	}
	wantPassing(t, r, map[string]bool{"192.0.2.9": false, "192.0.2.1": false})
	r.Run("config rollback")
	wantPassing(t, r, map[string]bool{"192.0.2.9": false, "192.0.2.1": true})
	if got := r.Run("explain from wan udp 192.0.2.9:7 10.0.0.5:53"); !strings.Contains(got, "rule block") {
		t.Errorf("explain says %s", got)
	}
	r.Run("firewall set timed another")
	r.Run("firewall del block\nfirewall set destroy bad")
	r.Run("firewall set timed bad")
	if got := members(r, "bad"); got != nil {
		t.Errorf("a new set of the old name has %v", got)
	}
}

func TestTimedMembersPassToASuccessor(t *testing.T) {
	old := kit.New(t, blocking, kit.Options{Workers: 2})
	next := kit.New(t, "firewall set timed another\n"+blocking, kit.Options{Workers: 3})
	exporter, err := state.NewExporter(old.System, func() int64 { return old.Now().UnixNano() }, false)
	if err != nil {
		t.Fatal(err)
	}
	defer exporter.Close()
	var stream bytes.Buffer
	importer, reader := state.NewImporter(next.System), state.NewReader(&stream, next.Language().Features())
	for _, commands := range []string{
		"firewall set hold bad 192.0.2.1 for 10m\nfirewall set hold bad 192.0.2.2 for 10m\nfirewall set hold bad 192.0.2.3 for 30s",
		"clear firewall set bad 192.0.2.2\nfirewall set hold bad 2001:db8:9::/64 for 20m",
	} {
		old.Run(commands)
		if _, err := exporter.Round(&stream); err != nil {
			t.Fatal(err)
		}
		round, err := reader.Next()
		if err != nil {
			t.Fatal(err)
		}
		next.Wait(time.Minute)
		importer.Apply(round, state.Moment{Now: next.Now().UnixNano()})
	}
	wantPassing(t, next, map[string]bool{"192.0.2.1": false, "192.0.2.2": true, "192.0.2.3": true, "2001:db8:9::1": false})
	next.Wait(8*time.Minute + time.Second)
	wantPassing(t, next, map[string]bool{"192.0.2.1": true, "2001:db8:9::1": false})
}

func TestManyTimedMembersCutFlowsButSeldomHaveThemJudged(t *testing.T) {
	r := kit.New(t, blocking, kit.Options{})
	generation := func() (g uint32) {
		r.Engine.Visit(0, func(w *dataplane.Worker) {
			tracker, _ := dataplane.Kept[*track.Tracker](w, "flow tracker")
			g = tracker.Generation
		})
		return g
	}
	flow := packets.Between("192.0.2.9:7", "10.0.0.5:53").UDP(nil)
	kit.Only(t, r.Send("wan", flow), "lan")
	before, set, running := generation(), sets.TimedSet(r.Running(), "bad"), r.Running()
	const total = sets.MaxTimed + 1000
	for i := range total {
		addr := netip.AddrFrom4([4]byte{100, byte(64 + i>>16), byte(i >> 8), byte(i)})
		if i == total-1 {
			addr = netip.MustParseAddr("192.0.2.9")
		}
		if err := set.Add(netip.PrefixFrom(addr, 32), r.Now().Add(time.Hour).UnixNano()+int64(i)); err != nil {
			t.Fatal(err)
		} else if i%1000 == 0 {
			r.Wait(time.Millisecond)
		}
	}
	r.Wait(time.Second)
	r.WantDropped("wan", flow, "denied")
	if got := generation() - before; got > 2 || r.Running() != running {
		t.Errorf("flows were judged %d times, or the graph was built again", got)
	}
	if got := kit.Rows[timedCounts](r, "show firewall timed")[0]; got != (timedCounts{sets.MaxTimed, total, 0, 1000}) {
		t.Errorf("the counts are %+v", got)
	}
	wantPassing(t, r, map[string]bool{"100.64.3.231": true, "100.64.3.232": false})
	r.Run("clear firewall set bad")
	kit.Only(t, r.Send("wan", flow), "lan")
}

func TestTimedSetsRefuseMistakes(t *testing.T) {
	r := kit.New(t, blocking+"firewall set add web 80\n", kit.Options{})
	for line, want := range map[string]string{
		"firewall set timed web":                     "holds ports",
		"firewall set timed bad except web":          "holds ports",
		"firewall set timed bad except bad":          "itself",
		"firewall set destroy friends":               "excepts",
		"firewall set hold friends 192.0.2.1 for 1m": "not timed",
		"firewall set hold none 192.0.2.1 for 1m":    "no set",
		"firewall set hold bad 192.0.2.1 for 10ms":   "from a second",
		"clear firewall set bad 192.0.2.1":           "no timed member",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}

func TestTimedMembersCostAWorkerNoAllocation(t *testing.T) {
	var members *sets.Members
	var running *control.Running
	spy := control.Feature{Name: "spy", Build: func(b *control.Build) error {
		b.Graph.Add(dataplane.Spec{Name: "spy", Edges: []dataplane.Target{dataplane.Consume()}, New: func(s *dataplane.Setup) (_ dataplane.Node, err error) {
			running = b.Running
			members, err = sets.Attach(s, running)
			return dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}}, err
		}})
		return nil
	}}
	now := kit.New(t, blocking, kit.Options{Features: []control.Feature{spy}}).Now().UnixNano()
	for i := range 50_000 {
		_ = sets.TimedSet(running, "bad").Add(netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64, byte(i >> 8), byte(i)}), 32), now+1+int64(i))
	}
	set, address, hits := members.With(running, "bad"), []byte{100, 64, 0, 200}, 0
	allocations := testing.AllocsPerRun(100, func() {
		members.Advance(now)
		if now += 10; set.HasAddress(address) {
			hits++
		}
	})
	if allocations > 0 || hits != 21 {
		t.Errorf("a round takes %v allocations, and %d found the member", allocations, hits)
	}
}
