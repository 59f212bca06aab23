package bridge

import (
	"time"

	"weft/vector"
)

// key names a station: the number of its domain, above its MAC. It is never 0.
type key uint64

const macBits = 48

func (k key) domain() key     { return k >> macBits << macBits }
func (k key) mac() vector.MAC { return vector.MACFromWord(uint64(k)) }

// sighting says where and when a station was seen: a count of seconds, which goes round in 12 days,
// above an interface.
type sighting uint32

const (
	portBits = 12
	forever  = 1<<(32-portBits) - 1
	// skew is the most seconds by which another worker's clock is taken to be ahead.
	skew = 64
)

// sightingAt returns a sighting on no port.
func sightingAt(now int64) sighting { return sighting(now/int64(time.Second)) << portBits }

func (s sighting) on(port vector.Interface) sighting { return s | sighting(port) }
func (s sighting) port() vector.Interface            { return vector.Interface(s % (1 << portBits)) }

// age returns the seconds since the sighting, plus [skew].
func (s sighting) age(now sighting) uint32 {
	return uint32(now>>portBits+skew-s>>portBits) & forever
}

func (s sighting) idle(now sighting) uint32 { return max(s.age(now), skew) - skew }

// entry is a station in the table.
type entry struct {
	key key
	sighting
	static bool // it is a copy of a static entry, there only to be found as fast as the rest
}

func isStation(mac vector.MAC) bool { return !mac.Group() && mac != vector.MAC{} }
