package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"weft/bench/vpp"
	"weft/nodes/capture/pcap"
)

const theirInterfaces = `create packet-generator interface pg0 hw-addr 02:00:00:00:00:01
create packet-generator interface pg1 hw-addr 02:00:00:00:00:02
`

// theirs is one scenario's VPP. Its own generator replays the frames from memory.
type theirs struct {
	*vpp.Process
	workers, vectorSize int
	clocksPerSecond     float64
	denied              bool
	outer               []byte
	frames              int
}

func startTheirs(ctx context.Context, prefix string, s Scenario, cpus []int) (*theirs, error) {
	o := vpp.Options{Prefix: prefix, CPU: cpus[0]}
	if len(cpus) > 1 {
		o.Workers = cpus
		if more, err := lastCPUs(len(cpus) + 1); err == nil { // VPP wants one for its main thread
			o.CPU = more[0]
		}
	}
	p, err := vpp.Start(ctx, o)
	if err != nil {
		return nil, err
	}
	return &theirs{Process: p, workers: len(cpus), vectorSize: s.vectorSize}, nil
}

func (t *theirs) exec(ctx context.Context, script string) (time.Duration, error) {
	return t.Exec(ctx, strings.NewReplacer(" lan", " pg0", " wan", " pg1").Replace(script))
}

// number runs a command, and returns the number that a pattern finds in its output, with its unit applied.
func (t *theirs) number(ctx context.Context, line, pattern string) (float64, error) {
	out, err := t.Ctl(ctx, line)
	m := regexp.MustCompile(pattern + `([\d.]+)([KMG]?)`).FindStringSubmatch(out)
	if m == nil {
		return 0, errors.Join(err, fmt.Errorf("cannot understand VPP's answer to %q: %.200s", line, out))
	}
	n, err := strconv.ParseFloat(m[1], 64)
	return n * map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}[m[2]], err
}

// prepare is like [ours.prepare]. The memory is what VPP's main heap has grown by.
func (t *theirs) prepare(ctx context.Context, w *workload) (load time.Duration, bytes int64, err error) {
	before, err := t.number(ctx, "show memory main-heap", "used: ")
	if err != nil {
		return 0, 0, err
	}
	if load, err = t.exec(ctx, theirInterfaces+w.common()+w.vpp); err != nil {
		return 0, 0, err
	}
	after, err := t.number(ctx, "show memory main-heap", "used: ")
	if err != nil {
		return 0, 0, err
	}
	if t.clocksPerSecond, err = t.number(ctx, "show clock verbose", "clocks/sec "); err != nil {
		return 0, 0, err
	}
	t.denied, t.outer = w.denied, w.outer
	for _, frames := range slices.Concat(w.handshakes, [][]frame{w.frames}) {
		if err := t.begin(ctx, frames); err != nil {
			return 0, 0, err
		}
		if _, err := t.send(ctx, len(frames)); err != nil {
			return 0, 0, err
		}
	}
	return load, int64(after - before), nil
}

// begin makes a stream for each worker, of its share of the frames.
func (t *theirs) begin(ctx context.Context, frames []frame) error {
	script, in := "", "pg0"
	if frames[0].fromWan {
		in = "pg1"
	}
	for i := range t.workers {
		path := filepath.Join(t.Dir, fmt.Sprint(i, ".pcap"))
		if err := writeCapture(path, t.outer, frames[i*len(frames)/t.workers:(i+1)*len(frames)/t.workers]); err != nil {
			return err
		}
		if t.frames > 0 {
			script += fmt.Sprintf("packet-generator delete s%d\n", i)
		}
		script += fmt.Sprintf("packet-generator new { name s%d worker %d node ethernet-input interface %s pcap %s", i, i, in, path)
		if t.vectorSize > 0 {
			script += fmt.Sprint(" maxframe ", t.vectorSize)
		}
		script += " }\n"
	}
	t.frames = len(frames)
	_, err := t.Exec(ctx, script)
	return err
}

func writeCapture(path string, outer []byte, frames []frame) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := pcap.NewWriter(file, path, false)
	for i := range frames {
		w.Write(int64(time.Second)+int64(i)*int64(time.Microsecond), slices.Concat(outer, frames[i].whole()), 0)
	}
	return errors.Join(w.Flush(), file.Close())
}

func (t *theirs) round(ctx context.Context, how timing, packets int) (float64, error) {
	if how == opening {
		if _, err := t.Exec(ctx, "clear nat44 ed sessions\n"); err != nil {
			return 0, err
		}
		packets = t.frames
	}
	return t.send(ctx, packets)
}

var runtimeRow = regexp.MustCompile(`(?m)^(\S+) +(?:active|polling|disabled) +\d+ +(\d+) +\d+ +(\S+)`)

// send returns the time per packet, on the mean worker, of all nodes but the generator and transmission.
// With handoff VPP drops what a worker has no room for, and the time is divided by what it delivered.
func (t *theirs) send(ctx context.Context, packets int) (float64, error) {
	script := "clear runtime\n"
	for i := range t.workers {
		script += fmt.Sprintf("packet-generator configure s%d limit %d\n", i, packets/t.workers)
	}
	if _, err := t.Exec(ctx, script+"packet-generator enable-stream\n"); err != nil {
		return 0, err
	}
	for sending := true; sending; {
		time.Sleep(200 * time.Millisecond)
		out, err := t.Ctl(ctx, "show packet-generator")
		if sending = strings.Contains(out, " Yes "); err != nil {
			return 0, err
		}
	}
	out, err := t.Ctl(ctx, "show runtime")
	var clocks, delivered float64
	for _, row := range runtimeRow.FindAllStringSubmatch(out, -1) {
		count, _ := strconv.ParseFloat(row[2], 64)
		each, _ := strconv.ParseFloat(row[3], 64)
		transmits := strings.HasSuffix(row[1], "-tx")
		if transmits && !t.denied || row[1] == "drop" && t.denied {
			delivered += count
		}
		if !transmits && row[1] != "pg-input" {
			clocks += count * each
		}
	}
	if least := 0.999 / float64(t.workers); delivered < least*float64(packets) {
		return 0, errors.Join(err, fmt.Errorf("VPP delivered only %.0f packets of %d:\n%s", delivered, packets, out))
	}
	return clocks / t.clocksPerSecond * 1e9 / delivered / float64(t.workers), nil
}
