package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

const bridgedGateway = `create interface af_xdp host-if eth1 name left
create interface af_xdp host-if eth3 name right
create interface af_xdp host-if eth2 name wan
create loopback interface name lan
set interface l2 bridge left 1
set interface l2 bridge right 1
set interface l2 bridge lan 1 bvi
set interface ip address lan 10.0.0.1/24
set interface ip address lan 2001:db8:1::1/64
set interface ip address wan 198.18.0.1/24
set interface ip address wan 2001:db8:2::1/64
set interface state left up
set interface state right up
set interface state lan up
set interface state wan up
firewall add permit from lan to wan name out
set interface nat44 in lan out wan
nat44 add interface address wan
`

func anotherHost(t *testing.T) *lab.Host {
	t.Helper()
	host, err := lab.NewHost()
	must(t, err)
	t.Cleanup(func() { must(t, host.Close()) })
	return host
}

func (n network) wantPromiscuous(device string, want bool) {
	n.t.Helper()
	link, err := n.Router.LinkByName(device)
	if must(n.t, err); link.Attrs().Promisc > 0 != want {
		n.t.Errorf("%s has promiscuity %d", device, link.Attrs().Promisc)
	}
}

func TestBridgeWithARoutedInterface(t *testing.T) {
	t.Parallel()
	n, neighbor := newNetwork(t, 2), anotherHost(t)
	must(t, n.Router.Plug("eth3", neighbor, 2, netip.MustParsePrefix("10.0.0.3/24"), netip.MustParsePrefix("2001:db8:1::3/64")))
	router := launch{host: n.Router}
	d := router.start(t, bridgedGateway, "--workers", "2")
	for _, name := range []string{"left", "right", "wan"} {
		d.awaitLink(name, "up", "")
	}
	n.wantPromiscuous("eth1", true)
	n.wantPromiscuous("eth2", false)
	for _, address := range []string{"10.0.0.3", "10.0.0.1", lab.Server4} {
		_, err := lab.Ping(patiently(t), n.Client, address)
		must(t, err)
	}
	for _, address := range []string{"10.0.0.3:0", "[2001:db8:1::3]:0"} { // Linux leaves the checksums to weft
		eventually(t, func() error { return lab.Transfer(patiently(t), n.Client, neighbor, address, 500_000) })
	}
	n.wantTraffic()
	wantText(t, d.ctl("ping 10.0.0.3 repeat 1").succeeds(), "10.0.0.3")

	listener, err := n.Server.Listen(patiently(t), lab.Server4+":0")
	must(t, err)
	defer listener.Close()
	conn, err := neighbor.Dial(patiently(t), "tcp", listener.Addr().String())
	must(t, err)
	defer conn.Close()
	accepted, err := listener.Accept()
	must(t, err, accepted.Close())
	wantText(t, accepted.RemoteAddr().String(), "198.18.0.1:")
	briefly, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if lab.Transfer(briefly, n.Server, neighbor, "[2001:db8:1::3]:0", 1) == nil {
		t.Error("the server got in")
	}

	d = router.takeOver(d, bridgedGateway, "--workers", "1")
	wantText(t, d.Log(), `kind="bridge stations"`)
	if rows := show[struct{ Learned int }](d, "show bridge-domain"); rows[0].Learned != 2 {
		t.Errorf("the successor knows %d stations", rows[0].Learned)
	}
	n.wantTraffic()
	d.script("set interface l3 right", "firewall del out").succeeds()
	n.wantPromiscuous("eth3", false)
	d.wantNoLeak()
}

// This makes the tags with a second weft, since not every kernel has VLAN devices:
//
//	Client --- eth1 Router trunk === eth0 far eth2 --- Server
func TestTrunkBetweenTwoWefts(t *testing.T) {
	t.Parallel()
	n, far := newNetwork(t, 1), anotherHost(t)
	must(t, n.Router.Give("eth2", far), far.SetLink("eth2", true), n.Router.Plug("trunk", far, 1))
	near := launch{host: n.Router}.start(t, `create interface af_xdp host-if eth1 name client
		create interface af_xdp host-if trunk name trunk
		set interface state client up
		set interface state trunk up`)
	router := launch{host: far}.start(t, `create interface af_xdp host-if eth0 name trunk
		create interface af_xdp host-if eth2 name wan
		set interface ip address wan 198.18.0.1/24
		set interface ip address wan 2001:db8:2::1/64
		set interface state trunk up
		set interface state wan up`)
	client, err := n.Client.LinkByName("eth0")
	must(t, err, n.Client.LinkSetMTU(client, 1496))
	for _, tags := range []string{"", "dot1ad 200 inner-dot1q 300"} {
		sub := "create sub-interfaces trunk 100 " + tags + "\nset interface state trunk.100 up"
		near.script(sub, "set interface l2 xconnect client trunk.100").succeeds()
		router.script(sub, "set interface mac address trunk.100 02:00:00:00:01:00",
			"set interface ip address trunk.100 10.0.0.1/24", "set interface ip address trunk.100 2001:db8:1::1/64").succeeds()
		n.wantTraffic()
		for _, d := range []*daemon{near, router} {
			if link := d.link("trunk.100"); link.Rx == 0 || link.Tx == 0 {
				t.Errorf("%+v", link)
			}
			d.ctl("delete interface trunk.100").succeeds()
		}
	}
	near.wantNoLeak()
	router.wantNoLeak()
}

func TestTsharkDecodesVLANs(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	config := lab.Routing + "create sub-interfaces wan 100\ncreate sub-interfaces wan.100 7\ncreate sub-interfaces wan 9 dot1ad 200 inner-dot1q 300\n"
	var frames [][]byte
	for i, name := range []string{"wan.100", "wan.100.7", "wan.9"} {
		config += fmt.Sprintf("set interface state %s up\nset interface ip address %[1]s 10.%d.0.1/24\n", name, i+1)
		frames = append(frames, packets.WithTags(packets.Between(lab.Client4+":5000", fmt.Sprintf("10.%d.0.5:5001", i+1)).Sized(200), 0x8100_a000))
	}
	out := filepath.Join(openDir(t), "wan.pcap")
	weft(t, "replay", file(t, "weft.conf", config), "--in", "lan="+capture(t, frames...), "--out", "wan="+out).succeeds()
	weft(t, "replay", file(t, "weft.conf", config), "--in", "lan="+capture(t, frames...), "--out", "wan.9="+out).fails("carries its frames")
	got := tsharkFields(t, bytes.NewReader(read(t, out)), "ieee8021ad.id", "vlan.id", "ip.dst", "udp.length", "_ws.malformed", "_ws.expert")
	if want := "|100|10.1.0.5|180||\n|100,7|10.2.0.5|180||\n200|300|10.3.0.5|180||\n"; got != want {
		t.Errorf("tshark has\n%swant\n%s", got, want)
	}
}

// The routed frame takes a longer way than the next one, which would teach the bridge its station's port.
func TestReplayOfABridgeTakesFramesInTurn(t *testing.T) {
	t.Parallel()
	host := packets.Between("10.0.0.3", lab.Server4)
	host.SrcMAC = packets.MAC("02:00:00:00:00:33")
	config := strings.Split(bridgedGateway, "firewall")[0] + "set ip neighbor lan 10.0.0.3 02:00:00:00:00:33"
	timed := packets.Spaced(packets.Between(lab.Server4, "10.0.0.3").UDP(nil), host.UDP(nil), packets.Between(lab.Server4, "10.0.0.3").UDP(nil))
	links := decode[[]interfaceRow](t, weft(t, "replay", file(t, "weft.conf", config), "--json", "-e", "show interface",
		"--in", "wan="+file(t, "wan.pcap", packets.Capture(timed[0], timed[2])), "--in", "right="+file(t, "right.pcap", packets.Capture(timed[1]))).succeeds())
	if got := []int{links[0].Tx, links[1].Tx}; !slices.Equal(got, []int{2, 2}) {
		t.Errorf("left and right sent %v, want two floods and one frame for the station", got)
	}
}
