package ip_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// twin is a routing table that looks at every route. Its routes lead to "drop", "wan", or a gateway on wan.
type twin struct {
	random    *rand.Rand
	routes    map[netip.Prefix]string
	addresses map[netip.Prefix]bool // of dmz
	touched   []netip.Prefix
}

const twinConfig = kit.Routing + `create interface pcap name dmz
set interface state dmz up
ip route del 0.0.0.0/0
ip route del ::/0
`

// prefix draws from few byte values, so that prefixes nest and meet at the trie's boundaries.
func (w *twin) prefix() netip.Prefix {
	raw := make([]byte, []int{4, 16}[w.random.IntN(2)])
	for i := range raw {
		raw[i] = []byte{0, 0, 0, 0, 1, 128, 255}[w.random.IntN(7)]
	}
	raw[0] = 64 + byte(w.random.IntN(2))
	addr, _ := netip.AddrFromSlice(raw)
	return netip.PrefixFrom(addr, w.random.IntN(addr.BitLen()+1))
}

func (w *twin) pick(from []netip.Prefix) netip.Prefix {
	slices.SortFunc(from, netip.Prefix.Compare)
	return from[w.random.IntN(len(from))]
}

// change makes one change, and returns its command.
func (w *twin) change() string {
	var command string
	p, n := w.prefix(), w.random.IntN(10)
	switch {
	case n == 0 && len(w.addresses) > 0:
		p = w.pick(slices.Collect(maps.Keys(w.addresses)))
		delete(w.addresses, p)
		command = "set interface ip address del dmz " + p.String()
	case n == 1 && p.Bits() >= 8 && p.Addr() != last(p) && w.outcome(p.Addr()) != "local":
		w.addresses[p] = true
		command = "set interface ip address dmz " + p.String()
	case n < 5 && len(w.routes) > 0:
		p = w.pick(slices.Collect(maps.Keys(w.routes)))
		fallthrough
	case w.routes[p.Masked()] != "":
		delete(w.routes, p.Masked())
		command = "ip route del " + p.Masked().String()
	default:
		w.routes[p.Masked()] = []string{"drop", "wan", fmt.Sprint("198.18.0.", 2+w.random.IntN(50))}[min(w.random.IntN(6), 2)]
		command = fmt.Sprint("ip route add ", p.Masked(), " via ", w.routes[p.Masked()])
	}
	w.touched = append(w.touched, p)
	return command + "\n"
}

func last(p netip.Prefix) netip.Addr {
	raw := p.Addr().AsSlice()
	for bit := p.Bits(); bit < 8*len(raw); bit++ {
		raw[bit/8] |= 0x80 >> (bit % 8)
	}
	addr, _ := netip.AddrFromSlice(raw)
	return addr
}

// madeUp is the MAC that a neighbour gets on the kit's devices, which shows where a packet was sent.
func madeUp(addr netip.Addr) string {
	raw := addr.AsSlice()
	return append(net.HardwareAddr{2, 0xfd}, raw[len(raw)-4:]...).String()
}

func (w *twin) outcome(dst netip.Addr) string {
	longest, outcome := -1, "no route"
	for p, via := range w.routes {
		if !p.Contains(dst) || p.Bits() < longest {
			continue
		}
		switch longest = p.Bits(); via {
		case "drop":
			outcome = "silence"
		case "wan":
			outcome = "wan " + madeUp(dst)
		default:
			outcome = "wan " + madeUp(netip.MustParseAddr(via))
		}
	}
	for p := range w.addresses {
		switch {
		case dst == p.Addr():
			return "local"
		case dst.Is4() && p.Bits() <= 30 && dst == last(p):
			longest, outcome = 33, "silence"
		case p.Contains(dst) && p.Bits() >= longest:
			longest, outcome = p.Bits(), "dmz "+madeUp(dst)
		}
	}
	return outcome
}

// compare probes both ends of some prefixes, and just outside them.
func (w *twin) compare(t *testing.T, r *kit.Router, around []netip.Prefix) {
	t.Helper()
	for group := range slices.Chunk(around, 16) {
		r.Wait(100 * time.Millisecond) // for the rate limit on errors
		got := map[netip.Addr]string{}
		var frames [][]byte
		for _, p := range group {
			for _, dst := range []netip.Addr{p.Addr(), p.Masked().Addr(), p.Masked().Addr().Prev(), last(p), last(p).Next()} {
				if !dst.IsValid() || dst.AsSlice()[0] < 32 || dst.AsSlice()[0] > 126 {
					continue // no route matters for martians and groups
				}
				src := v4.Host
				if dst.Is6() {
					src = v6.Host
				}
				got[dst], frames = "silence", append(frames, packets.Between(src, dst.String()).Echo(1))
			}
		}
		for _, f := range r.Send("lan", frames...) {
			switch p := kit.Only(t, []kit.Frame{f}, f.Interface); {
			case f.Interface != "lan":
				got[p.Dst] = f.Interface + " " + p.DstMAC
			case got[p.Src] != "":
				got[p.Src] = "local"
			case p.Src.Is4():
				got[netip.AddrFrom4([4]byte(p.Payload[8+16:]))] = "no route"
			default:
				got[netip.AddrFrom16([16]byte(p.Payload[8+24:]))] = "no route"
			}
		}
		for dst, outcome := range got {
			if want := w.outcome(dst); outcome != want {
				t.Fatalf("to %v: got %s, want %s, with\n%s", dst, outcome, want, r.Run("show config"))
			}
		}
	}
}

func newTwin(seed uint64) *twin {
	return &twin{random: rand.New(rand.NewPCG(seed, 0)), routes: map[netip.Prefix]string{}, addresses: map[netip.Prefix]bool{}}
}

func (w *twin) script(length int) string {
	var script strings.Builder
	for range length {
		script.WriteString(w.change())
	}
	return script.String()
}

func TestLongestPrefixThroughChanges(t *testing.T) {
	seeds := uint64(4)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			w, r := newTwin(seed), kit.New(t, twinConfig, kit.Options{})
			for range 50 {
				before := len(w.touched)
				r.Run(w.script(1 + w.random.IntN(12)))
				w.compare(t, r, w.touched[before:])
			}
			w.compare(t, r, w.touched)
			w.compare(t, kit.New(t, r.Run("show config"), kit.Options{}), w.touched)
		})
	}
}

// A transaction too large to list its changes makes the tables anew, and small ones go on from those.
func TestLongestPrefixAfterAFullRebuild(t *testing.T) {
	w, r := newTwin(9), kit.New(t, twinConfig, kit.Options{})
	r.Run(w.script(100))
	r.Run(strings.Repeat("ip route add 9.0.0.0/8 via drop\n", 50001) + w.script(100))
	w.compare(t, r, w.touched)
	r.Run(w.script(20))
	w.compare(t, r, w.touched)
}

// Changes leave dead nodes behind, which must not pile up for ever.
func TestChurnKeepsTheTableSmall(t *testing.T) {
	w, r := newTwin(10), kit.New(t, twinConfig, kit.Options{})
	for previous, round := 0, 0; ; round++ {
		r.Run(w.script(50))
		size := kit.Rows[struct{ Bytes int }](r, "show ip6 fib summary")[0].Bytes
		if size < previous {
			break
		}
		if previous = size; round == 200 {
			t.Fatalf("the table has grown to %d bytes, and was never made anew", size)
		}
	}
	w.compare(t, r, w.touched)
}
