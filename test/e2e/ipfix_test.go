package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

// nfcapd starts a collector on a host's loopback. The function stops it, and returns the packets
// and bytes that nfdump finds for a filter.
func nfcapd(t *testing.T, host *lab.Host) (totals func(filter string) [2]int) {
	t.Helper()
	needs.Programs(t, "nfcapd", "nfdump")
	dir, log := openDir(t), &strings.Builder{}
	c := exec.CommandContext(t.Context(), "nfcapd", "-b", "127.0.0.1", "-p", "4739", "-B", "4000000", "-w", dir)
	c.Stdout, c.Stderr = log, log
	must(t, host.Do(c.Start))
	socket := func(queued string) func() error {
		return func() error {
			if table := string(read(t, fmt.Sprint("/proc/", c.Process.Pid, "/net/udp"))); !strings.Contains(table, ":1283 00000000:0000 07 00000000:"+queued) {
				return fmt.Errorf("nfcapd is not ready:\n%s", table)
			}
			return nil
		}
	}
	eventually(t, socket(""))
	return func(filter string) (sum [2]int) {
		if c.ProcessState == nil {
			eventually(t, socket("00000000"))
			must(t, c.Process.Signal(syscall.SIGTERM), c.Wait())
			wantText(t, log.String(), "Bad Packets: 0")
		}
		for line := range strings.Lines(printed(t, "nfdump", "-R", dir, "-q", "-N", "-o", "fmt:%pkt %byt", filter)) {
			var count, bytes int
			_, _ = fmt.Sscan(line, &count, &bytes) // it says so in words if there are none
			sum[0], sum[1] = sum[0]+count, sum[1]+bytes
		}
		return sum
	}
}

func printed(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(patiently(t), program, args...).Output()
	must(t, err)
	return string(out)
}

// mixedCapture has both IP versions, flows that outlast the timeouts, fragments and ICMP errors.
func mixedCapture(t *testing.T) string {
	t.Helper()
	var frames []packets.Timed
	for i := range 3000 {
		p := packets.Between(fmt.Sprint("10.0.0.5:", 1000+i%150), "203.0.113.9:7000")
		if i%3 == 0 {
			p = packets.Between(fmt.Sprint("[2001:db8:1::5]:", 1000+i%150), "[2001:db8:9::9]:7000")
		}
		if i%7 < 3 {
			p = p.Reversed()
		}
		frame := [...][]byte{
			p.Sized(100 + i%900), p.Sized(1400), p.TCP(packets.Segment{Flags: "S", Seq: uint32(i / 1000)}), p.TCP(packets.Segment{Flags: "A", Data: i % 500}),
			p.TCP(packets.Segment{Flags: "R"}), p.Echo(1), p.EchoReply(1), p.Unreachable(p.Reversed().UDP(nil)),
			packets.AsFragment(p.UDP(make([]byte, 64)), 0, true), packets.AsFragment(p.UDP(make([]byte, 64)), 72, false), p.Sized(200),
		}[i%11]
		frames = append(frames, packets.Timed{At: time.Unix(1_700_000_000, 0).Add(time.Duration(i) * 90 * time.Millisecond), Frame: frame})
	}
	return file(t, "mixed.pcap", packets.Capture(frames...))
}

const watching = "create interface pcap name tap\nset interface mode tap monitor\nset interface state tap up\n"

func TestNfdumpTotalsEqualTsharks(t *testing.T) {
	needs.Programs(t, "tshark")
	host, capture := newNetwork(t, 1).Router, mixedCapture(t)
	want := map[string][2]int{}
	for line := range strings.Lines(printed(t, "tshark", "-r", capture, "-T", "fields", "-E", "occurrence=f", "-e", "ip.len", "-e", "ipv6.plen")) {
		four, six, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		family, header := "ipv4", 0
		if four == "" {
			family, header = "ipv6", 40
		}
		length, err := strconv.Atoi(four + six)
		must(t, err)
		want[family] = [2]int{want[family][0] + 1, want[family][1] + header + length}
	}
	totals := nfcapd(t, host)
	config := file(t, "weft.conf", watching+"ipfix add nfcapd udp 127.0.0.1 rate 500")
	for _, flag := range []string{"--connect=false", "--connect"} { // the first must add nothing
		launch{host: host}.weft(t, "replay", config, "--in", "tap="+capture, "--workers", "2", flag).succeeds()
	}
	for family, sum := range want {
		if got := totals(family); got != sum || len(want) != 2 {
			t.Errorf("%s: nfdump has %v packets and bytes, and tshark %v", family, got, sum)
		}
	}
	launch{host: host}.weft(t, "replay", config, "--in", "tap="+capture, "--connect").fails("collector nfcapd", "refused")
}

func TestTsharkReadsAnIPFIXFileWithoutComplaint(t *testing.T) {
	needs.Programs(t, "tshark")
	config := file(t, "weft.conf", lab.Routing+"ip route add 0.0.0.0/0 via 198.18.0.2 wan\nip route add ::/0 via 2001:db8:2::2 wan\n"+
		"set interface nat44 in lan out wan\nnat44 add interface address wan\nset nat44 port-block size 64\nset nat44 quota flows 50\n")
	path, capture := filepath.Join(openDir(t), "out.ipfix"), mixedCapture(t)
	args := []string{"replay", config, "--in", "auto=" + capture, "--workers", "2", "--ipfix", path}
	weft(t, args...).succeeds()
	first := read(t, path)
	weft(t, args...).fails("--overwrite")
	if weft(t, append(args, "--overwrite")...).succeeds(); string(read(t, path)) != string(first) {
		t.Error("a second replay has given other bytes")
	}
	if complaints := printed(t, "tshark", "-r", path, "-Y", "_ws.expert || _ws.malformed || !cflow"); complaints != "" {
		t.Error(complaints)
	}
	wantText(t, printed(t, "tshark", "-r", path, "-V", "-c", "300"), "IfName: lan", "NAT44 session create", "Port block allocation", "Maximum entries per user", "Post NAT Source IPv4 Address: 198.18.0.1")
}

func TestIPFIXCountsEachPacketOnceAcrossATakeoverAndAStop(t *testing.T) {
	n := newNetwork(t, 1)
	totals := nfcapd(t, n.Router)
	const more = "firewall add permit from lan\nipfix add nfcapd udp 127.0.0.1\nset ipfix active-timeout 1s\n"
	d := n.route(more)
	n.wantTraffic()
	server, err := n.Server.ListenUDP(patiently(t), endpoint(lab.Server4, 7000))
	must(t, err)
	defer server.Close()
	client, err := n.Client.Dial(patiently(t), "udp", endpoint(lab.Server4, 7000))
	must(t, err)
	defer client.Close()
	must(t, server.SetDeadline(time.Now().Add(3*patience)))
	finish := keepUp(t, func(int) error {
		time.Sleep(time.Millisecond)
		if _, err := client.Write(make([]byte, 72)); err != nil {
			return err
		}
		_, _, err := server.ReadFrom(make([]byte, 100))
		return err
	})
	time.Sleep(1500 * time.Millisecond)
	d = launch{host: n.Router}.takeOver(d, lab.Routing+more)
	d.script("ipfix del nfcapd", "ipfix add nfcapd udp 127.0.0.1 rate 999").succeeds()
	time.Sleep(300 * time.Millisecond)
	sent := finish()
	d.stop()
	if got := totals("proto udp and dst port 7000"); got != [2]int{sent, 100 * sent} {
		t.Errorf("%d packets passed, and nfdump has %v", sent, got)
	}
}

func TestIPFIXWaitsForACollectorThatIsDown(t *testing.T) {
	type row struct {
		State                 string
		Records, Queued, Lost int
	}
	n := newNetwork(t, 1)
	d := n.route("ipfix add a tcp 127.0.0.1\nipfix add b udp 127.0.0.1\nset ipfix idle-timeout 1s\n")
	await := func(state string, holds func(row) bool) {
		t.Helper()
		eventually(t, func() error {
			if rows := show[row](d, "show ipfix"); rows[0].State != state || rows[1].State != state || !holds(rows[0]) || !holds(rows[1]) {
				return fmt.Errorf("the collectors are %+v", rows)
			}
			return nil
		})
	}
	n.wantTraffic()
	await("failing", func(r row) bool { return r.Queued >= 4 && r.Records == 0 })
	totals := nfcapd(t, n.Router)
	listener, err := n.Router.Listen(patiently(t), "127.0.0.1:4739")
	must(t, err)
	defer listener.Close()
	await("ok", func(r row) bool { return r.Queued == 0 && r.Records >= 4 && r.Lost == 0 })
	if got := totals("proto tcp"); got[1] < 200_000 {
		t.Errorf("nfdump has %v", got)
	}
	for range 2 { // each connection starts afresh
		var conn net.Conn
		conn, err = listener.Accept()
		must(t, err)
		start := make([]byte, 18)
		_, err = io.ReadFull(conn, start)
		must(t, err, conn.Close())
		if string(start[8:12]) != "\x00\x00\x00\x00" || start[17] != 2 {
			t.Errorf("a connection starts % x", start)
		}
		n.wantTraffic()
	}
}

func TestIPFIXFollowsARotatedFile(t *testing.T) {
	n, path := newNetwork(t, 1), filepath.Join(openDir(t), "flows.ipfix")
	d := n.route("ipfix add a file " + path + "\n")
	must(t, os.Rename(path, path+".1"))
	n.wantTraffic()
	if d.stop(); len(read(t, path)) < 800 {
		t.Errorf("the new file has %d bytes", len(read(t, path)))
	}
}
