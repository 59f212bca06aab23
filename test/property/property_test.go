package property

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 2, "how many seeds to try")
)

// ownTTL is that of the router's own packets, and of the hosts' before they are forwarded.
const ownTTL = 64

func shapes() []shape {
	if testing.Short() {
		return []shape{{1, 13}, {1, 256}, {3, 256}}
	}
	return []shape{{1, 4}, {1, 13}, {1, 32}, {1, 255}, {1, 256}, {2, 1}, {2, 9}, {2, 32}, {2, 256}, {3, 4}, {3, 77}, {3, 256}}
}

// each runs a test on the traffic of each configuration and seed.
func each(t *testing.T, test func(*testing.T, config, []packet)) {
	t.Helper()
	count, tried := 12_000, *seeds
	if testing.Short() {
		count, tried = 4000, 1
	}
	for _, c := range configs() {
		for seed := *firstSeed; seed < *firstSeed+tried; seed++ {
			t.Run(fmt.Sprint(c.name, "/seed=", seed), func(t *testing.T) { test(t, c, generate(t, c, seed, count)) })
		}
	}
}

func TestVerdictsAreThoseOfOnePacketAtATime(t *testing.T) {
	each(t, func(t *testing.T, c config, all []packet) {
		t.Helper()
		files := writeCaptures(t, all, true)
		want := files.replay(t, c.text, shape{1, 1})
		wantVariety(t, c, all, want)
		for _, s := range shapes() {
			t.Run(fmt.Sprintf("workers=%d,vector=%d", s.workers, s.vectorSize), func(t *testing.T) {
				got := files.replay(t, c.text, s)
				wantSameFrames(t, all, got, want, s)
				wantOrder(t, all, got)
				wantSameDrops(t, got.drops, want.drops)
			})
		}
	})
}

// Here the clock runs forwards, so even the order among flows is fixed.
func TestCapturesAndFlowsAreThoseOfOnePacketAtATime(t *testing.T) {
	each(t, func(t *testing.T, c config, all []packet) {
		t.Helper()
		files := writeCaptures(t, all, false)
		want := files.replay(t, c.text, shape{1, 1})
		for _, s := range []shape{{1, 256}, {2, 19}, {3, 256}} {
			got := files.replay(t, c.text, s)
			if !slices.EqualFunc(got.sent, want.sent, func(a, b sent) bool { return a.cause == b.cause && kit.SameFrame(s.masked(a), s.masked(b)) }) {
				t.Errorf("%+v gives another capture", s)
			}
			if !slices.Equal(got.state, want.state) {
				t.Errorf("with %+v, flows and counters have\n%s\nin place of\n%s", s, lacking(got.state, want.state), lacking(want.state, got.state))
			}
			if s.workers == 3 && !reflect.DeepEqual(files.replay(t, c.text, s).sent, got.sent) {
				t.Errorf("a second run with %+v gives other bytes", s)
			}
		}
	})
}

func wantSameDrops(t *testing.T, got, want map[string]uint64) {
	t.Helper()
	reasons := maps.Clone(got)
	maps.Copy(reasons, want)
	for reason := range reasons {
		if got[reason] != want[reason] {
			t.Errorf("%d packets were dropped as %q, want %d", got[reason], reason, want[reason])
		}
	}
}

func lacking(these, in []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(these), func(line string) bool { return slices.Contains(in, line) }), "\n")
}

// wantSameFrames compares what each packet has caused.
func wantSameFrames(t *testing.T, all []packet, got, want outcome, s shape) {
	t.Helper()
	byCause := func(o outcome) [][]kit.Frame {
		frames := make([][]kit.Frame, len(all))
		for _, frame := range o.sent {
			frames[frame.cause] = append(frames[frame.cause], s.masked(frame))
		}
		return frames
	}
	gotBy, wantBy := byCause(got), byCause(want)
	for i, p := range all {
		if !slices.EqualFunc(gotBy[i], wantBy[i], kit.SameFrame) {
			t.Fatalf("packet %d has caused\n%s\nand on its own\n%s\nIts conversation ends:\n%s", i, brief(gotBy[i]), brief(wantBy[i]), history(all[:i+1], p))
		}
	}
}

// masked clears the identifiers that may differ. Each worker has its own to give, and the
// router numbers its own packets as its nodes come to make them.
func (s shape) masked(frame sent) kit.Frame {
	switch p, _ := packets.Decode(frame.Bytes); {
	case p.Src.Is4() && (s.workers > 1 || p.TTL == ownTTL):
		frame.Bytes = packets.Patched(frame.Bytes, 4, 0, 0)
	case p.Src.Is6() && p.TTL == ownTTL && (p.More || p.Offset > 0):
		frame.Bytes = packets.Patched(frame.Bytes, 44, 0, 0, 0, 0)
	}
	return frame.Frame
}

func brief(frames []kit.Frame) string {
	var text []string
	for _, f := range frames {
		text = append(text, fmt.Sprintf("%d bytes by %s: %x", len(f.Bytes), f.Interface, f.Bytes[14:min(len(f.Bytes), 110)]))
	}
	return fmt.Sprint(text)
}

func history(all []packet, last packet) string {
	var lines []string
	for i, p := range all {
		if p.conversation == last.conversation {
			lines = append(lines, fmt.Sprintf("%d at %d s: %s %s", i, p.second, p.conversation, p.what))
		}
	}
	return strings.Join(lines[max(len(lines)-10, 0):], "\n")
}

// wantOrder leaves out the router's own answers, which are of no sender's flow.
func wantOrder(t *testing.T, all []packet, o outcome) {
	t.Helper()
	type flow struct {
		sender *host
		out    string
		proto  uint8
	}
	latest := map[flow]int{}
	for _, s := range o.sent {
		p, _ := packets.Decode(s.Bytes) // the headers are enough
		f := flow{all[s.cause].sender, s.Interface, uint8(p.Proto)}
		if f.sender == nil || p.TTL == ownTTL {
			continue
		} else if s.cause < latest[f] {
			t.Fatalf("packet %d has left %s after %d:\n%s", s.cause, s.Interface, latest[f], history(all[:latest[f]+1], all[s.cause]))
		}
		latest[f] = s.cause
	}
}

// wantVariety makes sure that there is something to compare.
func wantVariety(t *testing.T, c config, all []packet, o outcome) {
	t.Helper()
	passed, kinds := map[int]bool{}, map[string]int{}
	for _, s := range o.sent {
		if p, err := packets.Decode(s.Bytes); err == nil && p.TTL < ownTTL {
			passed[s.cause] = true
			kinds[fmt.Sprint(p.Proto, p.Src.Is6(), s.Interface)]++
		}
	}
	var dropped uint64
	for _, n := range o.drops {
		dropped += n
	}
	t.Logf("of %d packets %d passed, and %d were dropped for %d reasons", len(all), len(passed), dropped, len(o.drops))
	// TCP, UDP and ICMP, in both versions and both ways.
	if len(passed) < len(all)/4 || dropped < uint64(len(all)/100) || len(kinds) < 3*2*2 {
		t.Errorf("the traffic is one-sided: %v passed, and %v were dropped", kinds, o.drops)
	}
	for _, reason := range c.drops {
		if o.drops[reason] == 0 {
			t.Errorf("nothing was dropped as %q: %v", reason, o.drops)
		}
	}
	if o.drops["node panicked"] > 0 {
		t.Error("a node has panicked")
	}
}
