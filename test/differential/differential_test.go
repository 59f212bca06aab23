package differential

import (
	"flag"
	"fmt"
	"testing"
)

var seed = flag.Uint64("seed", 1, "chooses the conversations")

// tally counts packets on which the trackers agree.
type tally struct{ passed, dropped int }

func (t *tally) add(s *step) {
	if s.weft.passed {
		t.passed++
	} else {
		t.dropped++
	}
}

func TestVerdictsAgreeWithLinux(t *testing.T) {
	conversations, least := 1600, 55_000 // with pickup off, and again with it on
	if testing.Short() {
		conversations, least = conversations/4, least/4
	}
	for half, pickup := range []bool{false, true} {
		t.Run(fmt.Sprint("pickup=", pickup), func(t *testing.T) {
			trackers, failures := newPair(t, pickup), 0
			var total tally
			byKind, met := map[kind]tally{}, map[string]int{}
			for number := range conversations {
				c := invent(*seed, half*conversations+number+1)
				agreed, difference, err := compare(trackers.run(c))
				if err != nil {
					t.Errorf("%s: %v", c.name, err)
					if failures++; failures == 3 {
						t.FailNow()
					}
				}
				if difference != nil {
					met[difference.name]++
				}
				for _, s := range agreed {
					count := byKind[s.kind]
					count.add(s)
					total.add(s)
					byKind[s.kind] = count
				}
			}
			t.Logf("agreed on %+v: %+v", total, byKind)
			t.Logf("conversations that ended at a deliberate difference: %v", met)
			if n := total.passed + total.dropped; n < least {
				t.Errorf("the trackers agreed on %d packets, want %d", n, least)
			}
			for _, k := range []kind{tcp, datagram, query, icmpError} {
				if n := byKind[k]; min(n.passed, n.dropped) <= (n.passed+n.dropped)/20 {
					t.Errorf("%s: %+v, want more than 5%% of each", k, n)
				}
			}
		})
	}
}
