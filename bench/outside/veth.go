package outside

import (
	"context"
	"fmt"
	"math"

	"weft/bench/outside/generator"
)

type vethRow struct {
	Subject          string  `json:"subject"`
	LossFree         float64 `json:"loss_free_mpps"`
	Peak             float64 `json:"peak_mpps"`
	GeneratorLimited bool    `json:"generator_limited"`
	PeakCPU          float64 `json:"peak_cpu_ns"`
	CPU              float64 `json:"cpu_ns"`
	Offered          int64   `json:"offered"`
	Lost             int64   `json:"lost"`
	P50              float64 `json:"p50_us"`
	P99              float64 `json:"p99_us"`
	P999             float64 `json:"p99_9_us"`
	Max              float64 `json:"max_us"`
}

// These packets pass through the kernel, so each trial is bounded in rate and count as well as in time.
const vethRate, vethPeakRate, vethPackets = 100_000, 2_000_000, 4_000_000

func (b *bench) measureVeth(ctx context.Context, r *report) error {
	p := b.placement.atRest()
	r.Veth = &table[vethRow]{Placement: p, Setup: fmt.Sprintf(
		"64-byte packets of one flow; the generator's rings have %d slots; trials of %v; cpu_ns and latency at %v Mpps; CPU time is that of CPUs %v, the generator's included",
		generator.XDPRingSize, b.trial, mpps(vethRate), p.cpus())}
	subjects, err := startAll(append(b.dataplanes(), linuxName, wireName), func(name string) (*subject, error) {
		return b.startOnVeth(ctx, name, p)
	})
	if err != nil {
		return err
	}
	defer closeAll(subjects)
	results, err := b.contest(ctx, "veth", subjects, generator.Trial{Rate: vethPeakRate, Packets: vethPackets})
	if err != nil {
		return err
	}
	for i, s := range subjects {
		// A generator that spins has exact latencies, and one that naps leaves CPU time to be counted.
		timed, err := s.try(ctx, generator.Trial{Rate: vethRate, Duration: b.longTrial(), Packets: vethPackets, Timed: true}, nil)
		if err != nil {
			return err
		}
		napping, err := s.try(ctx, generator.Trial{Rate: vethRate, Duration: b.longTrial(), Packets: vethPackets, Napping: true}, nil)
		if err != nil {
			return err
		}
		t, l := results[i], timed.Latency
		b.note("veth", s.name, "latency at most %v", l.Max)
		r.Veth.Rows = append(r.Veth.Rows, vethRow{
			s.name, mpps(t.best.Rate()), mpps(t.peak.Rate()), t.limitedByGenerator(), cpuPerPacket(t.peak), cpuPerPacket(napping),
			timed.Offered, timed.Lost(), micros(l.P50), micros(l.P99), micros(l.P999), micros(l.Max),
		})
	}
	return nil
}

func cpuPerPacket(o generator.Outcome) float64 {
	return math.Round(float64(o.Busy) / float64(max(o.Received, 1)))
}
