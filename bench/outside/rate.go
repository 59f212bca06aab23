package outside

import (
	"context"
	"fmt"

	"weft/bench/outside/generator"
)

// shortest is the length of a 64-byte frame without its FCS, which memif and veth do not carry.
const shortest = 60

type rateRow struct {
	Packets          string  `json:"packets"`
	Subject          string  `json:"subject"`
	BufferSize       int     `json:"buffer_size"`
	LossFree         float64 `json:"loss_free_mpps"`
	Peak             float64 `json:"peak_mpps"`
	GeneratorLimited bool    `json:"generator_limited"`
	Stalled          float64 `json:"stalled_percent"`
}

func (b *bench) measureRates(ctx context.Context, r *report) error {
	const medium, longest = 566, 1514
	p := b.placement.atRest()
	r.Rate = &table[rateRow]{Placement: p, Setup: fmt.Sprintf("%s; %d routes; trials of %v", b.memifRings(), baseRoutes, b.trial)}
	for _, mix := range []struct {
		name    string
		lengths []uint32
	}{
		{"64", []uint32{shortest}},
		{"imix", []uint32{shortest, medium, shortest, medium, shortest, longest, shortest, medium, shortest, medium, shortest, shortest}},
		{"1500", []uint32{longest}},
	} {
		subjects, err := startAll(append(b.dataplanes(), mirrorName), func(name string) (*subject, error) {
			return b.startOnMemif(ctx, name, p, generator.Traffic{Flows: 1200, Lengths: mix.lengths}, "")
		})
		if err != nil {
			return err
		}
		results, err := b.contest(ctx, "rate "+mix.name, subjects, generator.Trial{Rate: unbounded})
		if closeAll(subjects); err != nil {
			return err
		}
		for i, t := range results {
			r.Rate.Rows = append(r.Rate.Rows, rateRow{
				mix.name, subjects[i].name, b.bufferFor(mix.lengths), mpps(t.best.Rate()), mpps(t.peak.Rate()), t.limitedByGenerator(), stalled(t.best),
			})
		}
	}
	return nil
}

// unbounded is a rate that no generator reaches.
const unbounded = 1e9
