package kernel

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
)

// rig is a namespace with two links, and a copy of its routes that is told only of changes.
type rig struct {
	t      *testing.T
	host   *lab.Host
	mirror *Mirror
	copied map[Key]string
}

const addresses = `address add 10.1.0.1/24 dev a
address add 10.2.0.1/24 dev b
address add 2001:db8:1::1/64 dev a nodad
address add 2001:db8:2::1/64 dev b nodad
`

func newRig(t *testing.T, backlog int) *rig {
	t.Helper()
	needs.Root(t)
	needs.Programs(t, "ip")
	host, err := lab.NewHost()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = host.Close() })
	r := &rig{t: t, host: host, copied: map[Key]string{}}
	r.ip("link add dev a type veth peer name a2\nlink add dev b type veth peer name b2\nlink set dev a up\nlink set dev a2 up\nlink set dev b up\nlink set dev b2 up\n" + addresses)
	r.mirror = r.start(backlog)
	t.Cleanup(r.mirror.Close)
	return r
}

func (r *rig) start(backlog int) (m *Mirror) {
	r.t.Helper()
	if err := r.host.Do(func() (err error) { m, err = Start(backlog, func() {}, slog.New(slog.DiscardHandler)); return err }); err != nil {
		r.t.Fatal(err)
	}
	return m
}

// ip runs commands, of which Linux may refuse some.
func (r *rig) ip(commands string) {
	path := filepath.Join(r.t.TempDir(), "batch")
	if err := os.WriteFile(path, []byte(commands), 0o600); err != nil {
		r.t.Fatal(err)
	}
	_, _ = r.host.Run(r.t.Context(), "ip", "-force", "-batch", path)
}

func describe(s *State, k Key) (text string) {
	for _, route := range s.Routes(k) {
		kind, paths := s.Resolve(route.Via)
		var each []string
		for _, p := range paths {
			if len(paths) == 1 { // alone, it is listed without its weight
				p.Weight = 1
			}
			each = append(each, fmt.Sprint(p))
		}
		text += fmt.Sprint(route.metric, kind, slices.Sorted(slices.Values(each)), ";")
	}
	return text
}

func copyRoutes(m *Mirror, to map[Key]string) (rest string) {
	m.Look(func(s *State, changes Changes) {
		if changes.All {
			clear(to)
			changes.Keys = slices.Collect(maps.Keys(s.routes))
		}
		for _, k := range changes.Keys {
			if to[k] = describe(s, k); to[k] == "" {
				delete(to, k)
			}
		}
		var each []string
		for _, a := range s.Addresses {
			each = append(each, fmt.Sprint(a))
		}
		rest = fmt.Sprint(s.Links, slices.Sorted(slices.Values(each)), s.Neighbors)
	})
	return rest
}

// wantFaithful waits for the copy to equal what a new mirror lists.
func (r *rig) wantFaithful(after string) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		twin, listed := r.start(Backlog), map[Key]string{}
		want, got := copyRoutes(twin, listed), copyRoutes(r.mirror, r.copied)
		if twin.Close(); got == want && maps.Equal(listed, r.copied) {
			return
		} else if time.Now().Before(deadline) {
			continue
		}
		for _, routes := range []map[Key]string{listed, r.copied} {
			for k := range routes {
				if listed[k] != r.copied[k] {
					r.t.Errorf("%v in table %d: got %s, want %s", k.Prefix(), k.Table, r.copied[k], listed[k])
				}
			}
		}
		r.t.Fatalf("got %s, want %s, after:\n%s", got, want, after)
	}
}

func randomChange(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	six := random.IntN(2) == 0
	gateway := func() string {
		side, host := 1+random.IntN(2), 2+random.IntN(2)
		device := " dev " + [...]string{1: "a", 2: "b"}[side]
		if six {
			return fmt.Sprintf("via 2001:db8:%d::%d%s", side, host, device)
		}
		return fmt.Sprintf("via 10.%d.0.%d%s", side, host, device)
	}
	prefix, first := pick("172.16.0.0/12", "172.17.0.0/16", "0.0.0.0/0"), 1
	if six {
		prefix, first = pick("2001:db8:a::/48", "2001:db8:b::/48", "::/0"), 11
	}
	route := "route " + pick("add", "append", "prepend", "replace", "del", "del") + " "
	place := prefix + pick(" metric 5 ", " metric 9 ") + pick("", "", "table 7 ")
	switch n := random.IntN(100); {
	case n < 35:
		return route + place + gateway()
	case n < 50:
		return route + place + "nexthop " + gateway() + " weight 3 nexthop " + gateway()
	case n < 56:
		return route + pick("blackhole ", "unreachable ", "prohibit ") + place
	case n < 60:
		return route + place + pick("dev a", "dev b", "via inet6 fe80::9 dev a", "src 10.1.0.1 dev b")
	case n < 64:
		return "route del " + prefix
	case n < 74:
		return route + place + fmt.Sprint("nhid ", first+random.IntN(4))
	case n < 84:
		return fmt.Sprint("nexthop replace id ", first+random.IntN(3), " ", gateway())
	case n < 88:
		return fmt.Sprintf("nexthop replace id %d group %d,%s/%d", first+3, first, pick("1", "2"), first+1+random.IntN(2))
	case n < 90:
		return fmt.Sprint("nexthop del id ", first+random.IntN(4))
	case n < 96:
		return "neighbor " + pick("replace", "del") + " 10.1.0.2 dev a lladdr 02:00:00:00:00:0" + pick("1", "2") + " nud " + pick("permanent", "stale")
	case n < 98:
		return "address del 10.1.0.1/24 dev a\n" + addresses
	}
	device := pick("a", "b", "a2")
	return "link set dev " + device + " down\nlink set dev " + device + " up\n" + addresses
}

func TestRandomChangesGiveWhatAListDoes(t *testing.T) {
	t.Parallel()
	r, random, rounds := newRig(t, Backlog), rand.New(rand.NewPCG(1, 2)), 150
	if testing.Short() {
		rounds = 20
	}
	history, most := "", 0
	for range rounds {
		commands := ""
		for range 8 {
			commands += randomChange(random) + "\n"
		}
		r.ip(commands)
		history = history[max(len(history)-2000, 0):] + commands
		r.wantFaithful(history)
		most = max(most, len(r.copied))
	}
	if most < 10 {
		t.Errorf("Linux had at most %d prefixes", most)
	}
}

func manyRoutes(verb string, count int) string {
	var commands strings.Builder
	for i := range count {
		fmt.Fprintf(&commands, "route %s 172.16.%d.%d via 10.1.0.2\n", verb, i>>8, i&255)
	}
	return commands.String()
}

func TestOverrunAndLinkDownAreMended(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4096)
	r.wantFaithful("the start")
	before := len(r.copied)
	var overrun *State
	r.mirror.Look(func(s *State, _ Changes) { // nobody reads meanwhile
		overrun = s
		r.ip(manyRoutes("add", 3000) + manyRoutes("del", 1000))
	})
	r.wantFaithful("an overrun")
	r.mirror.Look(func(s *State, _ Changes) {
		if len(r.copied) < before+2000 || s == overrun {
			t.Errorf("%d routes, listed anew: %v", len(r.copied), s != overrun)
		}
	})()
	r.ip("link set dev a down")
	if r.wantFaithful("a link went down"); len(r.copied) > before {
		t.Errorf("%d routes are left", len(r.copied))
	}
}

func TestChangesOfAFailedBuildAreShownAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, Backlog)
	r.wantFaithful("the start")
	r.ip(manyRoutes("add", 3))
	r.mirror.Look(func(*State, Changes) {})()
	r.wantFaithful("a look that was taken back")
}
