package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/test/lab"
	"weft/test/packets"
)

// inExample runs weft in a copy of an example's folder, and so keeps the files that it writes out of the tree.
func inExample(t *testing.T, name string) launch {
	t.Helper()
	dir := openDir(t)
	must(t, os.CopyFS(dir, os.DirFS("../../examples/"+name)))
	return launch{dir: dir}
}

type setMember struct{ Member, Expires string }

func TestScanBlockingExample(t *testing.T) {
	t.Parallel()
	var frames []packets.Timed
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	knock := func(at time.Duration, src string, port int) {
		server := "192.0.2.80"
		if strings.Contains(src, ":") {
			server = "2001:db8:1::80"
		}
		frame := packets.Between(endpoint(src, 1024+len(frames)), endpoint(server, port)).TCP(packets.Segment{Flags: "S"})
		frames = append(frames, packets.Timed{At: began.Add(at), Frame: frame})
	}
	// The last three are forged: a trusted host, and the next hops, of which one shares the router's /64.
	scanners := []string{"203.0.113.9", "2001:db8:bad::1", "203.0.113.53", "198.51.100.1", "2001:db8:2::1"}
	for port := range 150 {
		for _, src := range scanners {
			knock(time.Duration(port)*time.Millisecond, src, 1000+port)
		}
	}
	callers := slices.Concat(scanners, []string{"2001:db8:bad::2", "203.0.113.10"})
	for _, at := range []time.Duration{10 * time.Second, 10 * time.Minute, 12 * time.Minute} {
		for _, src := range callers {
			knock(at, src, 443)
		}
	}
	spared := []string{"203.0.113.53", "198.51.100.1", "2001:db8:2::1", "203.0.113.10"}
	want, in := slices.Sorted(slices.Values(slices.Concat(spared, spared, callers))), file(t, "in.pcap", packets.Capture(frames...))
	for _, workers := range []string{"1", "2"} {
		out := filepath.Join(t.TempDir(), "out.pcap")
		inExample(t, "scan-blocking").weft(t, "replay", "weft.conf", "--in", "wan="+in, "--out", "lan="+out, "--workers", workers).succeeds()
		var got []string
		for _, p := range captured(t, out) {
			got = append(got, p.NetworkLayer().NetworkFlow().Src().String())
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("with %s workers these reached the server:\n%v, want\n%v", workers, got, want)
		}
	}
}

func TestCustomerAccountingExample(t *testing.T) {
	t.Parallel()
	var up, down [][]byte
	for i, host := range []string{"192.0.2.1", "192.0.2.2", "2001:db8:100::1", "192.0.2.17", "192.0.2.199", "192.0.2.200", "192.0.2.99"} {
		far := "203.0.113.1"
		if strings.Contains(host, ":") {
			far = "2001:db8:9::1"
		}
		ip := packets.Between(endpoint(host, 4000), endpoint(far, 53))
		up, down = append(up, ip.Sized(100*(1+i))), append(down, ip.Reversed().Sized(1000))
	}
	example := inExample(t, "customer-accounting")
	example.weft(t, "replay", "weft.conf", "--in", "access="+capture(t, up...), "--in", "core="+capture(t, down...), "--workers", "2").succeeds()
	for name, want := range map[string]string{
		"sent.csv":     "[[  1 700] [Bakery basic 3 600] [Café, north basic 1 400] [Library fibre 1 600] [School fibre 1 500]]",
		"received.csv": "[[  1 1000] [Bakery basic 3 3000] [Café, north basic 1 1000] [Library fibre 1 1000] [School fibre 1 1000]]",
	} {
		rows, err := csv.NewReader(bytes.NewReader(read(t, filepath.Join(example.dir, name)))).ReadAll()
		must(t, err)
		for i := range rows {
			rows[i] = rows[i][2:6]
		}
		if slices.SortFunc(rows[1:], slices.Compare); fmt.Sprint(rows[1:]) != want {
			t.Errorf("%s has %v, want %s", name, rows, want)
		}
	}
}

func TestBlocksOutlastTheProcess(t *testing.T) {
	t.Parallel()
	const config = `stream add pings from packets where in = lan and proto = icmp
stream add twice match pings then pings on src within 1h to set noisy for 1h
firewall default forward permit
firewall add deny src set noisy stateless name noisy
`
	n, dir := newNetwork(t, 2), openDir(t)
	d := n.route(config, "--state-dir", dir)
	ping := func() { n.run(n.Client, "ping", "-c", "1", "-W", "20", lab.Server4) }
	ping()
	d.stop()
	d = n.route(config, "--state-dir", dir, "--workers", "1")
	ping() // the second of the pattern
	var blocked []setMember
	eventually(t, func() error {
		if blocked = show[setMember](d, "show firewall set noisy"); len(blocked) != 1 || blocked[0].Member != lab.Client4+"/32" {
			return fmt.Errorf("the set has %v", blocked)
		}
		return nil
	})
	wantBlocked := func() {
		t.Helper()
		wantText(t, d.ctl("explain from lan icmp "+lab.Client4+" "+lab.Server4).succeeds(), "rule noisy")
	}
	wantBlocked()
	d = launch{host: n.Router}.takeOver(d, "", "--state-dir", dir, "--workers", "2")
	wantBlocked()
	d.stop()
	d = n.route(config, "--state-dir", dir)
	wantBlocked()
	d.ctl("clear firewall set noisy " + lab.Client4).succeeds()
	ping()
}
