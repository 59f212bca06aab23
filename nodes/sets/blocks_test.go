package sets_test

import (
	"strings"
	"testing"

	"weft/test/kit"
	"weft/test/packets"
)

const (
	filled = "stream add scans from flows by src window tumbling 1s distinct dport having distinct_dport > 100 to set bad for 1m\n"
	block  = "firewall add deny src set bad stateless\n"
)

func TestABlockNeedsNoDefault(t *testing.T) {
	r := kit.New(t, kit.Routing+filled+block, kit.Options{})
	for _, r := range []*kit.Router{r, kit.New(t, r.Run("show config"), kit.Options{})} {
		r.Run("firewall set hold bad 203.0.113.9 for 1m")
		wantPassing(t, r, map[string]bool{"203.0.113.9": false, "203.0.113.10": true})
	}
	if _, err := r.Try("firewall add deny dport 23"); err == nil || !strings.Contains(err.Error(), "only deny") {
		t.Errorf("another deny gave %v", err)
	}
}

func TestABlockLeavesStaticMappingsOpenToOthers(t *testing.T) {
	r := kit.New(t, kit.Routing+filled+block+`set interface nat44 in lan out wan
		nat44 add interface address wan
		nat44 add static mapping udp local 10.0.0.5 53 external 198.18.0.1 53`, kit.Options{})
	r.Run("firewall set hold bad 203.0.113.9 for 1m")
	kit.Only(t, r.Send("wan", packets.Between("203.0.113.10:1", "198.18.0.1:53").UDP(nil)), "lan")
	r.WantDropped("wan", packets.Between("203.0.113.9:1", "198.18.0.1:53").UDP(nil), "denied")
}

func TestABlockIsNeverBehindAPermit(t *testing.T) {
	r := kit.New(t, kit.Routing+filled+`firewall add permit from lan to wan name out
		firewall add permit to local proto icmp name ping
		firewall add permit from wan proto udp dst 10.0.0.0/24 dport 53 name dns`, kit.Options{})
	for rule, before := range map[string]string{
		"deny src set bad": "out", "reject from wan src set bad stateless": "dns", "deny dst set bad": "out", "deny to local proto icmp6 src set bad": "ping",
		"deny from wan proto tcp src set bad": "", "deny from wan src set bad dport 54-99": "", "deny from wan src set bad dst 10.0.1.0/24": "",
		"deny from wan src set bad dst 2001:db8::/32": "", "deny to local proto tcp src set bad": "",
	} {
		_, err := r.Try("firewall add " + rule)
		if mended := "firewall add " + rule + " before " + before; before == "" && err != nil || before != "" && (err == nil || !strings.Contains(err.Error(), mended)) {
			t.Errorf("%s: got %v, want it before %q", rule, err, before)
		}
	}
	r.Run("firewall add deny from wan src set bad name block before dns")
	r.Run("firewall set hold bad 203.0.113.9 for 1m")
	wantPassing(t, r, map[string]bool{"203.0.113.9": false, "203.0.113.10": true})

	r.Run("firewall set add listed 192.0.2.1\nfirewall add deny src set listed")
	for commands, complaint := range map[string]string{
		"firewall add permit from wan before block": "firewall set timed bad except", "firewall set timed listed": "before out",
	} {
		if _, err := r.Try(commands); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %q", commands, err, complaint)
		}
	}
}
