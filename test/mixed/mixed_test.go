package mixed

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/test/kit"
)

var seeds = flag.Int("seeds", 12, "how many configurations each test draws")

func eachSeed(t *testing.T, test func(*testing.T, *rand.Rand)) {
	t.Helper()
	for seed := range *seeds {
		if testing.Short() && seed == 4 {
			break
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 0))) })
	}
}

func start(t *testing.T, random *rand.Rand, o kit.Options) generator {
	t.Helper()
	g := generator{random, kit.New(t, base, o)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("under\n" + g.router.Run("show config"))
		}
	})
	return g
}

// wander tries changes, and brings up the interfaces that they make.
func (g generator) wander(t *testing.T, steps int) {
	t.Helper()
	ourFault := regexp.MustCompile(`panic|node "`)
	for range steps {
		before, change := g.router.Run("show config"), g.change()
		_, err := g.router.Try(change)
		if all := iface.All(g.router.Running().Config); err == nil && strings.HasPrefix(change, "create") {
			g.router.Run("set interface state " + all[len(all)-1].Name + " up")
		} else if err != nil && (ourFault.MatchString(err.Error()) || g.router.Run("show config") != before) {
			t.Fatalf("%s was not refused cleanly: %v", change, err)
		}
	}
}

func apply(t *testing.T, r *kit.Router, config string) {
	t.Helper()
	if err := r.Apply(control.Script{Name: "saved", Text: strings.NewReader(config)}, "apply", 0); err != nil {
		t.Fatalf("%v in\n%s", err, config)
	} else if got := r.Run("show config"); got != config {
		t.Fatalf("applying\n%s\ngives\n%s", config, got)
	}
}

// However a configuration was reached, it does the same as when it is loaded.
func TestHistoryLeavesNoTrace(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		t.Helper()
		g := start(t, random, kit.Options{})
		g.wander(t, 70)
		config, revision := g.router.Run("show config"), g.router.Latest().Number
		if apply(t, g.router, config); g.router.Latest().Number != revision {
			t.Error("applying the running configuration made a revision")
		}
		switch g.wander(t, 20*g.IntN(2)); g.IntN(2) {
		case 0:
			apply(t, g.router, config)
		default:
			g.router.Run(fmt.Sprint("config rollback ", revision))
		}
		loaded := kit.New(t, config, kit.Options{})
		for _, command := range []string{"show config", "show interface", "show ip fib", "show ip6 fib", "show tunnels", "show bridge-domain"} {
			if got, want := g.router.Run(command), loaded.Run(command); got != want {
				t.Fatalf("%s gives\n%s\nand after a fresh start\n%s", command, got, want)
			}
		}
		sameWay := func(a, b kit.Frame) bool { return a.Interface == b.Interface && len(a.Bytes) == len(b.Bytes) }
		for _, f := range g.traffic(300) {
			got, want := append(g.router.Feed(f), g.router.Wait(50*time.Millisecond)...), append(loaded.Feed(f), loaded.Wait(50*time.Millisecond)...)
			if drops, wanted := g.router.Drops(), loaded.Drops(); !maps.Equal(drops, wanted) || !slices.EqualFunc(got, want, sameWay) {
				t.Fatalf("%.80x gives %.80x and %v, and after a fresh start %.80x and %v", f, got, drops, want, wanted)
			}
		}
	})
}

// The kit fails a test in which a node panics, or a packet or buffer is lost.
func TestDamagedFramesAmidChanges(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		t.Helper()
		g := start(t, random, kit.Options{Workers: 2, Wired: random.IntN(3) == 0})
		g.router.Alter(oneOf(g, "lan", "wan", "east"), func(i *iface.Info) { i.PartialChecksums = true })
		for range 10 {
			g.wander(t, 10)
			g.router.ReceiveOn(g.IntN(2))
			sent := g.router.Feed(g.traffic(200)...)
			g.router.Feed(sent[:min(len(sent), 200)]...) // as a loop of cables would
			g.router.Wait(time.Duration(g.IntN(3)) * time.Millisecond)
			for _, f := range sent {
				i, _ := iface.Find(g.router.Running().Config, f.Interface)
				if link := *iface.Running(g.router.Running()).ByID.At(i.ID); !link.Usable() || len(f.Bytes) < 14 {
					t.Fatalf("%s sent % x", f.Interface, f.Bytes)
				}
			}
		}
	})
}
