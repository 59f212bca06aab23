package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
)

// keep runs a program on a host until the test ends, or until the function that it returns is called.
func (n network) keep(host *lab.Host, program string, args ...string) (stop func()) {
	t := n.t
	t.Helper()
	path := file(t, "log", "")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	c := exec.Command(program, args...)
	c.Stdout, c.Stderr, c.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	must(t, host.Do(c.Start))
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-c.Process.Pid, syscall.SIGTERM) // it may have ended by itself
		if _ = c.Wait(); t.Failed() {
			t.Logf("%s:\n%s", program, read(t, path))
		}
	})
	t.Cleanup(stop)
	return stop
}

// The host and an inside one send from the same port to the same server, in either order.
func TestNATAndLinuxShareAnAddress(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, 1)
	n.pair("set interface nat44 in lan out wan\nnat44 add interface address wan\n", "--workers", "2")
	n.wantTransfer(n.Client, n.Server, lab.Server4+":0")
	server := n.udpPort(n.Server, lab.Server4+":7")
	converse := func(conn net.PacketConn) (seenAs string) {
		deadline, buffer := time.Now().Add(patience), make([]byte, 10)
		_, err := conn.WriteTo([]byte("?"), server.LocalAddr())
		must(t, err, server.SetReadDeadline(deadline), conn.SetReadDeadline(deadline))
		_, from, err := server.ReadFrom(buffer)
		must(t, err)
		_, errWrite := server.WriteTo([]byte("!"), from)
		_, _, err = conn.ReadFrom(buffer)
		must(t, errWrite, err)
		return from.String()
	}
	inside := n.udpPort(n.Client, ":0")
	taken := converse(inside)
	if own := n.udpPort(n.Router, taken); converse(own) == taken || converse(inside) != taken {
		t.Errorf("the host has taken %s from the NAT", taken)
	}
	own := n.udpPort(n.Router, "198.18.0.1:5000")
	if converse(own) != "198.18.0.1:5000" || converse(n.udpPort(n.Client, ":5000")) == "198.18.0.1:5000" {
		t.Error("the host has not kept its port")
	}
}

const keepalivedConfig = `global_defs {
	vrrp_version 3
}
vrrp_instance gateway {
	interface %s
	virtual_router_id 7
	priority %d
	advert_int 0.3
	%s
	virtual_ipaddress {
		10.0.0.254/24
	}
}
`

// The client is the other VRRP router, and then a host that uses the virtual address.
func TestKeepalived(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "keepalived", "ip")
	for name, mac := range map[string]string{"own MAC": "", "virtual MAC": "use_vmac"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNetwork(t, 1)
			d := n.pair(outbound + "firewall add permit from lan to local\n")
			keepalived := func(host *lab.Host, device string, priority int, options string) func() {
				dir := openDir(t)
				return n.keep(host, "keepalived", "--dont-fork", "--vrrp", "--log-console", "--no-syslog", "--pid", dir+"/main", "--vrrp_pid", dir+"/vrrp",
					"--use-file", file(t, "keepalived.conf", fmt.Sprintf(keepalivedConfig, device, priority, options)))
			}
			keepalived(n.Router, "lan0", 100, mac)
			d.await("show interface address", "10.0.0.254")
			stop := keepalived(n.Client, "eth0", 200, "")
			d.await("show interface address", "!10.0.0.254")
			stop()
			d.await("show interface address", "10.0.0.254")

			n.ipBatch(n.Client, "route replace default via 10.0.0.254")
			n.wantTransfer(n.Client, n.Server, lab.Server4+":0")
			n.wantTransfer(n.Client, n.Router, "10.0.0.254:0")
			want := d.link("lan").MAC
			if mac != "" {
				want = "00:00:5e:00:01:07"
			}
			n.awaitOutput(n.Client, "ip neighbor show 10.0.0.254", want)
		})
	}
}

func TestRadvd(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "radvd", "ip")
	n := newNetwork(t, 1)
	n.pair(outbound)
	n.sysctl(n.Router, "ipv6/conf/all/forwarding", "1")
	n.ipBatch(n.Client, "address flush dev eth0 scope global", "route del ::/0")
	n.awaitOutput(n.Router, "ip address show lan0", "inet6 fe80:", "!tentative")
	n.keep(n.Router, "radvd", "--nodaemon", "--logmethod", "stderr", "--pidfile", openDir(t)+"/pid",
		"--config", file(t, "radvd.conf", "interface lan0 { AdvSendAdvert on; prefix 2001:db8:1::/64 {}; };\n"))
	n.wantTransfer(n.Client, n.Server, endpoint(lab.Server6, 0))
}
