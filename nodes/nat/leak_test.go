package nat_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

var rounds = flag.Int("rounds", 1, "how many times as many seeds the seeded tests take")

func isInside(address []byte) bool {
	return bytes.HasPrefix(address, []byte{10, 0, 0}) && address[3] != 255
}

// leak returns the part of a frame's headers that has an inside address, if any has.
func leak(frame []byte) string {
	if binary.BigEndian.Uint16(frame[12:]) != uint16(layers.EthernetTypeIPv4) {
		return ""
	}
	for packet, part := frame[14:], "header"; len(packet) >= 20; part = "quote" {
		length := min(max(4*int(packet[0]&15), 20), len(packet))
		if isInside(packet[12:]) || isInside(packet[16:]) {
			return part
		}
		isError := packet[9] == 1 && packet[6]&0x1f|packet[7] == 0 && len(packet) >= length+8 && slices.Contains([]byte{3, 4, 5, 11, 12}, packet[length])
		if !isError || part == "quote" {
			break
		}
		packet = packet[length+8:]
	}
	return ""
}

// fuzzer makes packets of all kinds between few endpoints, so that most meet a flow or a mapping.
type fuzzer struct {
	*rand.Rand
	recent []kit.Frame // that the router has sent
}

func pick[T any](f *fuzzer, from ...T) T { return from[f.IntN(len(from))] }

func (f *fuzzer) endpoint(addresses ...string) netip.AddrPort {
	return netip.AddrPortFrom(netip.MustParseAddr(pick(f, addresses...)), pick[uint16](f, 80, 4000, 8080))
}

func (f *fuzzer) next() kit.Frame {
	inside, outside := []string{"10.0.0.5", "10.0.0.9", "10.0.0.80"}, []string{"203.0.113.9", "198.18.0.2"}
	all := slices.Concat(inside, outside, []string{wan, "192.0.2.8", "192.0.2.99", "10.0.0.1", "198.19.0.2", "172.16.0.1"})
	in, p := "lan", packets.IP{Src: f.endpoint(inside...), Dst: f.endpoint(outside...)}
	var about []byte
	switch choice := f.IntN(10); {
	case choice < 5 && len(f.recent) > 0:
		sent := pick(f, f.recent...)
		if decoded, err := packets.Decode(sent.Bytes); err == nil && decoded.Offset == 0 && len(decoded.Payload) >= 8 {
			in, p, about = sent.Interface, see(decoded).back(), sent.Bytes
		}
	case choice < 7:
		in, p = pick(f, "lan", "wan", "third"), packets.IP{Src: f.endpoint(all...), Dst: f.endpoint(all...)}
	}
	if f.IntN(10) == 0 {
		in = pick(f, "lan", "wan", "third")
	}
	if p.TTL, p.DontFragment = pick[uint8](f, 1, 64, 64, 64, 64), f.IntN(2) == 0; f.IntN(10) == 0 {
		p = recordingRoute(p)
	}
	frame := f.packet(p, about)
	if f.IntN(6) == 0 {
		frame = packets.Damaged(f.Rand, frame)
	}
	return kit.Frame{Interface: in, Bytes: frame}
}

func (f *fuzzer) packet(p packets.IP, about []byte) []byte {
	switch f.IntN(10) {
	case 0, 1:
		return p.UDP(packets.Pattern(pick(f, 0, 5, 100, 1400)))
	case 2, 3, 4:
		return tcp(p, pick(f, "S", "S", "SA", "A", "A", "FA", "R", "RA", "SF", ""), pick[uint32](f, 0, 1, 1, 1<<30), pick[uint32](f, 0, 1, 1, 2))
	case 5:
		return query(p, pick[uint8](f, 0, 8, 13, 14, 17))
	case 6:
		return p.Frame(pick[layers.IPProtocol](f, 4, 33, 47, 50, 132, 136), gopacket.Payload(packets.Pattern(f.IntN(24))))
	case 7:
		return pick(f, cut(p.UDP(packets.Pattern(24)), 16)...)
	}
	if about == nil {
		about = f.packet(p.Reversed(), nil)
	}
	quote := about[14:min(len(about), pick(f, 38, 42, 51, 200))]
	return p.ICMP(layers.CreateICMPv4TypeCode(pick[uint8](f, 3, 3, 4, 5, 11, 12), 0), 0, append(make([]byte, 4), quote...))
}

func TestNoInsideAddressLeaves(t *testing.T) {
	const reject = "firewall default forward permit\nfirewall add reject from wan dport 80 proto tcp\nfirewall add reject from third\n"
	rules := []string{
		"", openFilter, reject, "firewall add permit stateless\nfirewall add permit to local stateless\n",
		"firewall add permit proto tcp dport 80 synproxy\nfirewall add permit\n",
		"set conntrack tcp pickup on\nset nat44 session limit 12\nset nat44 quota ports 2\n",
	}
	changes := []string{
		"nat44 add address 192.0.2.8", "nat44 del address 192.0.2.8", masquerade, "nat44 del interface address wan",
		ownAddress, "nat44 del" + ownAddress[len("nat44 add"):], "clear flows proto udp",
		"ip route add 203.0.113.9/32 via 198.19.0.2 third", "ip route del 203.0.113.9/32 via 198.19.0.2 third",
	}
	for seed := range 2 * len(rules) * *rounds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			config := masquerade + webForward + ownAddress + thirdLeg + "set interface mtu 1300 wan\nset interface mtu 1200 lan\n"
			b := start(t, config+rules[seed/2%len(rules)], kit.Options{Workers: 1 + seed%2})
			f, left := &fuzzer{Rand: rand.New(rand.NewPCG(uint64(seed), 3))}, 0
			for range 300 {
				frames := make([]kit.Frame, pick(f, 1, 8, 100))
				for i := range frames {
					frames[i] = f.next()
				}
				b.ReceiveOn(f.IntN(b.Engine.Workers()))
				sent := slices.Concat(b.Feed(frames...), b.Wait(pick(f, 0, 0, 0, time.Second, 5*time.Second)))
				for _, s := range sent {
					if s.Interface != "wan" {
						continue
					} else if left++; leak(s.Bytes) != "" {
						t.Fatalf("an inside address left in the %s of % x", leak(s.Bytes), s.Bytes[14:min(len(s.Bytes), 90)])
					}
				}
				f.recent = append(f.recent[max(len(f.recent)-30, 0):], sent...)
				if f.IntN(20) == 0 {
					_, _ = b.Try(pick(f, changes...)) // it may be so already
				}
			}
			if left < 200 {
				t.Errorf("only %d packets left, which shows little", left)
			}
		})
	}
}

func TestErrorsFromAThirdNetworkQuoteNoInsideAddress(t *testing.T) {
	b := simple(t, masquerade+thirdLeg)
	b.WantDropped("third", errorAbout(udp(far, host), farther, 3, 3), "would take an inside address out")
	b.passAll("third", "wan", errorAbout(udp(far, farther), farther, 3, 3))
}
