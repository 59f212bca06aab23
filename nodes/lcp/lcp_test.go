package lcp_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/gopacket/layers"

	"weft/test/kit"
	"weft/test/packets"
)

const paired = kit.Routing + `lcp create lan host-if lan0
lcp learned link lan mtu 1400
lcp learned address lan 10.0.0.9/24
lcp learned address lan 10.0.0.254/24 mac 00:00:5e:00:01:07
lcp learned address lan 2001:db8:1::9/64
lcp learned neighbor lan 10.0.0.2 02:00:00:00:00:22
lcp learned local 10.255.0.1
`

const broadcast = "ff:ff:ff:ff:ff:ff"

func givenToLinux(r *kit.Router) uint64 {
	for _, node := range r.Engine.Stats() {
		if node.Name == "lcp-output" {
			return node.Edges[0].Packets
		}
	}
	return 0
}

func TestWhatGoesToLinux(t *testing.T) {
	host := packets.HostAt("10.0.0.2", "02:00:00:00:00:22")
	to := func(address string) packets.IP { return packets.Between("10.0.0.2:5", address).ToMAC(kit.LanMAC) }
	offer := make([]byte, 300)
	copy(offer[28:], packets.MAC(kit.LanMAC))
	dhcp, lldp := packets.Between("10.0.0.2:67", "203.0.113.7:68").ToMAC(kit.LanMAC), packets.Patched(to("10.0.0.9:7").UDP(nil), -2, 0x88, 0xcc)
	cases := []struct {
		name, in string
		frame    []byte
		// What becomes of it with no rules, and with rules that deny all: Linux, an interface, or neither.
		open, closed string
	}{
		{"Linux's address", "lan", to("10.0.0.9:7").Echo(1), "linux", ""},
		{"its IPv6 address", "lan", packets.Between("[2001:db8:1::2]:5", "[2001:db8:1::9]:7").ToMAC(kit.LanMAC).UDP(nil), "linux", ""},
		{"its loopback's", "lan", to("10.255.0.1:7").UDP(nil), "linux", ""},
		{"by an unpaired interface", "wan", packets.Between("198.18.0.2:5", "10.0.0.9:7").ToMAC(kit.WanMAC).UDP(nil), "linux", ""},
		{"weft's own address", "lan", to("10.0.0.1:7").Echo(1), "lan", ""},
		{"multicast", "lan", to("224.0.0.5:7").ToMAC("01:00:5e:00:00:05").UDP(nil), "linux", ""},
		{"the network's broadcast", "lan", to("10.0.0.255:7").ToMAC(broadcast).UDP(nil), "linux", ""},
		{"another network's", "lan", to("198.18.0.255:7").ToMAC(broadcast).UDP(nil), "", ""},
		{"a DHCP request", "lan", packets.Between("0.0.0.0:68", "255.255.255.255:67").ToMAC(broadcast).UDP(nil), "linux", ""},
		{"a DHCP offer", "lan", dhcp.UDP(offer), "linux", "linux"},
		{"one for another client", "lan", dhcp.UDP(make([]byte, 300)), "wan", ""},
		{"a virtual MAC", "lan", to("10.0.0.254:7").ToMAC("00:00:5e:00:01:07").UDP(nil), "linux", ""},
		{"through a virtual MAC", "lan", to("203.0.113.7:7").ToMAC("00:00:5e:00:01:07").UDP(nil), "wan", ""},
		{"another MAC", "lan", to("10.0.0.9:7").ToMAC("00:00:5e:00:01:08").UDP(nil), "", ""},
		{"LLDP", "lan", lldp, "linux", "linux"},
		{"a tag", "lan", packets.Tagged(to("10.0.0.9:7").UDP(nil), layers.EthernetTypeDot1Q), "", ""},
		{"ARP for Linux", "lan", host.Ask(to("10.0.0.9:7").Dst.Addr()), "linux", "linux"},
		{"ARP for weft", "lan", host.Ask(to("10.0.0.1:7").Dst.Addr()), "lan", "lan"},
	}
	for _, closed := range []bool{false, true} {
		r := kit.New(t, paired+"set ip neighbor wan 198.18.0.2 02:00:00:00:00:33\n", kit.Options{Wired: true, Workers: 2})
		if closed {
			r.Run("firewall add permit proto sctp\nfirewall default local deny")
		}
		for _, c := range cases {
			before, got, want := givenToLinux(r), "", c.open
			for _, sent := range r.Send(c.in, c.frame) {
				got += sent.Interface
			}
			if got += strings.Repeat("linux", int(givenToLinux(r)-before)); closed {
				want = c.closed
			}
			if got != want {
				t.Errorf("%s, with rules %v: it went to %q, want %q; drops: %v", c.name, closed, got, want, r.Drops())
			}
		}
	}
}

func TestDamagedFramesHarmNothing(t *testing.T) {
	r, random := kit.New(t, paired+"firewall add permit to local", kit.Options{}), rand.New(rand.NewPCG(1, 2))
	sound := packets.Between("0.0.0.0:67", "255.255.255.255:68").ToMAC(broadcast).UDP(make([]byte, 40))
	for range 5000 {
		r.Send("lan", packets.Damaged(random, sound))
	}
	if givenToLinux(r) == 0 || len(r.Drops()) == 0 {
		t.Error("want some frames given to Linux, and some dropped")
	}
}

func TestConfiguration(t *testing.T) {
	r := kit.New(t, paired, kit.Options{})
	config := r.Run("show config")
	if again := kit.New(t, config, kit.Options{}).Run("show config"); again != config || !strings.HasSuffix(paired, r.Run("show config learned")) {
		t.Errorf("got\n%s\nand then\n%s", config, again)
	}
	for command, want := range map[string]string{
		"lcp create lan host-if other":            "already paired with lan0",
		"lcp create wan host-if lan0":             "already paired with interface lan",
		"lcp create wan host-if eth2":             "used by interface wan",
		"lcp create wan host-if 0123456789abcdef": "too long",
		"lcp create none host-if x":               "no interface",
		"lcp delete wan":                          "not paired",
		"lcp learned link wan":                    "not paired",
		"lcp learned local 224.0.0.1":             "not a unicast",
	} {
		if _, err := r.Try(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
	if r.Run("lcp create wan host-if wan0"); r.Running().Config.Replayable() == nil {
		t.Error("a pair with nothing learned can be replayed")
	}
	r.Run("lcp delete wan\ndelete interface lan")
	if left := r.Run("show config\nshow graph\nshow ip fib"); strings.Contains(left, "lcp") || strings.Contains(left, "10.255.0.1") {
		t.Errorf("something is left in:\n%s", left)
	}
}
