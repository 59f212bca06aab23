package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane/control"
)

// Result is the outcome of one scenario.
type Result struct {
	Scenario string  `json:"scenario"`
	Cost     float64 `json:"ns_per_packet"` // the median of the rounds
	// Spread is the range of the middle half of the rounds, as a fraction of the median.
	Spread    float64 `json:"spread"`
	Allocs    float64 `json:"allocs_per_packet"`
	Delivered float64 `json:"delivered"`
	// Load is how long the configuration took to apply, and Memory what that and the flows added.
	Load   float64 `json:"load_seconds"`
	Memory float64 `json:"memory_mb"`
	// Longest is the longest that a worker took over one step, while flows expired.
	Longest float64 `json:"longest_step_us,omitempty"`
}

// Comparison is a result beside VPP's. What VPP was not measured on is zero.
type Comparison struct {
	Scenario  string  `json:"scenario"`
	Cost      float64 `json:"ns_per_packet"`
	Spread    float64 `json:"spread"`
	VPPCost   float64 `json:"vpp_ns_per_packet"`
	VPPSpread float64 `json:"vpp_spread"`
	Ratio     float64 `json:"ratio"` // the median of the rounds' own
	Target    float64 `json:"target"`
	Allocs    float64 `json:"allocs_per_packet"`
	Delivered float64 `json:"delivered"`
	Memory    float64 `json:"memory_mb"`
	VPPMemory float64 `json:"vpp_memory_mb"` // of the configuration only
	HugePages bool    `json:"vpp_huge_pages"`

	ours Result
}

// settings says how scenarios are run.
type settings struct {
	features func() []control.Feature
	seed     uint64
	rounds   int
	packets  int // in each round
	vpp      string
	progress func(step string)
}

// samples is the cost that each round gave.
type samples struct{ ours, theirs []float64 }

func summarize(rounds []float64) (median, spread float64) {
	if len(rounds) == 0 {
		return 0, 0
	}
	sorted, n := slices.Sorted(slices.Values(rounds)), len(rounds)
	return sorted[n/2], (sorted[n-1-n/4] - sorted[n/4]) / sorted[n/2]
}

func (s settings) measure(ctx context.Context, scenario Scenario) (c Comparison, err error) {
	s.progress("making the workload")
	rng := rand.New(rand.NewPCG(s.seed, 0))
	w, c := scenario.workload(rng), Comparison{Scenario: scenario.Name, Target: scenario.Target}
	var all samples
	if scenario.timing != loading {
		all, err = s.run(ctx, scenario, &w, rng, &c)
	}
	// Loading needs new dataplanes for each round, so it has fewer.
	for round := 0; scenario.timing == loading && round < min(s.rounds, 3) && err == nil; round++ {
		var one samples
		one, err = s.run(ctx, scenario, &w, rng, &c)
		all.ours, all.theirs = append(all.ours, one.ours...), append(all.theirs, one.theirs...)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", scenario.Name, err)
	}
	c.Cost, c.Spread = summarize(all.ours)
	c.VPPCost, c.VPPSpread = summarize(all.theirs)
	for i := range all.theirs {
		all.theirs[i] /= all.ours[i]
	}
	c.Ratio, _ = summarize(all.theirs)
	c.ours.Scenario, c.ours.Cost, c.ours.Spread = c.Scenario, c.Cost, c.Spread
	c.Allocs, c.Delivered, c.Memory = c.ours.Allocs, c.ours.Delivered, c.ours.Memory
	return c, nil
}

// lastCPUs returns the last of those allowed, where a system does the least of its own work.
func lastCPUs(n int) (cpus []int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, err
	}
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	if len(cpus) < n {
		return nil, fmt.Errorf("it needs %d CPUs", n)
	}
	return cpus[len(cpus)-n:], nil
}

// run starts weft, and VPP if it is to be compared, and gives them rounds in turn.
func (s settings) run(ctx context.Context, scenario Scenario, w *workload, rng *rand.Rand, c *Comparison) (all samples, err error) {
	cpus, err := lastCPUs(max(scenario.workers, 1))
	if err != nil {
		return all, err
	}
	s.progress("loading weft")
	o, err := startOurs(s.features(), scenario, s.seed, cpus)
	if err != nil {
		return all, err
	}
	defer func() { err = errors.Join(err, o.stop()) }()
	load, bytes, err := o.prepare(w)
	if err != nil {
		return all, err
	}
	c.ours = Result{Load: load.Seconds(), Memory: float64(bytes) / 1e6}
	loads := []time.Duration{load}
	var t *theirs
	if s.vpp != "" && !w.weftOnly && scenario.timing != expiry {
		s.progress("loading VPP")
		if t, err = startTheirs(ctx, s.vpp, scenario, cpus); err != nil {
			return all, err
		}
		defer t.Stop()
		if load, bytes, err = t.prepare(ctx, w); err != nil {
			return all, err
		}
		c.VPPMemory, c.HugePages, loads = float64(bytes)/1e6, t.HugePages, append(loads, load)
	}
	// Flows must not come back in the order in which they were made.
	rng.Shuffle(len(w.frames), func(i, j int) { w.frames[i], w.frames[j] = w.frames[j], w.frames[i] })
	o.begin(w.frames)
	if scenario.timing == loading {
		o.round(loading, s.packets)
		for i, costs := range []*[]float64{&all.ours, &all.theirs}[:len(loads)] {
			*costs = append(*costs, float64(loads[i])/float64(strings.Count(w.routes, "\n")))
		}
	} else if all, err = s.alternate(ctx, scenario, o, t); err != nil {
		return all, err
	}
	if scenario.timing == expiry {
		c.ours.Longest = float64(o.longest) / float64(time.Microsecond)
	}
	// The runtime's own threads allocate now and then, so this is the least of the rounds, to four places.
	c.ours.Allocs = math.Round(slices.Min(o.allocs)*1e4) / 1e4
	if c.ours.Delivered = o.delivered(w.denied); c.ours.Delivered != 1 {
		return all, fmt.Errorf("only %.6f of the packets came out right", c.ours.Delivered)
	}
	return all, nil
}

func (s settings) alternate(ctx context.Context, scenario Scenario, o *ours, t *theirs) (all samples, err error) {
	if t != nil {
		err = t.begin(ctx, o.wire.frames)
	}
	for round := 1; round <= s.rounds && err == nil; round++ {
		s.progress(fmt.Sprintf("round %d of %d", round, s.rounds))
		if turn := func() { all.ours = append(all.ours, o.round(scenario.timing, s.packets)) }; t == nil {
			turn()
		} else {
			t.Paused(turn)
		}
		if err = ctx.Err(); t != nil && err == nil {
			var cost float64
			cost, err = t.round(ctx, scenario.timing, s.packets)
			all.theirs = append(all.theirs, cost)
		}
	}
	return all, err
}
