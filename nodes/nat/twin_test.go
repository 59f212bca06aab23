package nat_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// twin is the allocator of one address and protocol, done slowly with maps. Which port is picked is
// the router's choice: the twin says whether there must be one, and whether that one was allowed.
type twin struct {
	t                     *testing.T
	blockSize             int // 0 without blocks
	portQuota, flowQuota  int
	flows                 map[twinFlow]time.Time // when each ends
	ports                 map[netip.AddrPort]int // by inside endpoint
	blocks                map[int]*twinBlock     // by number
	given, refused, freed int
}

type twinFlow struct{ from, to netip.AddrPort }

type twinBlock struct {
	owner netip.Addr
	until time.Time // it is the owner's at least so long
}

// A flow lasts to the end of the second in which its 300 run out.
const twinLifetime, twinRest = 301 * time.Second, 120 * time.Second

func (w *twin) expire(now time.Time) {
	live := map[netip.AddrPort]bool{}
	for f, end := range w.flows {
		if now.Before(end) {
			live[f.from] = true
		} else {
			delete(w.flows, f)
		}
	}
	for inside := range w.ports {
		if !live[inside] {
			delete(w.ports, inside)
		}
	}
}

// follow learns which blocks have been returned. None may go early, or stay a second rest.
func (w *twin) follow(now time.Time, rows []subscriberRow) {
	held := map[int]string{}
	for _, row := range rows {
		for _, text := range row.Blocks {
			var first int
			_, _ = fmt.Sscanf(text, "%d-", &first) // a wrong number fails below
			held[(first-1024)/w.blockSize] = row.Subscriber
		}
	}
	for n, k := range w.blocks {
		switch {
		case held[n] == "" && !now.Before(k.until):
			delete(w.blocks, n)
			w.freed++
		case held[n] != k.owner.String() || now.After(k.until.Add(twinRest)):
			w.t.Fatalf("at %v block %d is of %q, want %+v", now, n, held[n], k)
		}
	}
	equal(w.t, "blocks", len(held), len(w.blocks))
}

// usage counts what a subscriber has.
func (w *twin) usage(host netip.Addr) (flows, ports, blocks int) {
	for f := range w.flows {
		if f.from.Addr() == host {
			flows++
		}
	}
	for inside := range w.ports {
		if inside.Addr() == host {
			ports++
		}
	}
	for _, k := range w.blocks {
		if k.owner == host {
			blocks++
		}
	}
	return flows, ports, blocks
}

// refusal returns why a packet must be dropped, if it must.
func (w *twin) refusal(f twinFlow) string {
	flows, ports, blocks := w.usage(f.from.Addr())
	switch {
	case !w.flows[f].IsZero():
	case flows >= w.flowQuota:
		return overQuota
	case w.ports[f.from] != 0:
	case ports >= w.portQuota:
		return overQuota
	case w.blockSize > 0 && ports == blocks*w.blockSize && len(w.blocks) == 64512/w.blockSize:
		return noBlock
	}
	return ""
}

func (w *twin) pass(now time.Time, f twinFlow, port int) {
	_, ports, blocks := w.usage(f.from.Addr())
	for inside, taken := range w.ports {
		if port < 1024 || (inside == f.from) != (taken == port) {
			w.t.Fatalf("%v got port %d, while %v has %d", f.from, port, inside, taken)
		}
	}
	w.ports[f.from], w.flows[f] = port, now.Add(twinLifetime)
	if w.blockSize == 0 {
		return
	}
	n := (port - 1024) / w.blockSize
	if k := w.blocks[n]; k == nil && ports == blocks*w.blockSize {
		w.given++
	} else if k == nil || k.owner != f.from.Addr() {
		w.t.Fatalf("%v, with %d ports in %d blocks, got port %d in block %+v", f.from, ports, blocks, port, k)
	}
	w.blocks[n] = &twinBlock{f.from.Addr(), now.Add(twinLifetime + twinRest)}
}

func TestTheAllocatorAgreesWithItsTwin(t *testing.T) {
	for seed := range 6 * *rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &twin{
				t: t, blockSize: []int{0, 17, 20_000}[seed%3], portQuota: 40, flowQuota: 60,
				flows: map[twinFlow]time.Time{}, ports: map[netip.AddrPort]int{}, blocks: map[int]*twinBlock{},
			}
			config := fmt.Sprintf("%sset nat44 quota ports %d\nset nat44 quota flows %d\n", masquerade, w.portQuota, w.flowQuota)
			if w.blockSize > 0 {
				config += fmt.Sprint("set nat44 port-block size ", w.blockSize)
			}
			b, random := carrier(t, config, t.TempDir(), 1+seed%2), rand.New(rand.NewPCG(uint64(seed), 4))
			type sighting struct {
				at      time.Time
				inside  netip.Addr
				outside netip.AddrPort
			}
			var history []sighting
			for range 80 {
				n := random.IntN(5)
				for range random.IntN(60) {
					p := packets.Between(subscriber(n, 1+random.IntN(70)), fmt.Sprint("203.0.113.9:", 1+random.IntN(3)))
					f, got := twinFlow{p.Src, p.Dst}, ""
					want, sent := w.refusal(f), b.Send("lan", p.UDP(nil))
					for got = range b.Drops() {
						w.refused++
					}
					if got != want {
						t.Fatalf("%v was refused for %q, want %q", f, got, want)
					} else if got == "" {
						outside := see(kit.Only(t, sent, "wan")).from()
						w.pass(b.Now(), f, int(outside.Port()))
						history = append(history, sighting{b.Now(), p.Src.Addr(), outside})
					}
				}
				b.Wait(time.Duration(random.IntN(1+random.IntN(250))) * time.Second)
				w.expire(b.Now())
				equal(t, "ports", b.address().UDP, len(w.ports))
				w.follow(b.Now(), kit.Rows[subscriberRow](b.Router, "show nat44 subscribers"))
			}
			if w.refused == 0 || w.blockSize > 0 && w.freed == 0 {
				t.Errorf("%d packets were refused and %d blocks returned, which shows little", w.refused, w.freed)
			}
			if w.blockSize == 0 {
				return
			}
			equal(t, "records", len(b.logged()), w.given)
			for range 100 {
				s := history[random.IntN(len(history))]
				equal(t, "the owner in the log", b.owner(s.outside, s.at).Subscriber, s.inside.String())
			}
		})
	}
}
