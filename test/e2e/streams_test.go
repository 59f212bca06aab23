package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"weft/test/kit"
	"weft/test/lab"
	"weft/test/packets"
)

type streamRow struct {
	Start, Src, ID string
	Count          int
	Incomplete     bool
}

func streamRows(t *testing.T, path string) (rows []streamRow) {
	t.Helper()
	for line := range strings.Lines(string(read(t, path))) {
		rows = append(rows, decode[streamRow](t, line))
	}
	return rows
}

func TestAReplayClosesWindowsAndAltersNoFile(t *testing.T) {
	t.Parallel()
	var frames [][]byte
	for port := range 101 {
		frames = append(frames, packets.Between("10.0.0.2:1", fmt.Sprint("198.18.0.9:", 1+port)).TCP(packets.Segment{Flags: "S"}))
	}
	l, in := launch{dir: openDir(t)}, "lan="+file(t, "in.pcap", packets.Capture(packets.Spaced(frames...)...))
	config := file(t, "weft.conf", kit.Routing+`firewall default forward deny
stream add talkers from packets by src window tumbling 10s count sum bytes to jsonl talkers.jsonl
stream add scans from flows by src window hopping 60s every 10s distinct dport having distinct_dport > 100 to csv scans.csv
`)
	talkers := filepath.Join(l.dir, "talkers.jsonl")
	l.weft(t, "check", config).succeeds()
	l.weft(t, "replay", config, "--in", in, "--against", config).succeeds()
	if made, _ := os.ReadDir(l.dir); len(made) > 0 {
		t.Errorf("looking has made %v", made)
	}
	wantText(t, l.weft(t, "replay", config, "--in", in, "-e", "show stream talkers").succeeds(), "SUM_BYTES", "4040")
	first := string(read(t, talkers))
	wantText(t, first, `{"start":"2023-11-14T22:13:20Z","end":"2023-11-14T22:13:30Z","src":"10.0.0.2","count":101,"sum_bytes":4040,`)
	if scans := string(read(t, filepath.Join(l.dir, "scans.csv"))); strings.Count(scans, ",10.0.0.2,101,") != 6 {
		t.Errorf("the scans are\n%s", scans)
	}
	must(t, os.WriteFile(talkers, []byte("kept"), 0o644))
	if o := l.weft(t, "replay", config, "--in", in); o.status != 0 || !strings.Contains(o.stderr, "--overwrite") || string(read(t, talkers)) != "kept" {
		t.Error(o)
	}
	if l.weft(t, "replay", config, "--in", in, "--overwrite", "--workers", "2").succeeds(); string(read(t, talkers)) != first {
		t.Errorf("got %s\nwant %s", read(t, talkers), first)
	}
}

func TestLatenessDependsOnNeitherVectorsNorWorkers(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(8, 8))
	var frames []packets.Timed
	for i := range 3000 {
		frame := packets.Between(fmt.Sprintf("10.0.0.%d:1", 2+rng.IntN(5)), fmt.Sprint("198.18.0.9:", 1+rng.IntN(3))).UDP(nil)
		frames = append(frames, packets.Timed{At: time.UnixMilli(1_700_000_000_000 + int64(3*i-rng.IntN(600))), Frame: frame})
	}
	const late = " lateness 100ms count\n"
	config := file(t, "weft.conf", kit.Routing+"stream add a from packets where port 1 by src window hopping 300ms every 100ms revise 200ms"+late+
		"stream add b from packets by src window session 20ms"+late)
	args := []string{"replay", config, "--in", "lan=" + file(t, "in.pcap", packets.Capture(frames...)), "--json", "-e", "show stream a", "-e", "show stream b"}
	first := weft(t, args...)
	wantText(t, first.stdout+first.stderr, `"revision":1`, "has left events out")
	for _, flags := range []string{"--vector-size 1", "--vector-size 7 --workers 2"} {
		if weft(t, append(args, strings.Fields(flags)...)...).stdout != first.stdout {
			t.Errorf("with %s the rows differ", flags)
		}
	}
}

// sendDatagrams returns once the router has received them all.
func (n network) sendDatagrams(d *daemon, count int) {
	n.t.Helper()
	events := func() int { return show[struct{ Events int }](d, "show streams")[0].Events }
	before := events()
	for i := range count {
		conn, err := n.Client.Dial(patiently(n.t), "udp", versions()[i%2].serverPort(9))
		must(n.t, err)
		_, err = conn.Write(make([]byte, i))
		must(n.t, err, conn.Close())
		time.Sleep(3 * time.Millisecond)
	}
	eventually(n.t, func() error {
		if got := events() - before; got != count {
			return fmt.Errorf("%d of %d datagrams have been counted", got, count)
		}
		return nil
	})
}

func TestReplayingACaptureGivesTheLiveRows(t *testing.T) {
	t.Parallel()
	const datagrams, query = 200, " from packets where udp and port 9 by src window "
	const streams = "stream add fixed" + query + "hopping 100ms every 50ms count sum bytes distinct sport\nstream add bursts" + query + "session 7ms count\n"
	n := newNetwork(t, 2)
	d := n.route(streams, "--workers", "2")
	n.wantTraffic()
	c, stream, _ := capturing(t, d, "interface", "lan", "rx", "count", fmt.Sprint(datagrams), "udp", "port", "9")
	n.sendDatagrams(d, datagrams)
	capture, err := io.ReadAll(stream)
	must(t, err, c.Wait())
	for _, name := range []string{"fixed", "bursts"} {
		replayed := weft(t, "replay", file(t, "weft.conf", lab.Routing+streams), "--in", "lan="+file(t, "in.pcapng", capture), "--json", "-e", "show stream "+name).succeeds()
		wantText(t, replayed, lab.Client4, lab.Client6)
		eventually(t, func() error {
			if live := d.ctl("--json", "show stream "+name).succeeds(); live != replayed {
				return fmt.Errorf("live:\n%s\nreplayed:\n%s", live, replayed)
			}
			return nil
		})
	}
}

func TestOpenWindowsOutlastTheDaemon(t *testing.T) {
	t.Parallel()
	n, dir, path := newNetwork(t, 1), openDir(t), filepath.Join(openDir(t), "rows.jsonl")
	config := "stream add s from packets where udp and port 9 window tumbling 1000h count to jsonl " + path + "\n"
	wantOpen := func(d *daemon, count int, incomplete bool) {
		t.Helper()
		if rows := show[streamRow](d, "show stream s open"); len(rows) != 1 || rows[0].Count != count || rows[0].Incomplete != incomplete {
			t.Fatalf("got %+v, want a count of %d", rows, count)
		}
	}
	d := n.route(config, "--state-dir", dir)
	n.wantTraffic()
	n.sendDatagrams(d, 10)
	d = launch{host: n.Router}.takeOver(d, "", "--state-dir", dir)
	n.sendDatagrams(d, 10)
	wantOpen(d, 20, false)
	d.stop()
	d = n.route(config, "--state-dir", dir, "--workers", "2")
	wantOpen(d, 20, false)
	d.kill()
	d = n.route(config, "--state-dir", dir)
	wantOpen(d, 20, true)
	if d.stop(); len(streamRows(t, path)) > 0 {
		t.Errorf("a window that was saved has also been closed: %s", read(t, path))
	}

	d = n.route(config) // with nowhere to save them, a stop closes windows early
	n.wantTraffic()
	n.sendDatagrams(d, 4)
	d.stop()
	if rows := streamRows(t, path); len(rows) != 1 || rows[0].Count != 4 || !rows[0].Incomplete {
		t.Errorf("got %+v", rows)
	}
}
