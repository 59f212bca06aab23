package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/track"
	"weft/vector"
)

const ourInterfaces = `create interface af_xdp host-if eth1 name lan
create interface af_xdp host-if eth0 name wan
set interface mac address lan 02:00:00:00:00:01
set interface mac address wan 02:00:00:00:00:02
`

// ours is one scenario's weft, with the default configuration of a daemon.
type ours struct {
	*control.System
	pool *vector.Pool
	cpus []int // of the workers
	wire wire
	now  int64

	sent    int
	mallocs uint64
	allocs  []float64 // for a packet, in each round
	longest time.Duration
}

func startOurs(features []control.Feature, s Scenario, seed uint64, cpus []int) (o *ours, err error) {
	o = &ours{cpus: cpus, now: time.Now().UnixNano(), longest: time.Hour}
	if o.pool, err = vector.NewPool(4 * rotation * len(cpus)); err != nil {
		return nil, err
	}
	options := dataplane.Options{Pool: o.pool, Workers: len(cpus), VectorSize: s.vectorSize}
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(options.Seed[:]) // it cannot fail
	if o.System, err = control.NewSystem(slices.Insert(features, 0, o.wire.feature()), options); err != nil {
		o.pool.Close()
		return nil, err
	}
	o.wire.attach(o.pool, len(cpus))
	return o, nil
}

func (o *ours) stop() error {
	defer o.pool.Close()
	return o.Close()
}

// prepare configures it and opens the flows. It returns how long the first took, and the memory that both did.
func (o *ours) prepare(w *workload) (load time.Duration, bytes int64, err error) {
	commands := ourInterfaces + w.common() + w.weft
	before, began := resident(), now()
	if err := o.Configure(commands); err != nil {
		return 0, 0, err
	}
	load, o.wire.workload = now()-began, w
	for _, frames := range slices.Concat(w.handshakes, [][]frame{w.frames}) {
		o.wire.load(frames)
		o.send(len(frames))
	}
	bytes = max(resident()-before, 0)
	runtime.KeepAlive(commands)
	if held := track.Flows(o.Engine); held > w.flows || held < w.flows-w.flows/1000 { // a few may be drawn twice
		return 0, 0, fmt.Errorf("there are %d flows, not %d", held, w.flows)
	}
	if w.replies {
		o.wire.replies = make([]frame, 0, len(w.frames))
		o.send(len(w.frames))
		w.frames, o.wire.replies = o.wire.replies, nil
	}
	return load, bytes, nil
}

// begin starts the count of what is sent and of what comes out right.
func (o *ours) begin(frames []frame) {
	o.wire.load(frames)
	o.sent = 0
	o.allocs = nil
	o.Engine.ClearDrops()
	for i := range o.wire.queues {
		o.wire.queues[i].right = 0
	}
}

// delivered returns the share of the packets that came out right, or were denied if they were to be.
func (o *ours) delivered(denied bool) float64 {
	right := 0
	for i := range o.wire.queues {
		right += o.wire.queues[i].right
	}
	if denied {
		right = 0
		for _, node := range o.Engine.Stats() {
			if i := slices.IndexFunc(node.Edges, func(e dataplane.EdgeStats) bool { return e.Reason == "denied" }); i >= 0 {
				right += int(node.Edges[i].Packets)
			}
		}
	}
	return float64(right) / float64(o.sent)
}

// round returns the cost of one packet, or of one flow's expiry. In a round that opens flows the
// tables already have their memory from the kernel, as in a daemon that has run for a while.
func (o *ours) round(how timing, packets int) float64 {
	defer func(mallocs uint64, sent int) {
		o.allocs = append(o.allocs, float64(o.mallocs-mallocs)/float64(o.sent-sent))
	}(o.mallocs, o.sent)
	if how == steady || how == loading {
		return float64(o.send(packets)) / float64(packets)
	}
	emptying, flows := o.expire(), len(o.wire.frames)
	filling := o.send(flows)
	if how == expiry {
		return float64(emptying) / float64(flows)
	}
	return float64(filling) / float64(flows)
}

// onCPUs runs work for each worker at once, pinned, and counts the allocations meanwhile.
func (o *ours) onCPUs(work func(worker *dataplane.Worker)) {
	var ready, done sync.WaitGroup
	var start atomic.Bool
	var before, after runtime.MemStats
	var working atomic.Int32
	working.Store(int32(len(o.cpus)))
	ready.Add(len(o.cpus))
	for i, cpu := range o.cpus {
		done.Go(func() {
			runtime.LockOSThread() // never unlocked: the affinity ends with the thread
			var set unix.CPUSet
			set.Set(cpu)
			_ = unix.SchedSetaffinity(0, &set) // it is one of those allowed
			if ready.Done(); i == 0 {
				ready.Wait()
				runtime.ReadMemStats(&before)
				start.Store(true)
			}
			for !start.Load() {
				runtime.Gosched()
			}
			if work(o.Engine.Worker(i)); working.Add(-1) == 0 {
				runtime.ReadMemStats(&after)
			}
		})
	}
	done.Wait()
	o.mallocs += after.Mallocs - before.Mallocs
}

// send steps the workers until they have taken so many packets. It returns their mean time outside
// the devices: in every node from ethernet-input on, and in the engine and its timers.
func (o *ours) send(packets int) time.Duration {
	var receiving, total atomic.Int64
	workers := len(o.cpus)
	receiving.Store(int64(workers))
	o.onCPUs(func(worker *dataplane.Worker) {
		i, clock := worker.Index(), o.now
		q := &o.wire.queues[i]
		q.remaining, q.spent = (i+1)*packets/workers-i*packets/workers, 0
		began := now()
		for first := q.remaining; q.remaining > 0; {
			// The clock runs as at 100 Mpps, so that flows expire on no machine, however slow.
			worker.Step(clock + 10*int64(first-q.remaining))
		}
		for receiving.Add(-1); worker.Step(clock) || receiving.Load() > 0; {
			continue
		}
		total.Add(int64(now() - began - q.spent))
	})
	o.now, o.sent = o.now+10*int64(packets), o.sent+packets
	o.Engine.Settle(o.now)
	return time.Duration(total.Load()) / time.Duration(workers)
}

// expire lets every flow time out, and steps the worker until it is idle. Of the rounds' longest
// steps it keeps the least, since the machine adds pauses of its own.
func (o *ours) expire() (all time.Duration) {
	var longest time.Duration
	o.now += int64(time.Hour)
	o.onCPUs(func(worker *dataplane.Worker) {
		for busy := true; busy; {
			began := now()
			busy = worker.Step(o.now)
			step := now() - began
			all, longest = all+step, max(longest, step)
		}
	})
	o.longest = min(o.longest, longest)
	return all
}
