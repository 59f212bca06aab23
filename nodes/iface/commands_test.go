package iface_test

import (
	"slices"
	"strings"
	"testing"

	"weft/nodes/iface"
	"weft/test/kit"
)

type settingsRow struct {
	Name, Type, State, MAC string
	MTU                    int
}

func TestSettingsShow(t *testing.T) {
	r := kit.New(t, "create interface pcap name a\ncreate interface af_xdp host-if eth0", kit.Options{})
	r.Alter("eth0", func(i *iface.Info) { i.MAC = [6]byte{2, 0, 0, 0, 0, 9} })
	for _, c := range []struct {
		command, state, mac string
		mtu                 int
	}{
		{"", "down", "02:00:00:00:00:09", 1500},
		{"set interface state eth0 up", "up", "02:00:00:00:00:09", 1500},
		{"set interface mtu 68 eth0", "up", "02:00:00:00:00:09", 68},
		{"SET Interface MAC address eth0 06-AA-00-00-00-01", "up", "06:aa:00:00:00:01", 68},
		{"set interface mode eth0 monitor", "monitor", "06:aa:00:00:00:01", 68},
		{"set interface mtu default eth0\nset interface mac address eth0 default", "monitor", "02:00:00:00:00:09", 1500},
		{"set interface mode eth0 routed", "up", "02:00:00:00:00:09", 1500},
		{"set interface state eth0 down", "down", "02:00:00:00:00:09", 1500},
	} {
		r.Run(c.command)
		want := []settingsRow{{"eth0", "af_xdp", c.state, c.mac, c.mtu}}
		if got := kit.Rows[settingsRow](r, "show interface eth0"); !slices.Equal(got, want) {
			t.Errorf("after %q: got %v, want %v", c.command, got, want)
		}
	}
}

func TestRejectedCommandsChangeNothing(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	const state = "show config\nshow interface"
	before := r.Run(state)
	for command, cause := range map[string]string{
		"create interface pcap name lan":                  "already an interface",
		"create interface af_xdp host-if eth1 name again": "already used by interface lan",
		"create interface pcap name Local":                "keyword",
		"create interface pcap name drop":                 "keyword",
		"create interface pcap name interface":            "keyword",
		"create interface pcap name address":              "keyword",
		"set interface mtu 67 lan":                        "must be from 68",
		"set interface mtu 1000000 lan":                   "must be from 68",
		"set interface mac address lan 01:00:5e:00:00:01": "not a unicast MAC",
		"set interface state LAN up":                      "so write lan",
		"set interface state lan sideways":                "unexpected",
		"delete interface dmz":                            "no interface",
		"delete interface lan\nset interface mtu 99 lan":  "no interface",
	} {
		if _, err := r.Try("set interface mtu 1400 wan\n" + command); err == nil || !strings.Contains(err.Error(), cause) {
			t.Fatalf("%s: got %v, want an error with %q", command, err, cause)
		}
		if after := r.Run(state); after != before {
			t.Fatalf("%s changed the router:\n%s", command, after)
		}
	}
}

func TestMTUBeyondTheDeviceIsBlamedOnItsOwnLine(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	r.Alter("lan", func(i *iface.Info) { i.MaxMTU = 1500 })
	if _, err := r.Try("\n\nset interface mtu 1501 lan"); err == nil || !strings.HasPrefix(err.Error(), "test:3: ") {
		t.Errorf("got %v, want an error on line 3", err)
	}
}

func TestDeviceThatShrinksBlocksNothing(t *testing.T) {
	r := kit.New(t, kit.Routing+"set interface mtu 9000 lan", kit.Options{})
	r.Alter("lan", func(i *iface.Info) { i.MaxMTU, i.Carrier = 1500, false })
	r.Run("set interface state wan down")
	if got := kit.Rows[settingsRow](r, "show interface lan")[0]; got.MTU != 1500 || got.State != "no-carrier" {
		t.Errorf("got %v", got)
	}
}

func TestDeletingTakesAllThatBelongsToTheInterface(t *testing.T) {
	r := kit.New(t, kit.Routing+`set ip neighbor wan 198.18.0.2 02:00:00:00:00:04
set interface checksums wan verify
ip route add 192.0.2.0/24 via wan`, kit.Options{})
	r.Run("delete interface lan\ndelete interface wan\ncreate interface af_xdp host-if eth2 name wan")
	if got := r.Run("show config"); got != "create interface af_xdp host-if eth2 name wan\n" {
		t.Errorf("what remains is\n%s", got)
	}
}

func TestDevicesWithoutAMACGetOneEach(t *testing.T) {
	rows := kit.Rows[settingsRow](kit.New(t, "create interface pcap name ab\ncreate interface pcap name ba", kit.Options{}), "show interface")
	if rows[0].MAC == rows[1].MAC || !strings.HasPrefix(rows[0].MAC, "02:") {
		t.Errorf("got %v", rows)
	}
}
