package outside

import (
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"weft/bench/outside/generator"
)

type churnRow struct {
	Subject     string  `json:"subject"`
	LossFree    float64 `json:"loss_free_mpps"`
	Peak        float64 `json:"quiet_peak_mpps"`
	Seconds     float64 `json:"seconds"`
	Collections int     `json:"collections"`
	Stalled     float64 `json:"stalled_percent"`
}

type latencyRow struct {
	Churn       string  `json:"churn"`
	Subject     string  `json:"subject"`
	Offered     int64   `json:"offered"`
	Lost        int64   `json:"lost"`
	P50         float64 `json:"p50_us"`
	P99         float64 `json:"p99_us"`
	P999        float64 `json:"p99_9_us"`
	Max         float64 `json:"max_us"`
	Seconds     float64 `json:"seconds"`
	Collections int     `json:"collections"`
	Stalled     float64 `json:"stalled_percent"`
}

const (
	// longestChurn bounds a trial that lasts as long as the control plane's work.
	longestChurn = 5 * time.Minute
	// slowestSought is where the search under churn starts.
	slowestSought = 5000
)

// churn is the work of a control plane, beside a NAT.
type churn struct {
	*bench
	script string // the file of routes
}

// start starts a dataplane afresh, so that each load of routes is its first, and opens every flow.
func (c churn) start(ctx context.Context, name string) (*subject, error) {
	nat := "nat44 add address 198.19.0.1 - 198.19.0.64\nset interface nat44 in " + memifLan + " out " + memifWan + "\n"
	if name == vppName {
		nat = fmt.Sprintln("nat44 plugin enable sessions", max(2*c.flows, 1<<16)) + nat
	}
	s, err := c.startOnMemif(ctx, name, c.placement, generator.Traffic{Flows: c.flows, Lengths: []uint32{shortest}}, nat)
	if err != nil {
		return nil, err
	}
	t := c.trialAt(4 * probeRate)
	t.Packets = 2 * int64(c.flows)
	if _, err := s.try(ctx, t, nil); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// trialAt naps if the control plane needs the generator's CPU.
func (c churn) trialAt(rate float64) generator.Trial {
	return generator.Trial{Rate: rate, Duration: longestChurn, Napping: c.placement.crowded()}
}

func (c churn) listFlows(ctx context.Context, s *subject) error {
	listing, err := s.ctl(ctx, map[string]string{weftName: "show flows", vppName: "show nat44 sessions"}[s.name])
	if lines := strings.Count(listing, "\n"); err == nil && lines < c.flows {
		err = fmt.Errorf("%d flows were listed in %d lines", c.flows, lines)
	}
	return err
}

func (c churn) loadRoutes(ctx context.Context, s *subject) error {
	complaint, err := s.ctl(ctx, "exec "+c.script)
	if err == nil && strings.TrimSpace(complaint) != "" { // VPP's exit status does not say
		err = fmt.Errorf("the routes were refused: %.200s", complaint)
	}
	return err
}

func (c churn) everything(ctx context.Context, s *subject) error {
	for _, work := range []func(context.Context, *subject) error{c.listFlows, c.loadRoutes, c.listFlows} {
		if err := work(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// during runs a trial for as long as some work takes, and counts the collections meanwhile.
func during(ctx context.Context, s *subject, t generator.Trial, work func(context.Context, *subject) error) (o generator.Outcome, collections int, err error) {
	before := s.collections()
	o, err = s.try(ctx, t, func(ctx context.Context) error { return work(ctx, s) })
	return o, s.collections() - before, err
}

func (b *bench) measureChurn(ctx context.Context, r *report) error {
	script, err := os.CreateTemp("", "weft-routes")
	if err != nil {
		return err
	}
	defer os.Remove(script.Name()) //nolint:errcheck // it is only scratch
	defer script.Close()
	if _, err := script.WriteString(routes(baseRoutes, b.routes)); err != nil {
		return err
	}
	setup := fmt.Sprintf("%s; 64-byte packets of %d flows through a NAT; %d routes to load", b.memifRings(), b.flows, b.routes)
	if b.placement.crowded() {
		setup += "; the generator naps, to share its CPU"
	}
	r.Latency = &table[latencyRow]{Placement: b.placement, Setup: fmt.Sprintf("%s; %v Mpps", setup, b.rate)}
	r.Churn = &table[churnRow]{Placement: b.placement, Setup: setup}
	c, searches := churn{b, script.Name()}, make([]search, len(b.dataplanes()))
	for i, name := range b.dataplanes() {
		rows, peak, err := c.measureLatency(ctx, name)
		if err != nil {
			return err
		}
		r.Latency.Rows = append(r.Latency.Rows, rows...)
		r.Churn.Rows = append(r.Churn.Rows, churnRow{Subject: name, Peak: mpps(peak)})
		searches[i] = search{low: slowestSought, high: math.Max(peak, slowestSought)}
	}
	for step := range b.churnSteps {
		for i := range searches {
			if err := c.step(ctx, step, &searches[i], &r.Churn.Rows[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c churn) step(ctx context.Context, step int, seeking *search, row *churnRow) error {
	s, err := c.start(ctx, row.Subject)
	if err != nil {
		return err
	}
	defer s.close()
	t := c.trialAt(seeking.next())
	t.Strict = true
	o, collections, err := during(ctx, s, t, c.everything)
	if err != nil {
		return err
	}
	c.noteStep("churn", step, c.churnSteps, s.name, t, o)
	if seeking.record(o); seeking.best == o {
		*row = churnRow{row.Subject, mpps(o.Rate()), row.Peak, seconds(o), collections, stalled(o)}
	}
	return nil
}

// measureLatency times packets under each kind of work. It also returns the peak rate under none.
func (c churn) measureLatency(ctx context.Context, name string) (rows []latencyRow, peak float64, err error) {
	s, err := c.start(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	defer s.close()
	t := c.trialAt(unbounded)
	t.Duration = c.trial
	flood, err := s.try(ctx, t, nil)
	if err != nil {
		return nil, 0, err
	}
	t = c.trialAt(c.rate * 1e6)
	t.Timed = true
	for _, kind := range []struct {
		name string
		work func(context.Context, *subject) error
	}{
		{"none", func(context.Context, *subject) error { time.Sleep(c.longTrial()); return nil }},
		{"list-flows", func(ctx context.Context, s *subject) (err error) {
			for began := time.Now(); err == nil && time.Since(began) < c.longTrial(); {
				err = c.listFlows(ctx, s)
			}
			return err
		}},
		{"load-routes", c.loadRoutes},
	} {
		o, collections, err := during(ctx, s, t, kind.work)
		if err != nil {
			return nil, 0, err
		}
		c.note("latency", name, "%s: at most %v", kind.name, o.Latency.Max)
		if t.Napping && !o.Realtime {
			c.warn("The generator was refused real-time priority, so the control plane could stall it.")
		}
		l := o.Latency
		rows = append(rows, latencyRow{
			kind.name, name, o.Offered, o.Lost(), micros(l.P50), micros(l.P99), micros(l.P999), micros(l.Max), seconds(o), collections, stalled(o),
		})
	}
	return rows, flood.Rate(), nil
}
