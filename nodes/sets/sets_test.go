package sets_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"weft/nodes/sets"
	"weft/test/kit"
	"weft/test/packets"
)

func members(r *kit.Router, arguments string) (all []string) {
	for _, row := range kit.Rows[struct{ Member string }](r, "show firewall set "+arguments) {
		all = append(all, row.Member)
	}
	return all
}

func running(r *kit.Router, name string) *sets.Set { return sets.Running(r.Running()).ByName[name] }

// churn adds and deletes a few members in each transaction, some of which fail, and checks after each.
func churn[Member comparable](t *testing.T, kind sets.Kind, random func(*rand.Rand) Member, check func(*sets.Set, map[Member]bool, *rand.Rand)) {
	t.Helper()
	r, dice := kit.New(t, fmt.Sprint("firewall set create s ", kind), kit.Options{}), rand.New(rand.NewPCG(1, 0))
	twin, known := map[Member]bool{}, []Member{random(dice)}
	for range 300 {
		next, script := maps.Clone(twin), ""
		for range 1 + dice.IntN(3) {
			m, verb := known[dice.IntN(len(known))], "del"
			if next[m] && dice.IntN(8) > 0 {
				delete(next, m)
			} else {
				if dice.IntN(3) == 0 {
					m = random(dice)
				}
				verb, next[m], known = "add", true, append(known, m)
			}
			script += fmt.Sprintln("firewall set", verb, "s", m)
		}
		if dice.IntN(5) > 0 {
			r.Run(script)
			twin = next
		} else if _, err := r.Try(script + "firewall set destroy none"); err == nil {
			t.Fatal("a bad script succeeded")
		}
		if got := running(r, "s").Len(); got != len(twin) || len(members(r, "s")) != got {
			t.Fatalf("the set has %d members and lists %d, want %d", got, len(members(r, "s")), len(twin))
		}
		check(running(r, "s"), twin, dice)
	}
}

// nearby returns one of a few thousand addresses, so that prefixes around them nest.
func nearby(dice *rand.Rand) netip.Addr {
	bytes := make([]byte, 4+12*dice.IntN(2))
	bytes[0] = 32
	for range 2 {
		bytes[dice.IntN(len(bytes))] = []byte{1, 128, 254}[dice.IntN(3)]
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

func TestAddressesAgainstATwin(t *testing.T) {
	churn(t, sets.Addresses, func(dice *rand.Rand) netip.Prefix {
		addr := nearby(dice)
		return netip.PrefixFrom(addr, max(dice.IntN(addr.BitLen()+1), dice.IntN(addr.BitLen()+1))).Masked()
	}, func(s *sets.Set, twin map[netip.Prefix]bool, dice *rand.Rand) {
		prefixes := slices.Collect(maps.Keys(twin))
		for range 200 {
			addr := nearby(dice)
			if want := slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) }); s.HasAddress(addr.AsSlice()) != want {
				t.Fatalf("%v is in the set: %t, want %t", addr, !want, want)
			}
		}
	})
}

type ports struct{ low, high int }

func (p ports) String() string { return fmt.Sprint(p.low, "-", p.high) }

func TestPortsAgainstATwin(t *testing.T) {
	const near = 500 // either end
	churn(t, sets.Ports, func(dice *rand.Rand) ports {
		low := max(dice.IntN(near)-20, 0) + dice.IntN(2)*(65536-near+20)
		return ports{low, min(low+dice.IntN(30), 65535)}
	}, func(s *sets.Set, twin map[ports]bool, _ *rand.Rand) {
		var want [65536]bool
		for p := range twin {
			for port := p.low; port <= p.high; port++ {
				want[port] = true
			}
		}
		for i := -2 * near; i < 2*near; i++ {
			if port := uint16(i); s.HasPort(port) != want[port] {
				t.Fatalf("port %d is in the set: %t", port, !want[port])
			}
		}
	})
}

func TestShow(t *testing.T) {
	const config = `firewall set create empty ports
firewall set create hosts addresses
firewall set add hosts 10.0.0.0/8
firewall set add hosts 10.0.0.5/32
firewall set add hosts 2001:db8::/32
firewall set create web ports
firewall set add web 80
firewall set add web 80-90
firewall set add web 443
`
	lines := strings.Split(config, "\n")
	slices.Reverse(lines)
	r := kit.New(t, strings.Join(lines, "\n"), kit.Options{})
	if got := r.Run("show config"); got != config {
		t.Errorf("the configuration is\n%s", got)
	}
	for arguments, want := range map[string]string{
		"empty": "", "web": "80 80-90 443", "hosts": "10.0.0.0/8 10.0.0.5/32 2001:db8::/32",
		"hosts 10.0.0.5": "10.0.0.5/32 10.0.0.0/8", "hosts 2001:db8::1": "2001:db8::/32", "hosts 11.0.0.1": "",
	} {
		if got := strings.Join(members(r, arguments), " "); got != want {
			t.Errorf("set %s shows %q, want %q", arguments, got, want)
		}
	}
	type row struct {
		Name, Kind string
		Members    int
	}
	if got := kit.Rows[row](r, "show firewall sets"); !slices.Equal(got, []row{{"empty", "ports", 0}, {"hosts", "addresses", 3}, {"web", "ports", 3}}) {
		t.Errorf("the sets are %v", got)
	}
}

func TestBadCommandsChangeNothing(t *testing.T) {
	r := kit.New(t, "firewall set add hosts 10.0.0.0/8\nfirewall set add web 80-90\nfirewall add permit dport set web name r", kit.Options{})
	before := r.Run("show config")
	var many strings.Builder
	for i := range sets.MaxSets {
		fmt.Fprintln(&many, "firewall set create", i, "ports")
	}
	for command, cause := range map[string]string{
		"firewall set add hosts 80":         "holds addresses, not ports",
		"firewall set add web ::1":          "holds ports, not addresses",
		"firewall set add hosts 10.0.0.1/8": "bits set",
		"firewall set add web 65536":        "65535",
		"firewall set create web addresses": "holds ports",
		"firewall set del hosts 10.0.0.5":   "no member 10.0.0.5",
		"firewall set del web 85":           "no member 85",
		"firewall set del none 85":          "no set none",
		"firewall set destroy none":         "no set none",
		"firewall set destroy web":          "rule r uses set web",
		"show firewall set none":            "no set none",
		"show firewall set none ::1":        "no set none",
		"show firewall set web ::1":         "holds ports",
		many.String():                       "at most 1024 sets",
	} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.50q gave %v, want an error with %q", command, err, cause)
		}
		if r.Run("show config") != before {
			t.Fatalf("%.50q changed the configuration", command)
		}
	}
}

func TestDestroyedSetLeavesNothing(t *testing.T) {
	r := kit.New(t, "firewall set add s 10.0.0.0/8", kit.Options{})
	r.Run("firewall set add s 11.0.0.0/8\nfirewall set destroy s\nfirewall set add s 12.0.0.0/8")
	if s := running(r, "s"); s.HasAddress([]byte{10, 0, 0, 0}) || s.HasAddress([]byte{11, 0, 0, 0}) || !s.HasAddress([]byte{12, 0, 0, 0}) {
		t.Errorf("the set is at odds with its members, %v", members(r, "s"))
	}
	if r.Run("firewall set destroy s\nfirewall set add s 80"); !running(r, "s").HasPort(80) {
		t.Error("it cannot come back as a set of ports")
	}
}

// So many members are compiled anew rather than one by one, and rules look them up a vector at a time.
func TestLargeBlocklist(t *testing.T) {
	r := kit.New(t, kit.Routing+"firewall set add bad 11.0.0.1\nfirewall add deny dst set bad stateless\nfirewall add deny src set bad stateless\n"+
		"firewall default forward permit", kit.Options{})
	var script strings.Builder
	var frames [][]byte
	for i := range 30_000 {
		for _, f := range kit.Families() {
			listed := netip.MustParseAddr(map[bool]string{
				false: fmt.Sprintf("11.%d.%d.2", i>>8, uint8(i)), true: fmt.Sprintf("2001:db8:7:%x::2", i),
			}[f.Six])
			if fmt.Fprintln(&script, "firewall set add bad", listed); i%100 == 99 {
				p := packets.Between(f.Host, listed.String())
				frames = append(frames, p.UDP(nil), packets.Between(listed.String(), f.Far).UDP(nil), packets.Between(f.Host, listed.Next().String()).UDP(nil))
			}
		}
	}
	r.Run(script.String())
	if sent := r.Send("lan", frames...); len(sent) != 600 {
		t.Errorf("%d packets passed, want 600", len(sent))
	}
	r.WantDrops(map[string]uint64{"denied": 1200})
}
