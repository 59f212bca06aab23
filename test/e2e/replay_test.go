package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"

	"weft/test/lab"
	"weft/test/needs"
	"weft/test/packets"
)

// The size of what conversations returns.
const conversing, framesOut, framesBack = 2 * 2 * 20, 2 * 20 * (3 + 2), 2 * 20 * (2 + 1)

// conversations returns a TCP connection and a UDP exchange from each of 20 clients, in each IP version.
func conversations() (frames [][]byte) {
	for i := range 20 {
		for _, v := range versions() {
			client, server := fmt.Sprint(v.client, i), v.server
			web, udp := packets.Between(endpoint(client, 40000), endpoint(server, 80)), packets.Between(endpoint(client, 40000), endpoint(server, 7))
			frames = append(frames,
				web.TCP(packets.Segment{Flags: "S", Window: 1000}),
				udp.UDP(make([]byte, 100)),
				web.Reversed().TCP(packets.Segment{Flags: "SA", Ack: 1, Window: 1000}),
				web.TCP(packets.Segment{Flags: "A", Seq: 1, Ack: 1, Window: 1000}),
				udp.Reversed().UDP(make([]byte, 200)),
				web.TCP(packets.Segment{Flags: "PA", Seq: 1, Ack: 1, Window: 1000, Data: 500}),
				web.Reversed().TCP(packets.Segment{Flags: "A", Seq: 1, Ack: 501, Window: 1000}),
				udp.UDP(make([]byte, 100)))
		}
	}
	return frames
}

func capture(t *testing.T, frames ...[]byte) string {
	t.Helper()
	return file(t, "in.pcap", packets.Capture(packets.Spaced(frames...)...))
}

// captured reads a file that weft has written.
func captured(t *testing.T, path string) (frames []gopacket.Packet) {
	t.Helper()
	var source gopacket.PacketDataSource
	var err error
	if content := bytes.NewReader(read(t, path)); strings.HasSuffix(path, ".pcapng") {
		source, err = pcapgo.NewNgReader(content, pcapgo.DefaultNgReaderOptions)
	} else {
		source, err = pcapgo.NewReader(content)
	}
	must(t, err)
	for decoder := gopacket.NewPacketSource(source, layers.LayerTypeEthernet); ; {
		frame, err := decoder.NextPacket()
		if errors.Is(err, io.EOF) {
			return frames
		}
		must(t, err)
		frames = append(frames, frame)
	}
}

type summary struct {
	Packets    []packetsRow
	Interfaces []interfaceRow
	Drops      []errorRow
	Flows      []flowRow
}

func TestReplayObserves(t *testing.T) {
	t.Parallel()
	in := capture(t, conversations()...)
	wantText(t, weft(t, "replay", in).succeeds(), "# packets", "# flows", lab.Client6+"0", "established")

	s := decode[summary](t, weft(t, "replay", "--json", in).succeeds())
	if s.Packets[0].Received != framesOut+framesBack || len(s.Drops) != 0 || len(s.Flows) != conversing {
		t.Fatalf("got %+v", s)
	}
	want := flowRow{Proto: "udp", Src: lab.Client4 + "0", Sport: 40000, Dst: lab.Server4, Dport: 7, Packets: 2, Bytes: 256, ReplyPackets: 1, ReplyBytes: 228}
	if !slices.ContainsFunc(s.Flows, func(f flowRow) bool { f.State = ""; return f == want }) {
		t.Errorf("no %+v in %+v", want, s.Flows)
	}

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(read(t, in))
	must(t, err, w.Close())
	both := decode[summary](t, launch{stdin: zipped.String()}.weft(t, "replay", "--json", in, "/dev/stdin").succeeds())
	if both.Packets[0].Received != 2*(framesOut+framesBack) || len(both.Flows) != conversing {
		t.Errorf("a file and its zipped copy in a pipe gave %+v and %d flows", both.Packets, len(both.Flows))
	}
}

func TestReplayAgreesWithTshark(t *testing.T) {
	t.Parallel()
	needs.Programs(t, "tshark")
	in := capture(t, conversations()...)
	var got, want []string
	for _, f := range decode[[]flowRow](t, weft(t, "replay", in, "--workers", "2", "--json", "-e", "show flows").succeeds()) {
		got = append(got, fmt.Sprintf("%s:%d %s:%d %d %d", f.Src, f.Sport, f.Dst, f.Dport, f.ReplyPackets, f.Packets))
	}
	table, err := exec.CommandContext(patiently(t), "tshark", "-n", "-q", "-r", in, "-z", "conv,tcp", "-z", "conv,udp").Output()
	must(t, err)
	for _, row := range regexp.MustCompile(`(\S+) +<-> (\S+) +(\d+) \S+ \w+ +(\d+) `).FindAllStringSubmatch(string(table), -1) {
		want = append(want, strings.Join(row[1:], " "))
	}
	slices.Sort(got)
	if slices.Sort(want); len(want) != conversing || !slices.Equal(got, want) {
		t.Errorf("weft has %q\ntshark has %q", got, want)
	}
}

func TestReplayRunsAConfiguration(t *testing.T) {
	t.Parallel()
	config, dir := file(t, "weft.conf", lab.Routing+outbound), openDir(t)
	request := packets.Between(lab.Client4+":1000", lab.Server4+":7")
	unasked := packets.Between(lab.Server4+":7", lab.Client4+":2000")
	frames := packets.Spaced(request.UDP([]byte("question")), unasked.UDP([]byte("unasked")), request.Reversed().UDP([]byte("answer")))
	lan, wan := file(t, "lan.pcap", packets.Capture(frames[0])), file(t, "wan.pcap", packets.Capture(frames[1:]...))

	// The reply's file is named first, and passes only if the files are merged by time.
	s := decode[summary](t, launch{dir: dir}.weft(t, "replay", config, "--json",
		"--in", "wan="+wan, "--in", "lan="+lan, "--out", "wan=wan.pcap", "--out", "lan=lan.pcapng").succeeds())
	if len(s.Drops) != 1 || s.Drops[0].Node != "firewall" || s.Drops[0].Count != 1 || len(s.Interfaces) != 2 {
		t.Errorf("got %+v", s)
	}
	for name, want := range map[string]struct {
		payload string
		in      packets.Timed
	}{"wan.pcap": {"question", frames[0]}, "lan.pcapng": {"answer", frames[2]}} {
		out := captured(t, filepath.Join(dir, name))
		if len(out) != 1 || string(out[0].TransportLayer().LayerPayload()) != want.payload ||
			out[0].NetworkLayer().(*layers.IPv4).TTL != 63 || !out[0].Metadata().Timestamp.Equal(want.in.At) {
			t.Errorf("%s has %v", name, out)
		}
	}
}

func TestReplayGivesTheSameBytesEachTime(t *testing.T) {
	t.Parallel()
	config, in := file(t, "weft.conf", lab.Routing+outbound), capture(t, conversations()...)
	for _, workers := range []string{"1", "3"} {
		dir := openDir(t) // the second run writes over the files of the first
		lan, wan := filepath.Join(dir, "lan.pcapng"), filepath.Join(dir, "wan.pcap")
		run := func() string {
			flows := weft(t, "replay", config, "--workers", workers, "--in", "auto="+in, "--out", "lan="+lan, "--out", "wan="+wan, "-e", "show flows")
			return flows.succeeds() + string(read(t, lan)) + string(read(t, wan))
		}
		if first := run(); run() != first {
			t.Errorf("%s workers: two runs differ", workers)
		}
		if out, back := len(captured(t, wan)), len(captured(t, lan)); out != framesOut || back != framesBack {
			t.Errorf("%s workers: %d frames went out and %d came back, want %d and %d", workers, out, back, framesOut, framesBack)
		}
	}
}

func TestReplayRunsCommandsAfterwards(t *testing.T) {
	t.Parallel()
	args := []string{"replay", file(t, "weft.conf", lab.Routing+outbound), "--in", "auto=" + capture(t, conversations()...)}
	out := weft(t, append(args, "--json", "--trace", "1", "-e", "show flows", "-e", "clear flows", "-e", "show flows", "-e", "show trace")...).succeeds()
	lines := slices.Collect(strings.Lines(out))
	if len(lines) != 4 || len(decode[[]flowRow](t, lines[0])) != conversing || lines[2] != "[]\n" {
		t.Fatalf("got:\n%s", out)
	}
	wantText(t, lines[3], "wan-tx")
	if out := weft(t, append(args, "-e", "show flows", "-e", "show nonsense")...).fails(`unexpected "nonsense"`); out != "" {
		t.Errorf("a misspelt command did not stop the run:\n%s", out)
	}
}

func TestReplayChecksOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	frame := packets.Between(lab.Client4+":1000", lab.Server4+":7").UDP(make([]byte, 100))
	frame[len(frame)-1]++
	args := []string{"replay", file(t, "weft.conf", lab.Routing), "--json", "--in", "lan=" + capture(t, frame)}
	for flag, sent := range map[string]int{"--workers=1": 1, "--verify-checksums": 0, "--check-macs": 0} {
		if s := decode[summary](t, weft(t, append(args, flag)...).succeeds()); s.Packets[0].Sent != sent {
			t.Errorf("%s: got %+v", flag, s)
		}
	}
}

func TestReplayOfACutFile(t *testing.T) {
	t.Parallel()
	frames := conversations()[:5]
	whole := read(t, capture(t, frames...))
	for _, missing := range []int{1, len(frames[4]), len(frames[4]) + 3} { // in a packet, just before it, and in its header
		cut := file(t, "cut.pcap", whole[:len(whole)-missing])
		if s := decode[summary](t, weft(t, "replay", "--json", cut).fails(cut, "cut short")); s.Packets[0].Received != 4 {
			t.Errorf("%d bytes short: got %+v", missing, s.Packets)
		}
	}
}

func TestReplayHarmsNoFile(t *testing.T) {
	t.Parallel()
	in, earlier, notes := capture(t, conversations()...), capture(t, conversations()[0]), file(t, "notes.txt", "not a capture")
	config := file(t, "weft.conf", lab.Routing+"create interface pcap name tap out "+earlier+"\nset interface state tap up\n")
	dir := openDir(t)
	alias, fresh := filepath.Join(dir, "alias.pcap"), filepath.Join(dir, "fresh.pcap")
	must(t, os.Symlink(in, alias), os.Symlink(dir, filepath.Join(dir, "here")))
	before := slices.Concat(read(t, in), read(t, earlier), read(t, notes), read(t, config))
	replay := func(flags ...string) outcome {
		return launch{dir: dir}.weft(t, append([]string{"replay", config, "--in", "auto=" + in}, flags...)...)
	}

	replay().succeeds()
	replay("--out", "wan="+notes).fails("will not overwrite")
	replay("--out", "wan="+config).fails("will not overwrite")
	replay("--out", "wan="+alias).fails("used again")
	replay("--out", "wan="+fresh, "--out", "lan=here/fresh.pcap").fails("used again")
	replay("--out", "wan="+earlier, "--out", "dmz="+fresh).fails("no interface dmz")
	replay("--out", "wan="+earlier, "--in", "lan=missing.pcap").fails("missing.pcap")

	if !bytes.Equal(before, slices.Concat(read(t, in), read(t, earlier), read(t, notes), read(t, config))) {
		t.Error("a file has changed")
	}
	if _, err := os.Stat(fresh); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a run that was refused has left a file: %v", err)
	}
}

func TestReplayRefusesBadArguments(t *testing.T) {
	t.Parallel()
	config, in := file(t, "weft.conf", lab.Routing), capture(t, conversations()[0])
	for cause, args := range map[string][]string{
		"give captures to observe":           {},
		"--in IFACE=FILE":                    {config, in},
		"--in takes IFACE=FILE":              {config, "--in", in},
		"there is no interface dmz":          {config, "--in", "dmz=" + in},
		"the configuration has no interface": {file(t, "empty.conf", ""), "--in", "auto=" + in},
		"bad.conf:1: ":                       {file(t, "bad.conf", "nonsense"), "--in", "auto=" + in},
		"--workers must be":                  {in, "--workers", "0"},
		"a vector holds":                     {in, "--vector-size", "257"},
		"no space left":                      {config, "--in", "auto=" + in, "--out", "wan=/dev/full"},
	} {
		weft(t, append([]string{"replay"}, args...)...).fails(cause)
	}
}
