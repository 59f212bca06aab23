package outside

import (
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"weft/bench/outside/generator"
	"weft/test/needs"
)

func TestTheSearchClosesInOnTheLimit(t *testing.T) {
	for _, limit := range []float64{5e3, 77e3, 999e3} {
		s := search{low: 1e6 / 256, high: 1e6}
		for range 8 {
			s.record(generator.Outcome{Offered: int64(s.next()), Received: int64(min(s.next(), limit)), Elapsed: time.Second})
		}
		if got := s.best.Rate(); got > limit || got < 0.97*limit {
			t.Errorf("it found %v, for a limit of %v", got, limit)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"ratee": "invalid argument", "rate --ring-size 1000": "power of two", "rate --trial 0": "--trial must be",
		"rate --cpus 0": "two CPUs", "rate --cpus -1,0": "not allowed", "churn --rate NaN": "--rate must be",
	} {
		c := Command()
		c.SetArgs(strings.Fields(args))
		c.SetOut(io.Discard)
		c.SetErr(io.Discard)
		if err := c.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

// runBriefly runs the real program, whose generator fails it if a packet comes back wrong or twice.
func runBriefly(t *testing.T, parts ...string) (r report) {
	t.Helper()
	if runtime.NumCPU() < 2 {
		t.Skip("it needs two CPUs")
	}
	binary := filepath.Join(t.TempDir(), "weft")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "weft/cmd/weft").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var progress strings.Builder
	const brief = " --json --trial 20ms --steps 1 --tries 1 --churn-steps 1 --routes 2000 --flows 100 --rate 0.001"
	c := exec.CommandContext(t.Context(), binary, append(strings.Fields(commandName+brief), parts...)...)
	c.Stderr = &progress
	out, err := c.Output()
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	if err != nil {
		t.Fatalf("%v\n%s%s", err, &progress, out)
	}
	return r
}

func TestOverMemif(t *testing.T) {
	r := runBriefly(t, "rate", "churn", "watch")
	if rows := r.Watch.Rows; len(rows) != 3 || rows[2].Peak == 0 {
		t.Errorf("under watch: %+v", rows)
	}
	if len(r.Rate.Rows) != 6 || len(r.Churn.Rows) != 1 || len(r.Latency.Rows) != 3 || r.Veth != nil {
		t.Errorf("rows are missing or extra: %+v %+v %+v %+v", r.Rate, r.Churn, r.Latency, r.Veth)
	}
	for _, row := range r.Rate.Rows {
		if row.Peak == 0 {
			t.Errorf("nothing came back: %+v", row)
		}
	}
	for _, row := range r.Latency.Rows {
		// The ring holds seconds of this rate, so even a busy machine loses nothing.
		if row.Lost != 0 || float64(row.Offered) > 1000*(row.Seconds+0.01) || row.Churn == "none" && row.Max == 0 {
			t.Errorf("the counts are wrong: %+v", row)
		}
	}
}

func TestOverVeth(t *testing.T) {
	needs.Root(t)
	var subjects []string
	for _, row := range runBriefly(t, "veth").Veth.Rows {
		if row.Peak > 0 && row.Lost < row.Offered && row.Max > 0 {
			subjects = append(subjects, row.Subject)
		}
	}
	if got := strings.Join(subjects, " "); got != "weft linux wire" {
		t.Errorf("packets came back from: %s", got)
	}
}
