package generator

import "time"

// clock is the time by which packets are due and are timed. It stands still while the generator
// does not run, so that a stall is followed by no burst and adds to no packet's latency.
type clock struct {
	began time.Time
	// patience is the longest gap between two readings that is not a stall.
	patience         time.Duration
	elapsed, stalled time.Duration
}

func (c *clock) read() time.Duration { return c.advance(time.Since(c.began)) }

func (c *clock) advance(elapsed time.Duration) time.Duration {
	if gap := elapsed - c.elapsed; gap > c.patience {
		c.stalled += gap
	}
	c.elapsed = elapsed
	return elapsed - c.stalled
}
