package outside

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"weft/bench/outside/generator"
	"weft/cli/command"
)

// report has a table for each part that was run.
type report struct {
	Rate     *table[rateRow]    `json:"rate,omitempty"`
	Churn    *table[churnRow]   `json:"churn,omitempty"`
	Latency  *table[latencyRow] `json:"latency,omitempty"`
	Veth     *table[vethRow]    `json:"veth,omitempty"`
	Watch    *table[watchRow]   `json:"watch,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
}

type table[Row rateRow | churnRow | latencyRow | vethRow | watchRow] struct {
	Setup     string    `json:"setup"`
	Placement placement `json:"cpus"`
	Rows      []Row     `json:"rows"`
}

func (t *table[Row]) write(w io.Writer, title string) error {
	if t == nil || len(t.Rows) == 0 {
		return nil
	}
	fmt.Fprintf(w, "%s\n%s\n%v\n\n", title, t.Setup, t.Placement)
	defer fmt.Fprintln(w)
	return command.Table(slices.Values(t.Rows)).Text(w)
}

func (r *report) write(w io.Writer) error {
	err := errors.Join(r.Rate.write(w, "Highest loss-free rate"), r.Churn.write(w, "Highest loss-free rate under churn"),
		r.Latency.write(w, "Latency under churn"), r.Veth.write(w, "AF_XDP on veth"), r.Watch.write(w, "The cost of being watched"))
	for _, warning := range r.Warnings {
		fmt.Fprintln(w, warning)
	}
	return err
}

func round(value, unit float64) float64 { return math.Round(value*unit) / unit }

func mpps(rate float64) float64           { return round(rate/1e6, 1000) }
func micros(d time.Duration) float64      { return round(float64(d)/1e3, 10) }
func seconds(o generator.Outcome) float64 { return round(o.Elapsed.Seconds(), 100) }

func stalled(o generator.Outcome) float64 {
	return round(100*float64(o.Stalled)/float64(max(o.Elapsed, 1)), 10)
}

// note writes a line of progress.
func (b *bench) note(part, subject, format string, values ...any) {
	fmt.Fprintf(b.progress, "%4.0f s  %-14s %-6s  %s\n", time.Since(b.began).Seconds(), part, subject, fmt.Sprintf(format, values...))
}

func (b *bench) noteStep(part string, step, steps int, subject string, t generator.Trial, o generator.Outcome) {
	b.note(fmt.Sprintf("%s %d/%d", part, step+1, steps), subject, "%.3f Mpps: %d of %d lost", t.Rate/1e6, o.Lost(), o.Offered)
}

func (b *bench) warn(warning string) {
	if !slices.Contains(b.report.Warnings, warning) {
		b.report.Warnings = append(b.report.Warnings, warning)
	}
}
