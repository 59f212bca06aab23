package inspect_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"weft/test/kit"
)

// randomCommand draws from few names and addresses, so that commands often meet what others made.
// Some names are keywords elsewhere in the language.
func randomCommand(random *rand.Rand) string {
	one := func(words ...string) string { return words[random.IntN(len(words))] }
	name := one("lan", "wan", "Wan", "eth0.100", "up", "via", "default", "static")
	address := one("10.0.0.1/24", "10.0.0.2/24", "10.0.0.3/8", "10.0.1.0/31", "10.0.2.1/32", "2001:db8::1/64", "2001:db8::2/48", "fe80::1/64")
	prefix := one("0.0.0.0/0", "10.0.0.0/24", "10.0.0.1", "192.0.2.0/25", "::/0", "2001:db8::/64", "2001:db8:9::/48")
	peer := one("10.0.0.9", "10.0.1.1", "2001:db8::9", "fe80::9")
	mac := one("02:00:00:00:00:01", "06-AB-00-00-00-02")
	return one(
		"create interface pcap name "+name,
		"create interface af_xdp host-if "+one("eth0", "eth1", "eth2", "eth3")+" name "+name,
		"delete interface "+one(name, "none"),
		"set interface state "+name+" "+one("up", "up", "down"),
		"set interface mtu "+one("68", "1400", "default")+" "+name,
		"set interface mac address "+name+" "+one(mac, "default"),
		"set interface mode "+name+" "+one("monitor", "routed", "routed"),
		"set interface checksums "+name+" "+one("verify", "ignore"),
		"set interface ip address "+one("", "", "del ")+name+" "+address,
		"ip route add "+prefix+" via "+one("drop", name, peer, peer+" "+name),
		"ip route del "+prefix,
		"set ip neighbor "+one(name+" "+peer+" "+mac, "del "+name+" "+peer),
	)
}

func TestShowConfigLoadsToTheSameState(t *testing.T) {
	const state = "show config\nshow interface\nshow interface address\nshow ip fib\nshow ip6 fib\nshow ip neighbors\nshow graph"
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			r, random, accepted := kit.New(t, "", kit.Options{}), rand.New(rand.NewPCG(seed, 0)), 0
			for range 2 {
				for range 80 {
					if _, err := r.Try(randomCommand(random)); err == nil {
						accepted++
					}
				}
				config := r.Run("show config")
				if got, want := kit.New(t, config, kit.Options{}).Run(state), r.Run(state); got != want {
					t.Fatalf("loaded:\n%s\nthe original:\n%s", got, want)
				}
				if lines := kit.Rows[string](r, "show config"); !slices.Equal(lines, strings.Split(strings.TrimSpace(config), "\n")) {
					t.Errorf("the JSON has %q, and the text\n%s", lines, config)
				}
			}
			if accepted < 30 {
				t.Errorf("only %d commands were accepted", accepted)
			}
		})
	}
}
