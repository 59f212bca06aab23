package reassembly_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"weft/test/kit"
)

// twin notes which fragment has brought each block of 8 bytes.
type twin struct {
	blocks [6]*span
	held   uint64
	end    int // 0 until the last fragment
	doom   string
}

type span struct{ from, to int } // in blocks

// take returns whether the fragment completes the datagram, and counts those that are dropped.
func (d *twin) take(s span, more bool, dropped drops) bool {
	covered, why := d.blocks[s.from:s.to], d.doom
	isHeld := func(held *span) bool { return held != nil }
	again := covered[0] != nil && *covered[0] == s
	switch {
	case why != "":
	case !again && slices.ContainsFunc(covered, isHeld):
		why = overlapping
	case d.end > 0 && s.to > d.end, !more && slices.ContainsFunc(d.blocks[s.to:], isHeld):
		why = malformed
	case again:
		dropped[duplicate]++
		return false
	}
	if why != "" {
		dropped[why] += d.held + 1
		d.held, d.doom = 0, why
		return false
	}
	for i := range covered {
		covered[i] = &s
	}
	if d.held++; !more {
		d.end = s.to
	}
	return d.end > 0 && !slices.Contains(d.blocks[:d.end], nil)
}

func TestRandomFragmentsAgainstATwin(t *testing.T) {
	bothVersions(t, stateful, kit.Options{Workers: 2}, func(g gateway) {
		random, completed := rand.New(rand.NewPCG(1, 0)), 0
		for range 10 {
			twins, want := [200]twin{}, drops{}
			for range 2000 {
				id := random.IntN(len(twins))
				blocks := 3 + id%3
				d, s := g.udp(8*blocks, id), span{from: random.IntN(blocks)}
				s.to = min(s.from+1+random.IntN(6)/5, blocks)
				more := s.to < blocks
				if random.IntN(30) == 0 { // it disagrees about the length
					s.from = 1 + random.IntN(blocks)
					s.to = s.from + 1
					more = s.to <= blocks || random.IntN(2) == 0
				}
				g.ReceiveOn(random.IntN(2))
				sent := g.Send("lan", d.piece(8*s.from, 8*s.to, more))
				if !twins[id].take(s, more, want) {
					g.wantNothing(sent)
					continue
				}
				if twins[id].end == blocks {
					g.wantWhole(sent, "wan", d)
				} else if len(sent) == 0 {
					g.t.Fatalf("datagram %d did not leave", id)
				}
				twins[id], completed = twin{}, completed+1
			}
			for _, d := range twins {
				want[timedOut] += d.held
			}
			g.Wait(62 * time.Second)
			g.WantDrops(want)
		}
		if completed < 500 {
			g.t.Errorf("only %d datagrams were completed", completed)
		}
	})
}
