package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/track"
	"weft/vector"
)

// Result is the outcome of one scenario.
type Result struct {
	Scenario  string  `json:"scenario"`
	Cost      float64 `json:"ns_per_packet"` // the median of the rounds
	Best      float64 `json:"min"`
	Worst     float64 `json:"max"`
	Allocs    float64 `json:"allocs_per_packet"`
	Delivered float64 `json:"delivered"`
	// Load is how long the configuration took to apply, and Memory what that and the flows added.
	Load   float64 `json:"load_seconds"`
	Memory float64 `json:"memory_mb"`
}

// settings says how a scenario is run.
type settings struct {
	features func() []control.Feature
	seed     uint64
	rounds   int
	packets  int // in each round
}

// run is one scenario's system, on one worker, with the default configuration of a daemon.
type run struct {
	*control.System
	wire wire
	now  int64
}

func (s settings) measure(scenario Scenario) (result Result, err error) {
	rng := rand.New(rand.NewPCG(s.seed, 0))
	w := scenario.workload(rng)
	pool, err := vector.NewPool(4 * rotation)
	if err != nil {
		return result, err
	}
	defer pool.Close()
	r := &run{wire: wire{frames: w.frames}, now: time.Now().UnixNano()}
	options := dataplane.Options{Pool: pool}
	_, _ = rand.NewChaCha8([32]byte{byte(s.seed)}).Read(options.Seed[:]) // it cannot fail
	if r.System, err = control.NewSystem(slices.Insert(s.features(), 0, r.wire.feature()), options); err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	r.wire.attach(pool)

	before, began := resident(), time.Now()
	if err := r.Configure(base + w.commands); err != nil {
		return result, err
	}
	result = Result{Scenario: scenario.Name, Load: time.Since(began).Seconds()}
	r.send(len(w.frames)) // opens the flows
	result.Memory = float64(max(resident()-before, 0)) / 1e6
	runtime.KeepAlive(w.commands)
	if held := track.Flows(r.Engine); held > w.flows || held < w.flows-w.flows/1000 { // a few may be drawn twice
		return result, fmt.Errorf("%s: there are %d flows, not %d", scenario.Name, held, w.flows)
	}
	// Flows must not come back in the order in which they were made.
	rng.Shuffle(len(w.frames), func(i, j int) { w.frames[i], w.frames[j] = w.frames[j], w.frames[i] })
	r.time(&result, s)
	if result.Delivered != 1 {
		return result, fmt.Errorf("%s: only %.4f of the packets came out right", scenario.Name, result.Delivered)
	}
	return result, nil
}

func (r *run) time(result *Result, s settings) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	costs := make([]float64, s.rounds)
	r.wire.right = 0
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range costs {
		costs[i] = float64(r.send(s.packets)) / float64(s.packets)
	}
	runtime.ReadMemStats(&after)
	slices.Sort(costs)
	total := float64(s.rounds * s.packets)
	result.Cost, result.Best, result.Worst = costs[len(costs)/2], costs[0], costs[len(costs)-1]
	result.Allocs, result.Delivered = float64(after.Mallocs-before.Mallocs)/total, float64(r.wire.right)/total
}

// send steps the worker until it has taken so many packets. It returns the time spent outside the
// devices: in every node from ethernet-input on, and in the engine and its timers.
func (r *run) send(packets int) time.Duration {
	worker := r.Engine.Worker(0)
	r.wire.remaining, r.wire.spent = packets, 0
	began := time.Now()
	for r.wire.remaining > 0 {
		// The clock runs as at 100 Mpps, so that flows expire on no machine, however slow.
		r.now += 10 * vector.Size
		worker.Step(r.now)
	}
	return time.Since(began) - r.wire.spent
}
