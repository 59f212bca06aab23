package l2_test

import (
	"strings"
	"testing"

	"weft/nodes/iface"
	"weft/test/kit"
)

const spare = kit.Routing + "create interface af_xdp host-if eth3 name a\ncreate interface af_xdp host-if eth4 name b\n"

func TestWhatCouldNeverTakeEffectIsRefused(t *testing.T) {
	for _, join := range []string{"set interface l2 bridge a 1", "set interface l2 xconnect b a"} {
		for _, use := range []string{
			"set interface ip address a 10.9.0.1/24",
			"ip route add 10.9.0.0/24 via a",
			"ip route add 10.9.0.0/24 via 10.8.0.1 a",
			"set ip neighbor a 10.9.0.2 02:00:00:00:00:09",
			"firewall add permit from a name r",
			"firewall add permit to a name r",
			"set interface nat44 in a",
			"set interface checksums a verify",
			"set urpf ip4 strict a",
			"lcp create a host-if a0",
		} {
			for _, order := range [][2]string{{join, use}, {use, join}} {
				r := kit.New(t, spare+order[0], kit.Options{})
				if _, err := r.Try(order[1]); err == nil || !strings.Contains(err.Error(), "a port's frames are not routed, so `"+strings.Replace(use, "10.9.0.0/24", "...", 1)) {
					t.Errorf("%q: %v", order, err)
				}
			}
		}
	}
}

func TestOtherThingsMayHaveAPortsName(t *testing.T) {
	r := kit.New(t, spare+"set interface l2 bridge a 1\nfirewall set add a 10.0.0.0/8\nfirewall add permit from lan src set a name a", kit.Options{})
	r.Run("set interface l3 a\nfirewall add permit from a")
	for _, name := range []string{"in", "out", "udp", "table"} {
		r.Run("create tap host-if " + name + "\nset interface l2 bridge " + name + " 1")
	}
	r.Run("set interface nat44 in lan out wan\nfirewall add permit proto udp\nip table add 1")
}

func TestUnfitPorts(t *testing.T) {
	r := kit.New(t, spare+"set interface l2 bridge a 1\ncreate loopback interface", kit.Options{})
	r.Alter("b", func(i *iface.Info) { i.PointToPoint = true })
	for line, want := range map[string]string{
		"set interface l2 bridge b 1": "b cannot be a port of bridge domain 1: it carries only IP",
		"create sub-interfaces b 1":   "carries only IP",
		"policer add name p rate 1mbit per subscriber\npolicer output name p a": "a's frames are not routed",
		"set interface mode a monitor":                                          "it is a monitor",
		"set interface l2 xconnect a b":                                         "a is a port of bridge domain 1; first free it",
		"set interface l2 xconnect b loop0":                                     "no wire",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}
