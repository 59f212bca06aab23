package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"weft/nodes"
)

func TestCtlTakesACommandInAnyForm(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	if out := d.ctl("SET", "interface", "mtu", "1400", "wan").succeeds(); out != "" {
		t.Errorf("a change printed %q", out)
	}
	wantText(t, d.ctl("show interface wan").succeeds(), "RX_PACKETS", "1400")
	wantText(t, d.ctl("show", "interface", "wan", "--json").succeeds(), `"mtu":1400`)
	d.ctl("exec", file(t, "two words.conf", "set interface mtu 1300 wan")).succeeds()
	if wan := d.link("wan"); wan.MTU != 1300 {
		t.Errorf("got %+v", wan)
	}
	wantText(t, d.ctl("set", "interface", "state", "?").succeeds(), "lan", "wan")
}

func TestCtlFailsWithACause(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	before := d.ctl("show config").succeeds()
	for line, cause := range map[string]string{
		"frobnicate":                             `unexpected "frobnicate"`,
		"firewall add permit proto tcp dprot 22": `unexpected "dprot"`,
		"set interface state wan":                "incomplete",
		"show interface dmz":                     "there is no interface dmz",
		"frobnicate ?":                           `unexpected "frobnicate"`,
		strings.Repeat("x", 100_000):             "longer than",
	} {
		if out := d.ctl(line).fails(cause) + d.ctl("--json", line).fails(cause); out != "" {
			t.Errorf("%.50q printed %q", line, out)
		}
	}
	if after := d.ctl("show config").succeeds(); after != before {
		t.Errorf("the configuration has become:\n%s", after)
	}
	d.stop()
	d.ctl("show config").fails("no daemon answers at " + d.Socket)
}

func TestScriptIsOneTransaction(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	const route = "ip route add 192.0.2.0/24 via drop"
	if out := d.script(route, "nonsense", "show config", "set interface state dmz up").fails("stdin:2: ", "stdin:4: "); out != "" {
		t.Errorf("a script that was refused printed:\n%s", out)
	}
	if config := d.ctl("show config").succeeds(); strings.Contains(config, route) {
		t.Errorf("half a script has taken effect:\n%s", config)
	}
	wantText(t, d.script("# a comment", "", route, "show config").succeeds(), route)
	wantText(t, d.script("show interface lan", "show interface dmz").fails("stdin:2: "), "lan")
}

func TestConcurrentChangesAllTakeEffect(t *testing.T) {
	t.Parallel()
	d, ctx := start(t, offline("", "")), patiently(t)
	var clients sync.WaitGroup
	var routes []string
	for i := range 16 {
		route := fmt.Sprintf("ip route add 172.16.%d.0/24 via drop", i)
		routes = append(routes, route)
		clients.Go(func() {
			if _, err := d.Ctl(ctx, route+"\nshow runtime"); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	wantText(t, d.ctl("show config").succeeds(), routes...)
}

// examples has a use of every command, in an order that works.
func examples(t *testing.T) []string {
	t.Helper()
	return []string{
		"exec " + file(t, "more.conf", outbound),
		"create interface pcap name dmz",
		"set interface state dmz up",
		"set interface mtu 1400 dmz",
		"set interface mac address dmz 02:00:00:00:00:05",
		"set interface mode dmz monitor",
		"set interface checksums dmz verify",
		"set interface ip address wan 203.0.113.1/24",
		"set ip neighbor wan 198.18.0.2 02:00:00:00:00:04 static",
		"ip route add 0.0.0.0/0 via 198.18.0.2 wan",
		"firewall add reject from wan proto tcp dport 23 name telnet before outbound",
		"firewall default local deny",
		"set conntrack limit 1000",
		"set conntrack timeout udp 77",
		"set conntrack tcp pickup on",
		"set conntrack history on",
		"trace add 10",
		"capture for 1ms",
		"ping 10.0.0.1 repeat 1",
	}
}

func TestEveryCommandSpeaksJSON(t *testing.T) {
	t.Parallel()
	d := start(t, offline("in "+datagrams(t, 10), ""))
	saved := file(t, "saved.conf", "")
	lines := append(examples(t), "show ip fib", "show ip6 fib summary", "show interface", "show ?",
		"firewall del telnet", "ip route del 0.0.0.0/0", "set ip neighbor del wan 198.18.0.2",
		"set interface ip address del wan 203.0.113.1/24", "delete interface dmz",
		"config save "+saved, "config diff "+saved, "config apply "+saved+" confirm 1h", "config confirm", "config rollback", "show config")
	for _, f := range nodes.Features() {
		for _, c := range f.Commands {
			if !strings.ContainsAny(c.Syntax, "<([") && c.Syntax != "config apply" && c.Syntax != "config confirm" { // it needs no example
				lines = append(lines, c.Syntax)
			}
		}
	}
	for _, line := range lines {
		out := d.ctl("--json", line).succeeds()
		if !json.Valid([]byte(out)) || strings.Count(out, "\n") != 1 || out == "null\n" {
			t.Errorf("%q gave %q, want one document on one line", line, out)
		}
	}
}

func TestShownConfigurationLoadsToTheSameState(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	d.script(examples(t)...).succeeds()
	config := d.ctl("show config").succeeds()
	weft(t, "check", file(t, "shown.conf", config)).succeeds()
	state := []string{"show config", "show interface address", "show ip fib", "show ip6 fib", "show ip neighbors", "show graph"}
	if first, second := d.script(state...).succeeds(), start(t, config).script(state...).succeeds(); first != second {
		t.Errorf("the first daemon has:\n%s\nand the second:\n%s", first, second)
	}
}
