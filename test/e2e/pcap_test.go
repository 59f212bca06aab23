package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/gopacket/pcapgo"

	"weft/test/lab"
	"weft/test/packets"
)

// offline is [lab.Routing] with files for devices. Each argument is what follows an interface's name.
func offline(lan, wan string) string {
	return strings.NewReplacer("af_xdp host-if eth1 name lan", "pcap name lan "+lan, "af_xdp host-if eth2 name wan", "pcap name wan "+wan).
		Replace(lab.Routing)
}

// datagrams returns a capture of one flow, whose packets are numbered.
func datagrams(t *testing.T, count int) string {
	t.Helper()
	flow, frames := packets.Between(lab.Client4+":1000", lab.Server4+":7"), make([][]byte, count)
	for i := range frames {
		frames[i] = flow.UDP(fmt.Appendf(nil, "%0100d", i))
	}
	return capture(t, frames...)
}

func (d *daemon) awaitSent(least int) {
	const name = "wan"
	d.t.Helper()
	eventually(d.t, func() error {
		if link := d.link(name); link.Tx < least {
			return fmt.Errorf("got %+v, want %d packets sent", link, least)
		}
		return nil
	})
}

func TestPcapInterfacesLoseNothing(t *testing.T) {
	t.Parallel()
	const count = 20_000 // more than there are buffers
	in := datagrams(t, count)
	for _, workers := range []string{"1", "2"} {
		out := filepath.Join(openDir(t), "out.pcap")
		d := start(t, offline("in "+in, "out "+out)+outbound, "--workers", workers, "--buffers", "8192")
		d.awaitLink("lan", "up", "read to the end")
		d.awaitSent(count)
		d.ctl("firewall del outbound").succeeds()
		d.wantNoLeak()
		frames := captured(t, out)
		for i, frame := range frames {
			if got := string(frame.TransportLayer().LayerPayload()); got != fmt.Sprintf("%0100d", i) {
				t.Fatalf("%s workers: packet %d is %s", workers, i, got)
			}
		}
		if len(frames) != count {
			t.Errorf("%s workers: %d packets were written", workers, len(frames))
		}
	}
}

func TestPcapInterfaceWaitsToBeUpAndReportsACutFile(t *testing.T) {
	t.Parallel()
	whole, dir := read(t, datagrams(t, 10)), openDir(t)
	must(t, os.WriteFile(filepath.Join(dir, "cut.pcap"), whole[:len(whole)-1], 0o644))
	d := start(t, "")
	// Relative paths start where they were typed, not where the daemon is.
	d.ctlAs(launch{dir: dir, stdin: offline("in cut.pcap", "out out.pcapng") + "set interface state lan down"}).succeeds()
	d.awaitLink("lan", "down", "cut short")
	if lan := d.link("lan"); lan.Rx != 0 {
		t.Errorf("an interface that is down has received: %+v", lan)
	}
	d.ctl("set interface state lan up").succeeds()
	d.awaitSent(9)
	d.stop()
	if frames := captured(t, filepath.Join(dir, "out.pcapng")); len(frames) != 9 {
		t.Errorf("%d packets were written, want 9", len(frames))
	}
}

func TestPcapInterfacesHarmNoFile(t *testing.T) {
	t.Parallel()
	in, notes, dir := datagrams(t, 10), file(t, "notes.txt", "not a capture"), openDir(t)
	must(t, os.Symlink(dir, filepath.Join(dir, "here")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	before := slices.Concat(read(t, in), read(t, notes))
	d := start(t, "")
	for cause, script := range map[string]string{
		"will not overwrite":    offline("", "out "+notes),
		"both read and written": offline("in "+in+" out "+in, ""),
		"uses the same file":    offline("out "+dir+"/new.pcap", "out "+dir+"/here/new.pcap"),
		"nothing reads":         offline("", "out "+dir+"/pipe"),
		"no such file":          offline("out "+in, "in missing.pcap"),
		"not a regular file":    offline("out "+dir+"/new.pcap", "in "+dir),
	} {
		d.script(script).fails(cause)
	}
	if left, err := filepath.Glob(dir + "/*.pcap"); err != nil || len(left) > 0 || !slices.Equal(before, slices.Concat(read(t, in), read(t, notes))) {
		t.Errorf("a file has changed, or is left: %q, %v", left, err)
	}
	d.wantNoLeak()
}

func TestDaemonKeepsEarlierCaptures(t *testing.T) {
	out := filepath.Join(openDir(t), "out.pcap")
	for _, count := range []int{3, 5, 7} {
		d := start(t, offline("in "+datagrams(t, count), "out "+out))
		d.awaitSent(count)
		d.stop()
	}
	for suffix, want := range map[string]int{".1": 3, ".2": 5, "": 7} {
		if got := len(captured(t, out+suffix)); got != want {
			t.Errorf("out.pcap%s has %d packets, want %d", suffix, got, want)
		}
	}
}

// stalledPipe starts a daemon that has much more to write than a pipe holds, and returns the pipe.
func stalledPipe(t *testing.T, count int) (*daemon, *os.File) {
	t.Helper()
	path := filepath.Join(openDir(t), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	d := start(t, offline("in "+datagrams(t, count), "out "+path))
	d.awaitSent(1000)
	return d, pipe
}

func TestPcapInterfaceWaitsForASlowReader(t *testing.T) {
	t.Parallel()
	const count = 10_000
	d, pipe := stalledPipe(t, count)
	d.wantAsleep()
	must(t, pipe.SetReadDeadline(time.Now().Add(patience)))
	reader, err := pcapgo.NewReader(pipe)
	must(t, err)
	for i := range count {
		if _, _, err := reader.ReadPacketData(); err != nil {
			t.Fatalf("after %d packets: %v", i, err)
		}
	}
	d.wantNoLeak()
}

func TestStalledReaderCannotHangTheDaemon(t *testing.T) {
	t.Parallel()
	d, _ := stalledPipe(t, 10_000)
	d.ctl("delete interface wan").succeeds()
	wantText(t, d.Log(), "capture failed")
	d.wantNoLeak()
}
