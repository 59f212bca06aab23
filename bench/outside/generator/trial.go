// Package generator offers a dataplane packets at a set rate, and counts and times those that come
// back. It is one thread in a process of its own, which [Serve] runs.
package generator

import "time"

// Setup says what a generator is plugged into, and what it sends.
type Setup struct {
	// Socket is where memif masters 0 and 1 listen. Without one, the devices [Source] and [Sink] are used.
	Socket               string
	RingSize, BufferSize int
	Traffic
	// CPUs are those whose busy time is reported.
	CPUs []int
}

// Trial is a time of sending. One of no duration only ends an open one.
type Trial struct {
	Rate     float64 // packets a second
	Duration time.Duration
	Packets  int64 // the most to offer
	// Open trials end when they are told to, and Strict ones when a packet is refused.
	Open, Strict bool
	// Timed trials measure latency.
	Timed bool
	// Napping leaves the CPU to others between turns.
	Napping bool
}

// Outcome is what came of a trial.
type Outcome struct {
	// Refused packets found the ring full when they were due. Wrong ones came back, but not as they should.
	Offered, Refused, Received, Wrong int64
	// Elapsed is the time of sending. The generator did not run for Stalled of it, and spent Blocked
	// on turns in which the ring was full.
	Elapsed, Stalled, Blocked time.Duration
	Busy                      time.Duration // of the CPUs, whatever ran on them
	Realtime                  bool          // a napping generator could take its CPU back at once
	Latency                   Latency
}

// Lost returns how many packets were offered and did not come back.
func (o Outcome) Lost() int64 { return o.Offered - o.Received }

// Rate returns the packets that came back for each second, stalls included.
func (o Outcome) Rate() float64 { return float64(o.Received) / max(o.Elapsed, 1).Seconds() }
