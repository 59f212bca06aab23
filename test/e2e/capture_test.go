package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"weft/nodes/capture/pcap"
	"weft/test/lab"
	"weft/test/needs"
)

// capturing starts `weft capture`, and returns once it is under way.
func capturing(t *testing.T, d *daemon, args ...string) (c *exec.Cmd, stream io.Reader, stderr *bytes.Buffer) {
	t.Helper()
	c, stderr = exec.CommandContext(patiently(t), binary, append([]string{"capture", "--socket", d.Socket}, args...)...), &bytes.Buffer{}
	c.Stderr = stderr
	pipe, err := c.StdoutPipe()
	must(t, err, c.Start())
	buffered := bufio.NewReader(pipe)
	if _, err := buffered.Peek(1); err != nil {
		t.Fatalf("%v: %v: %s", err, c.Wait(), stderr)
	}
	return c, buffered, stderr
}

func tsharkFields(t *testing.T, stream io.Reader, fields ...string) string {
	t.Helper()
	args := []string{"-n", "-r", "-", "-T", "fields", "-E", "separator=|"}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	c := exec.CommandContext(patiently(t), "tshark", args...)
	c.Stdin = stream
	out, err := c.Output()
	must(t, err)
	return string(out)
}

func TestTsharkReadsALiveCaptureOfDrops(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	n := newNetwork(t, 2)
	d := n.route("firewall add deny proto udp dport 23\n"+outbound+"ip route add 203.0.113.0/24 via drop\n", "--workers", "2")
	c, stream, stderr := capturing(t, d, "drops", "count", "2", "udp")
	for _, to := range []string{lab.Server4 + ":23", "203.0.113.1:9"} {
		conn, err := n.Client.Dial(patiently(t), "udp", to)
		must(t, err)
		_, err = conn.Write([]byte("hello"))
		must(t, err, conn.Close())
	}
	wantText(t, tsharkFields(t, stream, "frame.interface_name", "ip.dst", "frame.comment", "_ws.malformed"),
		"lan|"+lab.Server4+"|firewall: dropped: denied|\n", "lan|203.0.113.1|ip4-unroutable: dropped: route says drop|\n")
	must(t, c.Wait())
	wantText(t, stderr.String(), "2 packets captured, 0 copies lost")
}

func TestCaptureAtAnInterfaceHasBothDirections(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	n := newNetwork(t, 1)
	c, stream, _ := capturing(t, n.route(outbound), "interface wan count 2 icmp")
	_, err := lab.Ping(patiently(t), n.Client, lab.Server4)
	must(t, err)
	if got, want := tsharkFields(t, stream, "frame.interface_name", "frame.packet_flags_direction", "icmp.type", "ip.ttl"),
		"wan|0x00000002|8|63\nwan|0x00000001|0|64\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	must(t, c.Wait())
}

// feeding returns the commands that send a capture of so many packets through an offline daemon.
func feeding(t *testing.T, packets int) []string {
	t.Helper()
	return []string{"create interface pcap name feed in " + datagrams(t, packets), "set interface state feed up"}
}

func TestStalledCaptureLosesCopiesAndNoTraffic(t *testing.T) {
	t.Parallel()
	const sent = 100_000
	d := start(t, offline("", ""))
	c, stream, stderr := capturing(t, d, "tx")
	d.script(feeding(t, sent)...).succeeds()
	d.awaitSent(sent)
	seen := &pcap.Relay{Next: func(int64) (io.Writer, error) { return io.Discard, nil }}
	for seen.Packets+seen.Lost < sent {
		_, err := io.CopyN(seen, stream, 4)
		must(t, err)
	}
	must(t, c.Process.Signal(os.Interrupt), c.Wait())
	if wantText(t, stderr.String(), fmt.Sprint(seen.Packets, " packets captured, ", sent-seen.Packets, " copies lost")); seen.Lost == 0 {
		t.Error("the reader never fell behind")
	}
}

func TestCaptureRotatesAndKeepsTheLatestFiles(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	d, dir := start(t, offline("", "")), t.TempDir()
	c := exec.CommandContext(patiently(t), binary, "capture", "--socket", d.Socket, "-w", dir+"/x.pcapng", "--rotate-mb", "1", "--keep", "2", "tx count 15000")
	must(t, c.Start())
	eventually(t, func() error { _, err := os.Stat(dir + "/x-00001.pcapng"); return err })
	weft(t, "capture", "--socket", d.Socket, "-w", dir+"/x-00001.pcapng").fails("exists")
	d.script(feeding(t, 15000)...).succeeds()
	must(t, c.Wait())
	kept, _ := filepath.Glob(dir + "/*")
	if len(kept) != 2 || filepath.Base(kept[0]) == "x-00001.pcapng" {
		t.Fatalf("it kept %v", kept)
	}
	for _, path := range kept {
		wantText(t, tsharkFields(t, bytes.NewReader(read(t, path)), "frame.interface_name", "frame.comment"), "wan|wan-tx\n")
	}
}

func TestBadCapturesAreRefused(t *testing.T) {
	t.Parallel()
	d := start(t, offline("", ""))
	for words, cause := range map[string]string{
		"interface moon": "no interface moon", "node moon": "no node moon", "reason moon": "contains moon", "drops tx": "rx and tx",
		"count 0": "count must be", "snaplen 3": "bytes must be", "hots x": "not a condition",
	} {
		weft(t, "capture", "--socket", d.Socket, words).fails(cause)
	}
}
