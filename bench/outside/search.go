package outside

import (
	"context"
	"math"

	"weft/bench/outside/generator"
)

// search looks for the highest rate at which nothing is lost. It halves the ratio between its
// bounds, since rates that differ a hundredfold are to be found equally well.
type search struct {
	low, high float64
	best      generator.Outcome // of the trials without loss
}

func (s *search) next() float64 { return math.Sqrt(s.low * s.high) }

// record takes the outcome of the next rate. What counts is the rate that the generator kept up.
func (s *search) record(o generator.Outcome) {
	if o.Lost() > 0 {
		s.high = s.next()
		return
	}
	if s.low = s.next(); o.Rate() > s.best.Rate() {
		s.best = o
	}
}

// throughput is the part of a row that a contest fills in.
type throughput struct {
	peak generator.Outcome // under all that the generator can offer
	search
}

// limitedByGenerator reports whether a flood mostly found room, and nearly all of that came back.
func (t *throughput) limitedByGenerator() bool {
	o := t.peak
	return o.Blocked < (o.Elapsed-o.Stalled)/2 && o.Received > (o.Offered-o.Refused)*9/10
}

// contest finds each subject's peak, under a flood of the given rate and count, and then its
// loss-free rate. They take turns, so that a change in the machine's mood falls on all.
func (b *bench) contest(ctx context.Context, what string, subjects []*subject, flood generator.Trial) ([]throughput, error) {
	const floods, span = 3, 256
	results := make([]throughput, len(subjects))
	flood.Duration = b.trial
	for range floods {
		for i, s := range subjects {
			o, err := s.try(ctx, flood, nil)
			if err != nil {
				return nil, err
			}
			if o.Rate() >= results[i].peak.Rate() {
				results[i] = throughput{o, search{low: o.Rate() / span, high: o.Rate()}}
			}
		}
	}
	for step := range b.steps {
		for i, s := range subjects {
			t := generator.Trial{Rate: results[i].next(), Duration: b.trial, Packets: flood.Packets, Strict: true}
			o, err := s.try(ctx, t, nil)
			for tries := 1; err == nil && o.Lost() > 0 && tries < b.tries; tries++ {
				o, err = s.try(ctx, t, nil)
			}
			if err != nil {
				return nil, err
			}
			b.noteStep(what, step, b.steps, s.name, t, o)
			results[i].record(o)
		}
	}
	return results, nil
}
