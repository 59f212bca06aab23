package dataplane

import (
	"testing"
	"time"
)

func TestLimiter(t *testing.T) {
	for _, start := range []int64{0, 1.8e18} {
		var l Limiter
		for _, step := range []struct {
			at      time.Duration
			allowed int
		}{{0, 5}, {99 * time.Millisecond, 0}, {100 * time.Millisecond, 1}, {350 * time.Millisecond, 2}, {400 * time.Millisecond, 1}, {0, 0}, {time.Hour, 5}} {
			allowed := 0
			for range 20 {
				if l.Allow(start+int64(step.at), 10, 5) {
					allowed++
				}
			}
			if allowed != step.allowed {
				t.Errorf("at %v it allowed %d, want %d", step.at, allowed, step.allowed)
			}
		}
	}
}
