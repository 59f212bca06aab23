package property

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/gopacket/pcapgo"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes"
	"weft/nodes/capture"
	"weft/test/kit"
	"weft/test/packets"
	"weft/vector"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func interfaces() []string { return []string{"lan", "wan"} }

// shape is what must make no difference.
type shape struct{ workers, vectorSize int }

// captures is packets in files. Each has a time of its own, which whatever it causes keeps.
type captures struct {
	inputs []capture.Binding
	byTime map[int64]int
}

// Replay sorts a vector's output by time, unless its input's times went back, and that would hide a
// change of order. With backwards set they go back wherever the merging of the files allows it.
func writeCaptures(t *testing.T, all []packet, backwards bool) captures {
	t.Helper()
	c := captures{byTime: map[int64]int{}}
	files := map[string][]packets.Timed{}
	var first, end int // of a stretch on one interface
	for i, p := range all {
		if i == end {
			for first = i; end < len(all) && all[end].Interface == p.Interface && all[end].second == p.second; {
				end++
			}
		}
		place := i
		if backwards {
			place = first + end - 1 - i
		}
		at := time.Unix(1_700_000_000+int64(p.second), int64(place)*1000)
		c.byTime[at.UnixNano()] = i
		files[p.Interface] = append(files[p.Interface], packets.Timed{At: at, Frame: p.Bytes})
	}
	for _, name := range interfaces() {
		path := filepath.Join(t.TempDir(), name+".pcap")
		must(t, os.WriteFile(path, packets.Capture(files[name]...), 0o600))
		c.inputs = append(c.inputs, capture.Binding{Interface: name, Path: path})
	}
	return c
}

// sent is a frame that has left, and the number of the packet that caused it.
type sent struct {
	kit.Frame
	cause int
}

type outcome struct {
	sent  []sent // for each interface, in the order of leaving
	drops map[string]uint64
	state []string // flows and the rules' counters
}

func (c captures) replay(t *testing.T, config string, s shape) (o outcome) {
	t.Helper()
	pool, err := vector.NewPrivatePool(dataplane.SpillSize + (s.workers+1)*vector.CacheSize)
	must(t, err)
	r, dir := &capture.Replay{Inputs: c.inputs}, t.TempDir()
	for _, name := range interfaces() {
		r.Outputs = append(r.Outputs, capture.Binding{Interface: name, Path: filepath.Join(dir, name+".pcap")})
	}
	system, err := control.NewSystem(slices.Concat([]control.Feature{r.Feature()}, nodes.Features()),
		dataplane.Options{Pool: pool, Workers: s.workers, VectorSize: s.vectorSize, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer func() { must(t, system.Close()) }()
	defer r.Close()
	must(t, system.Configure(config), r.Open(system.Running()))
	must(t, r.Run(t.Context(), system.Engine))
	for _, out := range r.Outputs {
		o.sent = append(o.sent, c.read(t, out)...)
	}
	o.drops = map[string]uint64{}
	for _, node := range system.Engine.Stats() {
		for _, edge := range node.Edges {
			if edge.Reason != "" && edge.Packets > 0 {
				o.drops[edge.Reason] += edge.Packets
			}
		}
	}
	o.state = slices.Concat(rows(t, system, "show flows"), rows(t, system, "show firewall"))
	slices.Sort(o.state)
	return o
}

func (c captures) read(t *testing.T, out capture.Binding) (all []sent) {
	t.Helper()
	content, err := os.ReadFile(out.Path)
	must(t, err)
	file, err := pcapgo.NewReader(bytes.NewReader(content))
	must(t, err)
	for {
		frame, info, err := file.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		cause, ok := c.byTime[info.Timestamp.UnixNano()]
		if !ok {
			t.Fatalf("no packet came at %v, when % x left", info.Timestamp, frame)
		}
		all = append(all, sent{kit.Frame{Interface: out.Interface, Bytes: frame}, cause})
	}
}

// rows returns a command's rows as text, without the worker that they are from.
func rows(t *testing.T, system *control.System, command string) (lines []string) {
	t.Helper()
	var out bytes.Buffer
	var table []map[string]json.RawMessage
	must(t, system.Execute(t.Context(), control.Script{Text: strings.NewReader(command)}, control.Output{Writer: &out, JSON: true}))
	must(t, json.Unmarshal(out.Bytes(), &table))
	for _, row := range table {
		delete(row, "worker")
		lines = append(lines, fmt.Sprintf("%s", row))
	}
	return lines
}
