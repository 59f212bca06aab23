package firewall_test

import (
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

// The rule admits a packet from wan that bears an inside host's address, and would leave by wan again.
func TestOutsiderNeitherBlocksNorUsesAnInsideHostsFlow(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface nat44 in lan out wan\nnat44 add interface address wan\nfirewall add permit dport 80\n", kit.Options{})
	frame := packets.Between("10.0.0.5:5000", "203.0.113.9:80").UDP(nil)
	for range 2 {
		if sent := r.Send("wan", frame, frame); len(sent) > 0 {
			t.Errorf("%d forged packets have passed", len(sent))
		}
		if src := kit.Only(t, r.Send("lan", frame), "wan").Src; src.String() != "198.18.0.1" {
			t.Errorf("the host's packet has left from %v", src)
		}
	}
}
