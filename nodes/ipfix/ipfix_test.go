package ipfix_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/test/kit"
	"weft/test/packets"
)

// Elements, by number so that the product's table is checked.
const (
	octets, count, proto, flags, sport, src, in, dport, dst, out = 1, 2, 4, 6, 7, 8, 10, 11, 12, 14
	typeCode, reason, typeCode6, start, end                      = 32, 136, 139, 152, 153
	postSrc, postDst, postSport, postDport, event, when          = 225, 226, 227, 228, 230, 323
)

const host, far, outside = 0x0a000005, 0xcb007109, 0xc6120001

func talk(port int) packets.IP {
	return packets.Between(fmt.Sprint("10.0.0.5:", port), "203.0.113.9:53")
}

func millis(t time.Time) uint64 { return uint64(t.UnixMilli()) }

func TestActiveAndIdleTimeouts(t *testing.T) {
	r := newRig(t, "set ipfix active-timeout 10s\nset ipfix idle-timeout 3s", 1)
	first := r.Now()
	r.Send("wan", talk(1).Reversed().Sized(200))
	for range 12 {
		r.Send("lan", talk(1).Sized(100))
		r.Wait(time.Second)
	}
	r.want(fields{src: far, dst: host, sport: 53, dport: 1, in: 2, out: 1, count: 1, octets: 200, reason: 2, start: millis(first)},
		fields{src: host, in: 1, out: 2, proto: 17, count: 10, octets: 1000, reason: 2, end: millis(first.Add(9 * time.Second))})
	r.Wait(3 * time.Second)
	r.want(fields{count: 2, reason: 1, start: millis(first.Add(10 * time.Second))})
	r.Wait(20 * time.Second)
	again := r.Now()
	r.Send("lan", talk(1).Sized(100))
	r.Run("clear flows")
	r.Wait(time.Second)
	r.want(fields{count: 1, reason: 4, start: millis(again), end: millis(again)})
}

func TestTCPFlagsAreThoseOfEachRecord(t *testing.T) {
	const fin, syn, rst, ack = 1, 2, 4, 16
	for _, rules := range []string{"", "firewall add permit"} {
		r, p := newRig(t, rules, 1), talk(1)
		r.Send("lan", p.TCP(packets.Segment{Flags: "S", Seq: 1, Window: 900}))
		r.Send("wan", p.Reversed().TCP(packets.Segment{Flags: "SA", Seq: 1, Ack: 2, Window: 900}))
		r.Send("lan", p.TCP(packets.Segment{Flags: "A", Seq: 2, Ack: 2, Window: 900}))
		r.Wait(16 * time.Second)
		r.want(fields{flags: syn | ack, count: 2}, fields{flags: syn | ack, count: 1})
		r.Send("lan", p.TCP(packets.Segment{Flags: "FA", Seq: 2, Ack: 2, Window: 900}))
		r.Send("wan", p.Reversed().TCP(packets.Segment{Flags: "R", Seq: 2}))
		r.Wait(16 * time.Second)
		r.want(fields{flags: fin | ack, reason: 3}, fields{flags: rst | ack, reason: 3})
	}
}

func TestICMPHasTypesAndErrorsAreCounted(t *testing.T) {
	for _, f := range kit.Families() {
		r, p := newRig(t, "", 1), f.Outbound()
		r.Send("wan", p.Reversed().EchoReply(7))
		r.Send("lan", p.Echo(7))
		r.Send("wan", p.Reversed().Unreachable(p.UDP(nil)), p.Reversed().Unreachable(p.UDP(nil)))
		must(t, r.Finish())
		element, types := uint16(typeCode), [...]uint64{0, 8, 3}
		if f.Six {
			element, types = typeCode6, [...]uint64{129, 128, 1}
		}
		for i, got := range append(r.fresh(), nil, nil, nil)[:3] {
			if got[element]>>8 != types[i] || got[count] != uint64(1+i/2) {
				t.Errorf("%s: record %d is %v", f.Name, i, got)
			}
		}
	}
}

const masquerade = "set interface nat44 in lan out wan\nnat44 add interface address wan\n"

func TestNAT(t *testing.T) {
	r := newRig(t, masquerade+"set nat44 port-block size 64\nset nat44 quota flows 1\nnat44 add static mapping udp local 10.0.0.5 80 external wan 81", 1)
	sent := kit.Only(t, r.Send("lan", talk(1).UDP(nil)), "wan")
	port, now := uint64(sent.Payload[0])<<8|uint64(sent.Payload[1]), millis(r.Now())
	r.Send("wan", packets.Between("203.0.113.9:53", fmt.Sprint("198.18.0.1:", port)).UDP(nil))
	r.Send("lan", talk(2).UDP(nil))
	r.Send("wan", packets.Between("203.0.113.9:53", "198.18.0.1:81").UDP(nil))
	r.Wait(100 * time.Millisecond)
	r.Wait(500 * time.Millisecond)
	r.want(fields{event: 16, when: now, src: host, postSrc: outside, 361: port &^ 63, 362: port | 63},
		fields{event: 4, src: host, sport: 1, postSrc: outside, postSport: port, dst: far, postDst: far, proto: 17},
		fields{event: 13, 466: 3, 473: 1, src: host},
		fields{event: 4, src: host, sport: 80, postSrc: outside, postSport: 81, dst: far})
	r.Wait(time.Second)
	r.fresh() // the router's refusal
	r.Run("clear flows")
	r.Wait(time.Second)
	r.want(fields{src: host, sport: 1, dst: far, postSrc: outside, postSport: port, postDst: far, postDport: 53},
		fields{src: far, dst: outside, dport: port, postSrc: far, postDst: host, postDport: 1}, fields{event: 5, postSport: port},
		fields{src: far, dst: outside, dport: 81, postDst: host, postDport: 80}, fields{event: 5, postSport: 81})
	r.Wait(130 * time.Second)
	r.Wait(time.Second)
	r.want(fields{event: 17, 361: port &^ 63})
	r.Drops()
}

func TestShortagesAreRateLimited(t *testing.T) {
	r := newRig(t, masquerade+"set nat44 session limit 1", 1)
	sent := kit.Only(t, r.Send("lan", talk(1).UDP(nil)), "wan")
	r.Send("wan", packets.Between("203.0.113.9:53", fmt.Sprint("198.18.0.1:", int(sent.Payload[0])<<8|int(sent.Payload[1]))).UDP(nil))
	for port := range 50 {
		r.Send("lan", talk(2+port).UDP(nil))
	}
	must(t, r.Finish())
	limits := 0
	for _, got := range r.fresh() {
		if got[event] == 13 && got[466] == 1 && got[471] == 1 {
			limits++
		}
	}
	if limits != 10 {
		t.Errorf("%d events of the session limit", limits)
	}
}

func TestSessionsEndWithTheNAT(t *testing.T) {
	r := newRig(t, masquerade, 1)
	r.Run("ipfix del out")
	must(t, os.Remove(r.path))
	r.Run("ipfix add out file " + r.path + " nat-sessions")
	r.Send("lan", talk(1).UDP(nil))
	r.Run("nat44 del interface address wan\nset interface nat44 in lan out wan del")
	r.want(fields{event: 4}, fields{event: 5})
}

// The model is a count of what the router has forwarded, by source port.
func TestEveryForwardedPacketIsInOneRecord(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 8))
		r, want, got := newRig(t, "set ipfix active-timeout 5s\nset ipfix idle-timeout 2s\nset conntrack tcp pickup on", 1+int(seed%2)), map[uint64][2]uint64{}, map[uint64][2]uint64{}
		changes := []string{
			"firewall add permit name all", "firewall del all\nfirewall default forward permit", "clear flows", "clear flows udp", "set conntrack limit 4", "set conntrack limit 100",
			"set conntrack timeout udp-unreplied 1", "ipfix add other udp 192.0.2.1", "ipfix del other", "firewall add permit dport 53 stateless name bare", "firewall del bare",
		}
		for range 300 {
			switch random.IntN(12) {
			case 0:
				_, _ = r.Try(changes[random.IntN(len(changes))]) // some do not apply
			case 1:
				r.Wait(time.Duration(random.IntN(4000)) * time.Millisecond)
			default:
				p, side := kit.Families()[random.IntN(2)].Outbound(), "lan"
				if p = packets.Between(net.JoinHostPort(p.Src.Addr().String(), fmt.Sprint(1+random.IntN(8))), net.JoinHostPort(p.Dst.Addr().String(), fmt.Sprint(53+random.IntN(2)))); random.IntN(3) == 0 {
					p, side = p.Reversed(), "wan"
				}
				frame := p.Sized(100 + random.IntN(100))
				if random.IntN(3) == 0 {
					frame = p.TCP(packets.Segment{Flags: []string{"S", "SA", "A", "FA", "R"}[random.IntN(5)], Seq: uint32(random.IntN(2)), Ack: 1, Window: 900})
				}
				for _, sent := range r.Send(side, frame, frame) {
					sum := want[uint64(p.Src.Port())]
					want[uint64(p.Src.Port())] = [2]uint64{sum[0] + 1, sum[1] + uint64(len(kit.Only(t, []kit.Frame{sent}, sent.Interface).Datagram))}
				}
			}
		}
		if seed%3 == 0 {
			must(t, r.Finish())
		}
		r.Run("ipfix del out")
		for _, f := range r.fresh() {
			if got[f[sport]] = [2]uint64{got[f[sport]][0] + f[count], got[f[sport]][1] + f[octets]}; f[start] > f[end] {
				t.Errorf("seed %d: %v ends before it starts", seed, f)
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("seed %d: exported %v, forwarded %v", seed, got, want)
		}
	}
}

func TestUDPKeepsToTheMTUAndRepeatsTemplates(t *testing.T) {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer conn.Close()
	_, port, _ := strings.Cut(conn.LocalAddr().String(), ":")
	r, s := newRouter(t, "ipfix add c udp 127.0.0.1 path-mtu 576 port "+port, 1, control.Offline{Connect: true}), session{t: t}
	for range 2 {
		for port := range 100 {
			r.Send("lan", talk(port).UDP(nil))
		}
		r.Wait(25 * time.Second)
	}
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	for buffer := make([]byte, 9000); len(s.records) < 200; {
		n, err := conn.Read(buffer)
		must(t, err)
		s.read(buffer[:n])
	}
	if s.described != 2 || s.longest > 576-28 || s.longest < 450 {
		t.Errorf("templates came %d times, and the longest message has %d bytes", s.described, s.longest)
	}
}

func TestNothingIsTouchedUnasked(t *testing.T) {
	dir := t.TempDir()
	old, made := filepath.Join(dir, "old"), filepath.Join(dir, "made")
	must(t, os.WriteFile(old, []byte("notes"), 0o600))
	for _, o := range []control.Offline{{Check: true, Connect: true}, {}} {
		r := newRouter(t, "ipfix add a tcp 127.0.0.1 port 1\nipfix add b file "+old, 1, o)
		r.Send("lan", talk(1).UDP(nil))
		must(t, r.Finish())
		if shown := r.Run("show ipfix"); strings.Count(shown, " off ") != 2 {
			t.Error(shown)
		}
	}
	newRouter(t, "ipfix add a file "+made, 1, control.Offline{Check: true})
	r := newRouter(t, "", 1, control.Offline{Overwrite: true})
	if _, err := r.Try("ipfix add a file " + made + "\nipfix add b file " + old); err == nil || !strings.Contains(err.Error(), "not an IPFIX file") {
		t.Errorf("got %v", err)
	}
	if text, _ := os.ReadFile(old); string(text) != "notes" {
		t.Errorf("the file has become %q", text)
	} else if _, err := os.Stat(made); err == nil {
		t.Error("a file has been made")
	}
	live := newRig(t, "", 1)
	must(t, os.Remove(live.path))
	if said := live.Run("explain from lan udp 10.0.0.5:1 203.0.113.9:53"); !strings.Contains(said, "flow-meter") {
		t.Error(said)
	} else if _, err := os.Stat(live.path); err == nil {
		t.Error("explain has made the file")
	}
}

func TestConfiguration(t *testing.T) {
	const config = `set ipfix idle-timeout 1m30s
ipfix add a udp 192.0.2.1
ipfix add b tcp 2001:db8::1 port 1 src 2001:db8::2 path-mtu 9000 rate 5 domain 4294967295 flows nat-events
ipfix add c file "/a b" domain 0
`
	r := kit.New(t, config, kit.Options{})
	for _, bad := range []string{
		"ipfix add a udp 192.0.2.2", "ipfix add d udp 192.0.2.1", "ipfix add d udp 0.0.0.0", "ipfix add d udp ff02::1", "ipfix add d udp 192.0.2.2 src ::1",
		"ipfix add d udp 192.0.2.2 port 0", "ipfix add d udp 192.0.2.2 path-mtu 575", "ipfix add d udp 192.0.2.2 rate 0", "ipfix del d", "set ipfix active-timeout 10ms",
	} {
		if _, err := r.Try(bad); err == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
	if shown := r.Run("show config"); !strings.HasSuffix(shown, config) {
		t.Error(shown)
	}
	if r.Run("ipfix del a\nipfix del b\nipfix del c"); strings.Contains(r.Run("show graph"), "flow-meter") {
		t.Error("the meter stays")
	}
}
