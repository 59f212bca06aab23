package nat_test

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/packets"
)

// tenants have the same addresses.
func tenants() []string { return []string{"lan", "red", "blue"} }

func tenantConfig(route string) string {
	return kit.Tenant("red", 1) + kit.Tenant("blue", 32767) + "set interface nat44 in red\nset interface nat44 in blue\n" +
		"ip route add 0.0.0.0/0 table 1 via " + route + "\nip route add 0.0.0.0/0 table 32767 via " + route + "\n"
}

// eachLayout tries the ways in which tenants can reach an uplink. The last moves it after the NAT is set up.
func eachLayout(t *testing.T, config string, test func(b *box)) {
	t.Helper()
	for name, layout := range map[string]string{
		"by a gateway": tenantConfig("198.18.0.2 wan") + config,
		"by a lookup":  tenantConfig("lookup-in-table 0") + config,
		"in its own table": tenantConfig("198.18.0.2 wan") + config +
			"ip table add 9\nset interface ip table wan 9\nip route add 0.0.0.0/0 table 9 via 198.18.0.2 wan\n",
	} {
		for _, workers := range []int{1, 3} {
			t.Run(fmt.Sprint(name, "/", workers), func(t *testing.T) {
				test(start(t, layout, kit.Options{Workers: workers, StateDir: t.TempDir()}))
			})
		}
	}
}

func (b *box) pass(in, out string, frame []byte) seen {
	b.t.Helper()
	return b.passAll(in, out, frame)[0]
}

func TestTenantsWithTheSameAddressesGetTheirOwnReplies(t *testing.T) {
	for _, p := range protocols() {
		t.Run(p.name, func(t *testing.T) {
			eachLayout(t, fourInPool, func(b *box) {
				sent := map[netip.AddrPort]seen{}
				for _, tenant := range tenants() {
					s := b.pass(tenant, "wan", p.first(packets.Between(host, far)))
					answer := b.pass("wan", tenant, p.answer(s.back()))
					equal(b.t, "the reply's destination", answer.to().String(), host)
					report := b.pass("wan", tenant, errorAbout(s.frame, "203.0.113.1", 11, 0))
					equal(b.t, "the quote for the inside", b.quoted(report).from().String(), host)
					report = b.pass(tenant, "wan", errorAbout(answer.frame, "10.0.0.77", 3, 4))
					equal(b.t, "the quote for the outside", b.quoted(report).to(), s.from())
					sent[s.from()] = s
				}
				equal(b.t, "outside endpoints", len(sent), 3)
				equal(b.t, "flows", b.flows(), 3)
				b.Wait(6 * time.Minute)
				equal(b.t, "subscribers in the end", len(kit.Rows[struct{}](b.Router, "show nat44 subscribers")), 0)
			})
		})
	}
}

func TestTenantsShareVectors(t *testing.T) {
	eachLayout(t, masquerade, func(b *box) {
		var frames, replies []kit.Frame
		for n := range 240 {
			frames = append(frames, kit.Frame{Interface: tenants()[n%3], Bytes: packets.Between(subscriber(n/3, 4000), far).UDP([]byte{byte(n % 3)})})
		}
		for range 2 {
			replies = nil
			for _, p := range kit.Decoded(b.t, b.Feed(frames...), "wan") {
				replies = append(replies, kit.Frame{Interface: "wan", Bytes: see(p).back().UDP(p.Payload[8:])})
			}
			back := b.Feed(replies...)
			equal(b.t, "replies", len(back), 240)
			for _, f := range back {
				equal(b.t, "the tenant", f.Interface, tenants()[kit.Only(b.t, []kit.Frame{f}, f.Interface).Payload[8]])
			}
		}
	})
}

func TestHairpinsBetweenTenants(t *testing.T) {
	for _, pool := range []string{masquerade, fourInPool} {
		eachLayout(t, pool+"firewall add permit to wan\nfirewall add permit from wan\n", func(b *box) {
			for _, from := range tenants() {
				for _, to := range tenants() {
					own, target := b.pass(from, "wan", udp(host, far)).from(), b.pass(to, "wan", udp(neighbor, far)).from()
					arrived := b.pass(from, to, udp(host, target.String()))
					b.wantEnds(arrived, own.String(), neighbor)
					b.wantEnds(b.pass(to, from, arrived.back().UDP(nil)), target.String(), host)
					b.wantEnds(b.quoted(b.pass(to, from, errorAbout(arrived.frame, "10.0.0.6", 3, 3))), host, target.String())
				}
			}
		})
	}
}

func TestStaticMappingsNameTheirTable(t *testing.T) {
	const statics = webForward + "nat44 add static mapping tcp local 10.0.0.80 80 external wan 8081 table 1\n" +
		"nat44 add static mapping local 10.0.0.80 external 192.0.2.99 table 32767\n"
	for _, rules := range []string{"", "firewall add permit from wan proto tcp synproxy\nfirewall add permit to wan\n"} {
		eachLayout(t, masquerade+statics+rules, func(b *box) {
			for i, outside := range []string{wan + ":8080", wan + ":8081", "192.0.2.99:80"} {
				tenant, client, first := tenants()[i], packets.Between(far, outside), syn(far, outside)
				if rules == "" {
					b.pass("wan", tenant, first)
					b.wantEnds(b.pass(tenant, "wan", tcp(packets.Between("10.0.0.80:80", far), "SA", 0, 1)), outside, far)
					continue
				}
				challenge := b.pass("wan", "wan", first)
				b.wantEnds(challenge, outside, far)
				b.pass("wan", tenant, tcp(client, "A", 1, binary.BigEndian.Uint32(challenge.Payload[4:])+1))
				var got []string
				for _, f := range b.Send(tenant, tcp(packets.Between("10.0.0.80:80", far), "SA", 0, 1)) {
					got = append(got, f.Interface)
				}
				equal(b.t, "where the handshakes end", fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint([]string{tenant, "wan"}))
			}
			if rules == "" {
				b.refused("wan", packets.Between(farther, wan+":8081").WithTTL(1).TCP(packets.Segment{Flags: "S"}), "ttl exceeded", 11, 0)
			}
		})
	}
}

func TestATableThatAMappingNamesMustExist(t *testing.T) {
	const static = "nat44 add static mapping udp local 10.0.0.5 53 external 192.0.2.9 53 table 7"
	b := simple(t, masquerade)
	_, err := b.Try(static)
	equal(t, "refused", err != nil && strings.Contains(err.Error(), "no table 7"), true)
	b.Run("ip table add 7\n" + static)
	equal(t, "shown", strings.Contains(b.Run("show config"), static), true)
	_, err = b.Try("ip table del 7")
	equal(t, "kept", err != nil && strings.Contains(err.Error(), "static mapping"), true)
	b.Run(static + " del\nip table del 7")
}

func TestQuotasBlocksAndListsAreByTable(t *testing.T) {
	type named struct {
		Subscriber string
		Table      int
	}
	eachLayout(t, fourInPool+"set nat44 port-block size 16\nset nat44 quota ports 2\n", func(b *box) {
		for i, table := range []int{0, 1, 32767} {
			outside := b.passAll(tenants()[i], "wan", fromPorts(0, 2000, 2)...)[0].from()
			b.refused(tenants()[i], udp(subscriber(0, 2002), far), overQuota, 3, 1)
			want, owner := named{"10.0.0.10", table}, fmt.Sprint("show nat44 owner ", outside.Addr(), " ", outside.Port())
			for command, rows := range map[string]int{
				owner: 2, owner + " at " + b.Now().UTC().Format(time.RFC3339): 1, fmt.Sprint("show nat44 subscribers table ", table): 1,
			} {
				equal(b.t, command, fmt.Sprint(kit.Rows[named](b.Router, command)), fmt.Sprint(slices.Repeat([]named{want}, rows)))
			}
			equal(b.t, "its flows", fmt.Sprint(kit.Rows[struct{ Table int }](b.Router, fmt.Sprint("show flows table ", table))), fmt.Sprintf("[{%d} {%[1]d}]", table))
		}
	})
}

func TestTenantsFragmentsStayApart(t *testing.T) {
	eachLayout(t, masquerade, func(b *box) {
		pieces := cut(packets.Between(host, far).Sized(1400), 1000)
		for _, tenant := range tenants() {
			equal(b.t, "frames for a first fragment", len(b.Send(tenant, pieces[0])), 0)
		}
		for _, tenant := range tenants() {
			equal(b.t, "frames for a datagram", len(b.Send(tenant, pieces[1])), 2)
			back := b.pass(tenant, "wan", udp(host, far)).back()
			equal(b.t, "frames for the reply", len(kit.Decoded(b.t, b.Send("wan", cut(back.Sized(1400), 1000)...), tenant)), 2)
		}
		b.WantDrops(map[string]uint64{})
		equal(b.t, "flows", b.flows(), 3)
	})
}

func TestThePoolIsAnsweredForOnlyBesideAnUplink(t *testing.T) {
	b := simple(t, fourInPool+"ip table add 9\n")
	kind := func(table int) string {
		return b.Run(fmt.Sprint("show ip fib table ", table, " 192.0.2.9"))
	}
	equal(t, "at first", strings.Contains(kind(0), "claimed"), true)
	b.Run("set interface ip table wan 9")
	equal(t, "in the old table", strings.Contains(kind(0), "claimed"), false)
	equal(t, "in the new table", strings.Contains(kind(9), "claimed"), true)
	b.Run("set interface ip table wan 0")
	b.Run("ip table del 9")
}

func TestATenantMayUseTheUplinksAddresses(t *testing.T) {
	b := simple(t, tenantConfig("198.18.0.2 wan")+masquerade+"set interface ip address red 198.18.0.9/24\n")
	sent := b.pass("red", "wan", udp(wan+":4000", far))
	b.wantEnds(b.pass("wan", "red", sent.back().UDP(nil)), far, wan+":4000")
}

func TestSeveralUplinksAndInsidePaths(t *testing.T) {
	const second = `create interface af_xdp host-if eth8 name wan2
create interface af_xdp host-if eth9 name lan2
set interface state wan2 up
set interface state lan2 up
set interface ip address wan2 198.19.0.1/24
set interface ip address lan2 10.0.1.1/24
set interface nat44 in lan2 out wan2
nat44 add interface address wan2
ip route add 0.0.0.0/0 via 198.19.0.2 wan2
ip route add 100.64.0.0/10 via 10.0.0.2 lan
ip route add 100.64.0.0/10 via 10.0.1.2 lan2
`
	for _, more := range []string{"", "ip table add 2\nset interface ip table wan2 2\n"} {
		oneAndTwoWorkers(t, masquerade+second+more, func(b *box) {
			used := map[string]bool{}
			for n := range 200 {
				from := fmt.Sprintf("100.64.0.%d:%d", 1+n/4, 4000+n)
				out := b.Send([]string{"lan", "lan2"}[n%2], udp(from, far))
				uplink := out[0].Interface
				sent := see(kit.Only(b.t, out, uplink))
				equal(b.t, "the address", sent.from().Addr().String(), map[string]string{"wan": wan, "wan2": "198.19.0.1"}[uplink])
				for range 2 {
					back := b.Send(uplink, sent.back().UDP(nil))
					b.wantEnds(see(kit.Only(b.t, back, back[0].Interface)), far, from)
					equal(b.t, "by the other link", b.pass([]string{"lan2", "lan"}[n%2], uplink, udp(from, far)).from(), sent.from())
					used[uplink], used[back[0].Interface] = true, true
				}
			}
			equal(b.t, "interfaces used", len(used), 4)
			equal(b.t, "flows", b.flows(), 200)
		})
	}
}
