package icmp

import "time"

// Each worker sends at most this many errors a second, with bursts (RFC 4443 §2.4 f).
const errorsPerSecond, errorBurst = 1000, 100

// limiter is a token bucket, kept as the time at which it will be full again.
type limiter struct{ fullAt int64 }

func (l *limiter) allow(now int64) bool {
	const cost = int64(time.Second) / errorsPerSecond
	if l.fullAt-now > (errorBurst-1)*cost {
		return false
	}
	l.fullAt = max(l.fullAt, now) + cost
	return true
}
