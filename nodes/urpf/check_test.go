package urpf_test

import (
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

const noRoute, elsewhere = "no route back to the source", "source lies beyond another interface"

func verdict(r *kit.Router, in string, frame []byte) string {
	r.Send(in, frame)
	for reason := range r.Drops() {
		if reason == noRoute || reason == elsewhere || strings.HasPrefix(reason, "impossible") {
			return reason
		}
	}
	return ""
}

func TestModes(t *testing.T) {
	for _, f := range kit.Families() {
		far := "ip route add " + f.Far + " via "
		for _, c := range []struct{ source, commands, strict, loose string }{
			{f.Host, "", "", ""},
			{f.Far, "", elsewhere, ""},
			{f.Wan, "", noRoute, noRoute},
			{f.Far, "ip route del " + f.Default, noRoute, noRoute},
			{f.Far, "set interface state wan down", noRoute, noRoute},
			{f.Far, far + "drop", noRoute, noRoute},
			{f.Far, far + "198.18.0.2\n" + far + f.Host, "", ""},
			{f.Far, far + "198.18.0.2\n" + far + "198.18.0.3", elsewhere, ""},
			{f.Far, "ip table add 1\nset interface ip table lan 1", noRoute, noRoute},
		} {
			r := kit.New(t, kit.Routing+c.commands, kit.Options{})
			for mode, want := range map[string]string{"strict": c.strict, "loose": c.loose, "off": ""} {
				r.Run("set urpf " + mode + " lan")
				if got := verdict(r, "lan", packets.Between(c.source, f.Gateway).UDP(nil)); got != want {
					t.Errorf("%s from %s after %q: got %q, want %q", mode, c.source, c.commands, got, want)
				}
			}
		}
	}
}

func TestAddressesCanStillBeFound(t *testing.T) {
	r := kit.New(t, kit.Routing+"set urpf strict lan", kit.Options{Wired: true})
	router := packets.HostAt(kit.Families()[1].Lan, kit.LanMAC)
	for _, source := range []string{"::", "fe80::5", "2001:db8:7::5"} {
		if sent := r.Send("lan", packets.HostAt(source, "02:00:00:00:00:05").Solicit(packets.SolicitedNode(router.Addr), router.Addr)); len(sent) == 0 {
			t.Errorf("a solicitation from %s was not answered: %v", source, r.Drops())
		}
	}
	for _, c := range []struct{ from, to, want string }{
		{"0.0.0.0:68", "255.255.255.255:67", ""},
		{"192.0.2.7:67", "255.255.255.255:68", ""},
		{"192.0.2.7:67", "10.0.0.1:68", ""},
		{"192.0.2.7:67", "10.0.0.1:69", elsewhere},
		{"192.0.2.7:67", "198.18.0.2:68", elsewhere},
	} {
		if got := verdict(r, "lan", packets.Between(c.from, c.to).ToMAC(kit.LanMAC).UDP(nil)); got != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}

func TestSettings(t *testing.T) {
	r := kit.New(t, kit.Routing+"set urpf strict lan\nset urpf loose wan\nset urpf ip6 rx off wan", kit.Options{})
	if config := r.Run("show config"); !strings.Contains(config, "\nset urpf strict lan\nset urpf ip4 loose wan\n") {
		t.Errorf("the configuration is\n%s", config)
	}
	r.Run("set urpf off lan\ndelete interface wan\ncreate interface pcap name wan")
	if state := r.Run("show config\nshow graph"); strings.Contains(state, "urpf") {
		t.Errorf("something is left:\n%s", state)
	}
}
