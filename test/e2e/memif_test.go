package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"weft/test/needs"
	"weft/test/packets"
)

// testpmd runs DPDK's test program on one memif port and no device of the machine's, until stop is called.
func testpmd(t *testing.T, port string, options ...string) (stop func()) {
	t.Helper()
	var log strings.Builder
	c := exec.CommandContext(patiently(t), "dpdk-testpmd", append([]string{
		"--no-huge", "-m", "256", "--no-pci", "--no-shconf", "--no-telemetry", "--lcores=0@0,1@0",
		"--vdev=net_memif0,socket-abstract=no," + port, "--",
		"--total-num-mbufs=8192", "--no-mlockall", "--stats-period=60", "--port-topology=loop",
	}, options...)...)
	c.Stdout, c.Stderr, c.Env = &log, &log, append(os.Environ(), "RUNTIME_DIRECTORY="+openDir(t))
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, c.Start())
	stop = func() {
		_ = c.Process.Kill()
		_ = c.Wait() // which reports the signal
	}
	t.Cleanup(func() {
		if stop(); t.Failed() {
			t.Log(log.String())
		}
	})
	return stop
}

func TestMemifWithDPDK(t *testing.T) {
	needs.Programs(t, "dpdk-testpmd")
	for _, c := range []struct{ ours, theirs string }{
		{"master rx-mode interrupt", "role=client,bsize=512"},
		{"master rx-mode polling", "role=client"},
		{"slave rx-mode interrupt buffer-size 512", "role=server"},
		{"slave rx-mode polling", "role=server"},
	} {
		t.Run(c.ours, func(t *testing.T) {
			path := filepath.Join(openDir(t), "memif")
			d := start(t, fmt.Sprintf(`create memif socket id 1 filename %s
create interface memif socket-id 1 id 3 %s name link secret word rx-queues 2 tx-queues 2
set interface ip address link 10.0.0.1/24
set interface state link up`, path, c.ours), "--workers", "2")
			for range 2 { // the second time, after the peer was killed
				stop := testpmd(t, "id=3,secret=word,socket="+path+","+c.theirs, "--forward-mode=icmpecho", "--rxq=2", "--txq=2")
				d.awaitLink("link", "up", "2 rx and 2 tx queues")
				eventually(t, func() error {
					_, err := d.Ctl(patiently(t), "ping 10.0.0.2 size 1400 repeat 1")
					return err
				})
				stop()
				d.awaitLink("link", "no-carrier", "")
				if strings.Contains(c.theirs, "server") {
					must(t, os.Remove(path)) // DPDK does not replace a stale socket
				}
			}
			d.wantNoLeak()
		})
	}
}

func TestCheckAndReplayOpenNoMemifSocket(t *testing.T) {
	path := filepath.Join(openDir(t), "missing", "memif") // a daemon could not make it
	config := file(t, "weft.conf", "create memif socket id 1 filename "+path+"\ncreate interface memif socket-id 1 master name link")
	capture := file(t, "in.pcap", packets.Capture(packets.Spaced(packets.Between("10.0.0.2:1", "10.0.0.3:2").UDP(nil))...))
	weft(t, "check", config).succeeds()
	weft(t, "replay", config, "--in", "link="+capture).succeeds()
	weft(t, "run", config, "--socket", filepath.Join(openDir(t), "ctl")).fails("weft.conf:2", "cannot make the memif socket")
}
