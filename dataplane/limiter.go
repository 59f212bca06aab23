package dataplane

import "time"

// Limiter is a token bucket, kept as the time at which it will be full again. It starts full.
type Limiter int64

// Allow takes a token, if there is one.
func (l *Limiter) Allow(now int64, perSecond, burst int) bool {
	cost := int64(time.Second) / int64(perSecond)
	if int64(*l)-now > int64(burst-1)*cost {
		return false
	}
	*l = Limiter(max(int64(*l), now) + cost)
	return true
}
