package e2e

import (
	encoding "encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/user"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"weft/cli/socket"
	"weft/dataplane/control"
	"weft/test/lab"
)

// Both policies permit port 5000 and deny port 9. The rules of either with the set of the other do the opposite.
const (
	denyListed = `firewall set create listed ports
firewall set add listed 9
firewall add deny from lan proto udp dport set listed
firewall add permit from lan to wan
`
	permitListed = `firewall set create listed ports
firewall set add listed 5000
firewall add permit from lan to wan proto udp dport set listed
`
)

// twoStreams sends numbered datagrams to port 5000, each after one to port 9, from enough addresses
// that each worker owns some. A round ends when its datagrams are in, so that no ring can overflow.
func (n network) twoStreams(rounds *atomic.Int64) (finish func() int) {
	const sources, each = 16, 2
	t := n.t
	var clients []net.PacketConn
	for i := range sources {
		address := fmt.Sprint("10.0.0.", 100+i)
		must(t, n.Client.AddAddress("eth0", address+"/24"))
		clients = append(clients, n.listenUDP(n.Client, address))
	}
	permitted, errPermitted := n.Server.ListenUDP(patiently(t), lab.Server4+":5000")
	denied, err := n.Server.ListenUDP(patiently(t), lab.Server4+":9")
	must(t, errPermitted, err)
	t.Cleanup(func() { must(t, permitted.Close(), denied.Close()) })
	exchange(t, clients[0], permitted, permitted.LocalAddr(), nil) // so that the neighbours are known
	var next [sources]uint32
	packet := make([]byte, 5)
	stop := keepUp(t, func(round int) error {
		defer rounds.Add(1)
		for i := range sources * each {
			numbered := encoding.BigEndian.AppendUint32([]byte{byte(i / each)}, uint32(round*each+i%each))
			for _, to := range []net.PacketConn{denied, permitted} {
				if _, err := clients[i/each].WriteTo(numbered, to.LocalAddr()); err != nil {
					return err
				}
			}
		}
		_ = permitted.SetReadDeadline(time.Now().Add(patience / 2)) // or reading fails too
		for range sources * each {
			if _, _, err := permitted.ReadFrom(packet); err != nil {
				return fmt.Errorf("a datagram of round %d is lost: %w", round, err)
			} else if number := encoding.BigEndian.Uint32(packet[1:]); number != next[packet[0]] {
				return fmt.Errorf("datagram %d came in the place of %d", number, next[packet[0]])
			}
			next[packet[0]]++
		}
		return nil
	})
	return func() int {
		sent := stop() * sources * each
		// A datagram from the server itself is the first at that port, unless one was let through.
		if got, from := exchange(t, permitted, denied, denied.LocalAddr(), []byte("first")); string(got) != "first" {
			t.Errorf("datagram %x from %v was wrongly permitted", got, from)
		}
		return sent
	}
}

func TestAThousandChangesUnderTraffic(t *testing.T) {
	changes := 1000
	if testing.Short() {
		changes = 100
	}
	builds := [2]string{probe(t, "one"), probe(t, "two")}
	n := newNetwork(t, 2)
	const edited = "graph add p probe\ngraph insert p before firewall\n"
	files := [2]string{
		file(t, "a.conf", "plugin load "+builds[0]+"\n"+lab.Routing+denyListed+edited),
		file(t, "b.conf", "plugin load "+builds[1]+"\n"+lab.Routing+permitListed+edited),
	}
	d := n.route("plugin load "+builds[0]+"\n"+denyListed+edited, "--workers", "2")
	client := socket.NewClient(d.Socket)
	run := func(commands string) string {
		var out strings.Builder
		if err := client.Execute(patiently(t), control.Script{Text: strings.NewReader(commands)}, control.Output{Writer: &out}); err != nil {
			t.Fatalf("%s: %v", commands, err)
		}
		return out.String()
	}
	latest := func() int {
		lines := strings.Split(strings.TrimSpace(run("config history")), "\n")
		number, err := strconv.Atoi(strings.Fields(lines[len(lines)-1])[0])
		must(t, err)
		return number
	}
	var rounds atomic.Int64
	finish, random := n.twoStreams(&rounds), rand.New(rand.NewPCG(1, 2))
	places := []string{"ethernet-input", "ip4-input", "conntrack", "udp", "ip4-lookup", "firewall", "ip4-rewrite", "wan-output", "wan-tx"}
	for i := 0; latest() <= changes; i++ { // an apply that changes nothing does not count
		before, either := rounds.Load(), random.IntN(2)
		switch random.IntN(6) {
		case 0, 1:
			run("config apply " + files[either])
		case 2:
			run(fmt.Sprint("config rollback ", max(1, latest()-1-random.IntN(4))))
		case 3:
			run("plugin load " + builds[either])
		default:
			name := fmt.Sprint("e", random.IntN(3))
			if strings.Contains(run("show config"), "graph add "+name) {
				run("graph remove " + name)
			} else {
				run(fmt.Sprintf("graph add %s %s\ngraph insert %[1]s before %[3]s", name, []string{"count", "probe"}[either], places[random.IntN(len(places))]))
			}
		}
		for deadline := time.Now().Add(patience); rounds.Load() == before; time.Sleep(100 * time.Microsecond) {
			if time.Now().After(deadline) {
				t.Fatalf("traffic stopped at change %d, after %d datagrams", i, finish())
			}
		}
	}
	sent := finish()
	t.Logf("%d datagrams passed and as many were denied, during %d changes", sent, changes)
	eventually(t, func() error {
		for _, row := range show[errorRow](d, "show errors") {
			if row.Node == "firewall" && row.Reason == "denied" && row.Count >= sent {
				return nil
			}
		}
		return errors.New("the firewall has not denied them all")
	})
}

func TestHangupAppliesTheFileAndHistoryNamesWho(t *testing.T) {
	t.Parallel()
	d := start(t, "create interface pcap name a\n")
	path := d.Args[2]
	hangUp := func(config, logged string) {
		t.Helper()
		install(t, path, []byte(config))
		must(t, d.Process.Signal(syscall.SIGHUP))
		eventually(t, func() error {
			if !strings.Contains(d.Log(), logged) {
				return errors.New(d.Log())
			}
			return nil
		})
	}
	hangUp("create interface pcap name b\n", "applied")
	hangUp("create interface pcap name c\nnonsense\n", "SIGHUP changed nothing")
	if links := show[interfaceRow](d, "show interface"); len(links) != 1 || links[0].Name != "b" {
		t.Errorf("the interfaces are %+v", links)
	}
	d.ctl("config rollback").succeeds()
	me, err := user.Current()
	must(t, err)
	var who []string
	for _, row := range show[struct{ Who string }](d, "config history") {
		who = append(who, row.Who)
	}
	if got := strings.Join(who, " "); got != fmt.Sprintf("weft %s SIGHUP %[1]s", me.Username) {
		t.Errorf("the revisions were made by %s", got)
	}
}

func TestDeviceThatFailsToOpenUndoesAnApply(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	spare, err := lab.NewHost()
	must(t, err)
	defer spare.Close()
	must(t, n.Router.Plug("eth3", spare, 1))
	d := n.route(outbound)
	before := d.script("show config", "config history").succeeds()
	next := lab.Routing + "firewall default forward deny\ncreate interface af_xdp host-if eth3 name third\n"
	n.underTraffic(func() {
		d.ctl("config apply " + file(t, "conf", next+"create interface af_xdp host-if eth9 name missing\n")).fails("eth9")
	})
	if after := d.script("show config", "config history").succeeds(); after != before {
		t.Errorf("%s\nhas become\n%s", before, after)
	}
	link, err := n.Router.LinkByName("eth3")
	if must(t, err); link.Attrs().Xdp != nil && link.Attrs().Xdp.Attached {
		t.Error("the device that did open has not been given back")
	}
	d.ctl("config apply " + file(t, "conf", next)).succeeds()
}
