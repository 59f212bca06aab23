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
	// Longest is the longest that a worker took over one round, where that is measured.
	Longest float64 `json:"longest_step_us"`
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

	// Of what has been timed.
	sent    int
	mallocs uint64
	longest time.Duration
}

func (s settings) measure(scenario Scenario) (result Result, err error) {
	rng := rand.New(rand.NewPCG(s.seed, 0))
	w := scenario.workload(rng)
	pool, err := vector.NewPool(4 * rotation)
	if err != nil {
		return result, err
	}
	defer pool.Close()
	r := &run{wire: wire{frames: w.frames, nat: w.nat}, now: time.Now().UnixNano()}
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
	r.time(&result, s, scenario.timing)
	if result.Delivered != 1 {
		return result, fmt.Errorf("%s: only %.4f of the packets came out right", scenario.Name, result.Delivered)
	}
	return result, nil
}

func (r *run) time(result *Result, s settings, timing func(*run, settings) []float64) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if r.wire.right, r.sent = 0, 0; timing == nil {
		timing = (*run).timeSteady
	}
	costs := timing(r, s)
	slices.Sort(costs)
	result.Cost, result.Best, result.Worst = costs[len(costs)/2], costs[0], costs[len(costs)-1]
	result.Allocs, result.Delivered = float64(r.mallocs)/float64(r.sent), float64(r.wire.right)/float64(r.sent)
	result.Longest = float64(r.longest) / float64(time.Microsecond)
}

// round returns the cost of each of so many things, and counts the allocations meanwhile.
func (r *run) round(things int, do func() time.Duration) float64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	spent := do()
	runtime.ReadMemStats(&after)
	r.mallocs += after.Mallocs - before.Mallocs
	return float64(spent) / float64(things)
}

func (r *run) timeSteady(s settings) (costs []float64) {
	for range s.rounds {
		costs = append(costs, r.round(s.packets, func() time.Duration { return r.send(s.packets) }))
	}
	return costs
}

// timeOpening fills the tables again in each round. The kernel has already given them their memory,
// as in a daemon that has been running for a while.
func (r *run) timeOpening(s settings) (costs []float64) {
	for range s.rounds {
		r.expire()
		costs = append(costs, r.round(len(r.wire.frames), func() time.Duration { return r.send(len(r.wire.frames)) }))
	}
	return costs
}

// timeExpiry reports the least of the rounds' longest steps, since the machine adds its own pauses.
func (r *run) timeExpiry(s settings) (costs []float64) {
	r.longest = time.Hour
	for range s.rounds {
		costs = append(costs, r.round(len(r.wire.frames), func() time.Duration {
			all, longest := r.expire()
			r.longest = min(r.longest, longest)
			return all
		}))
		r.send(len(r.wire.frames))
	}
	return costs
}

// expire lets every flow time out, and steps the worker until it is idle.
func (r *run) expire() (all, longest time.Duration) {
	r.now += int64(time.Hour)
	for worker, busy := r.Engine.Worker(0), true; busy; {
		began := time.Now()
		busy = worker.Step(r.now)
		step := time.Since(began)
		all, longest = all+step, max(longest, step)
	}
	return all, longest
}

// send steps the worker until it has taken so many packets. It returns the time spent outside the
// devices: in every node from ethernet-input on, and in the engine and its timers.
func (r *run) send(packets int) time.Duration {
	worker := r.Engine.Worker(0)
	r.wire.remaining, r.wire.spent, r.sent = packets, 0, r.sent+packets
	began := time.Now()
	for r.wire.remaining > 0 {
		// The clock runs as at 100 Mpps, so that flows expire on no machine, however slow.
		r.now += 10 * vector.Size
		worker.Step(r.now)
	}
	return time.Since(began) - r.wire.spent
}
