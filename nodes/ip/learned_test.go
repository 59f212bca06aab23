package ip_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/test/kit"
	"weft/vector"
)

// learner is a router that is told of routes from outside its configuration.
type learner struct {
	*kit.Router
	learned *ip.Learned
	wan     vector.Interface
}

func newLearner(t kit.T, config string) *learner {
	l := &learner{}
	teacher := control.Feature{Name: "teacher", Build: func(b *control.Build) error {
		control.Share(b, l.learned)
		return nil
	}}
	l.Router = kit.New(t, config, kit.Options{Early: []control.Feature{teacher}})
	wan, _ := iface.Find(l.Running().Config, "wan")
	l.wan = wan.ID
	return l
}

func (l *learner) learn(change func(*ip.Learning)) {
	e := l.learned.Edit()
	change(e)
	l.learned = e.Seal()
}

func (l *learner) build() { l.Run("set interface state wan up") }

func (l *learner) via(gateway string) ip.Path {
	return ip.Path{Hop: ip.Hop{Kind: ip.Gateway, Interface: l.wan, Gateway: netip.MustParseAddr(gateway)}}
}

func TestLearnedRoutesLieUnderTheConfigured(t *testing.T) {
	w, l := newTwin(3), newLearner(t, twinConfig)
	known := map[netip.Prefix]string{}
	compare := func(r *kit.Router, around []netip.Prefix) {
		both := *w
		both.routes = maps.Clone(known)
		maps.Copy(both.routes, w.routes)
		both.compare(t, r, around)
	}
	for round := range 40 {
		before := len(w.touched)
		for range 1 + round%4 { // a build may miss edits
			l.learn(func(e *ip.Learning) {
				p := w.prefix().Masked()
				if before > 0 && w.random.IntN(2) == 0 {
					p = w.touched[w.random.IntN(before)].Masked()
				}
				if w.touched = append(w.touched, p); known[p] != "" {
					delete(known, p)
					e.SetRoute(0, p)
				} else {
					known[p] = fmt.Sprint("198.18.0.", 100+round)
					e.SetRoute(0, p, l.via(known[p]))
				}
			})
		}
		if round%5 == 0 { // this fails after the tables have been made
			l.Alter("lan", func(i *iface.Info) { i.MaxMTU = 1500 })
			_, _ = l.Try("ip route add 64.0.0.0/7 via reject\nset interface mtu 9000 lan")
		}
		l.Run(w.script(2))
		compare(l.Router, w.touched[before:])
	}
	compare(l.Router, w.touched)
	var exported strings.Builder
	l.learned.Write(l.Running().Config, &exported)
	compare(kit.New(t, l.Run("show config")+exported.String(), kit.Options{}), w.touched)
}

func TestLearnedAddressesAreTheRouters(t *testing.T) {
	l := newLearner(t, kit.Routing+"ip route add 203.0.113.0/24 via 192.0.2.9")
	l.learn(func(e *ip.Learning) {
		e.SetAddresses(l.wan, []netip.Prefix{netip.MustParsePrefix("192.0.2.1/24")})
		e.SetRoute(0, netip.MustParsePrefix("9.0.0.0/8"), l.via("192.0.2.3"), l.via("192.0.2.2"))
		e.SetRoute(5, netip.MustParsePrefix("9.0.0.0/8"), l.via("192.0.2.3"))
	})
	l.build()
	if got := outcomeOf(l.Router, "lan", v4.Outbound().UDP(nil)); got != "wan 9" {
		t.Errorf("a gateway on the learned network is reached by %s", got)
	}
	if p := kit.Only(t, l.Send("wan", udp("192.0.2.5", "192.0.2.1")), "wan"); p.Src.String() != "192.0.2.1" {
		t.Errorf("the answer is from %v", p.Src)
	}
	type row struct{ Gateway, Origin string }
	if got, want := kit.Rows[row](l.Router, "show ip fib 9.0.0.0/8"), []row{{"192.0.2.2", "learned"}, {"192.0.2.3", "learned"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func BenchmarkLearning(b *testing.B) {
	l := newLearner(b, kit.Routing+"ip route add 172.16.0.1 via 198.18.0.3")
	set := func(count int, path ip.Path) {
		l.learn(func(e *ip.Learning) {
			for i := range uint32(count) {
				e.SetRoute(0, netip.PrefixFrom(vector.Addr4(32<<24+i*2654435761%(1<<23)<<8), 24), path)
			}
		})
		l.build()
	}
	recursive := ip.Path{Hop: ip.Hop{Kind: ip.Recursive, Gateway: netip.MustParseAddr("172.16.0.1")}}
	for _, c := range []struct {
		name string
		do   func(i int)
	}{
		{"1M from nothing", func(int) { l.learned = nil; set(1e6, recursive) }},
		{"3000 changes", func(i int) { set(3000, l.via(fmt.Sprint("198.18.0.", 2+i%2))) }},
		{"a gateway moves", func(i int) {
			l.Run(fmt.Sprint("ip route del 172.16.0.1\nip route add 172.16.0.1 via 198.18.0.", 2+i%2))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for i := range b.N {
				c.do(i)
			}
		})
	}
}
