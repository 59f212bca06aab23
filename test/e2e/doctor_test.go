package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"weft/test/needs"
)

type finding struct{ Check, Level, Detail, Remedy string }

func TestDoctorPassesAGoodDevice(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 2)
	router := launch{host: n.Router}
	wantText(t, router.weft(t, "doctor", "eth1").succeeds(), "MTU 1500 and 2 receive queues")
	if n.hasProgram("eth1") {
		t.Error("the doctor has left a program on the device")
	}
	must(t, n.Client.SetLink("eth0", false), n.Client.LinkSetMTU(n.device(n.Client, "eth0"), 9000), n.Router.AddAddress("eth1", "192.0.2.1/24"))
	wantText(t, router.weft(t, "doctor", "eth1").succeeds(), "warning", "no carrier", "in another namespace has MTU 9000", "Linux uses 192.0.2.1")
}

func TestDoctorsRemediesWork(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "ip")
	n := newNetwork(t, 1)
	router := launch{host: n.Router}
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "br0"}}
	must(t, n.Router.LinkSetMTU(n.spare("jumbo"), 9217),
		n.Router.LinkAdd(bridge), n.Router.LinkSetMaster(n.spare("bridged"), bridge))
	d := router.start(t, "")
	for device, check := range map[string]string{"jumbo": "mtu", "bridged": "master"} {
		findings := decode[[]finding](t, router.weft(t, "doctor", "--json", device).fails("cannot attach to "+device))
		i := slices.IndexFunc(findings, func(f finding) bool { return f.Level == "problem" })
		if i < 0 || findings[i].Check != check {
			t.Fatalf("%s: got %+v, want a problem of %s", device, findings, check)
		}
		remedy := strings.Fields(findings[i].Remedy)
		n.run(n.Router, remedy[0], remedy[1:]...)
		router.weft(t, "doctor", device).succeeds()
		d.ctl("create interface af_xdp host-if " + device).succeeds()
	}
}

func TestDoctorOnDevicesThatItCannotMend(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	router := launch{host: n.Router}
	router.start(t, "create interface af_xdp host-if eth1")
	for device, cause := range map[string]string{
		"eth1":    "has XDP program",
		"lo":      "not an Ethernet device",
		"missing": "there is no Linux device missing",
	} {
		wantText(t, router.weft(t, "doctor", device).fails("cannot attach to "+device), cause, "to mend it: ")
	}
}
