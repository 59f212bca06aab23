package vector

// CacheSize is the most buffers that a [Cache] keeps from the pool.
const CacheSize = 2 * Size

// Cache is one thread's stock of ordinary buffers. It trades with the pool a vector's worth at a
// time, so buffers that are taken on one worker and freed on another find their way back.
type Cache struct {
	pool    *Pool
	n       int
	buffers [CacheSize]Buffer
}

// Attach names the pool that the cache draws from.
func (c *Cache) Attach(pool *Pool) { c.pool = pool }

// Len returns the number of buffers in stock.
func (c *Cache) Len() int { return c.n }

// Take fills space with ordinary buffers, and returns how many it could get.
func (c *Cache) Take(space []Buffer) (taken int) {
	for taken < len(space) {
		if c.n == 0 {
			if c.n = c.pool.pop(&c.pool.classes[0], c.buffers[:]); c.n == 0 {
				break
			}
		}
		n := min(c.n, len(space)-taken)
		c.n -= n
		taken += copy(space[taken:], c.buffers[c.n:c.n+n])
	}
	return taken
}

// Alloc takes a buffer with room for length bytes, and returns a packet that covers them.
func (c *Cache) Alloc(length int) (p Packet, ok bool) {
	var one [1]Buffer
	if length <= MaxFrame {
		ok = c.Take(one[:]) == 1
	} else {
		for i := 1; !ok && i < len(c.pool.classes); i++ {
			class := &c.pool.classes[i]
			ok = Headroom+length <= class.size && c.pool.pop(class, one[:]) == 1
		}
	}
	start := uint32(one[0]) + Headroom
	return Packet{Buffer: one[0], Start: start, End: start + uint32(length)}, ok
}

// Free gives back a buffer of any size.
func (c *Cache) Free(b Buffer) {
	if b >= c.pool.classes[0].end {
		class := &c.pool.classes[1]
		if b >= class.end {
			class = &c.pool.classes[2]
		}
		c.pool.push(class, []Buffer{b})
		return
	}
	if c.n == CacheSize {
		c.release(Size)
	}
	c.buffers[c.n] = b
	c.n++
}

// Flush returns the whole stock to the pool.
func (c *Cache) Flush() {
	for c.n > 0 {
		c.release(min(c.n, Size))
	}
}

func (c *Cache) release(n int) {
	c.n -= n
	c.pool.push(&c.pool.classes[0], c.buffers[c.n:c.n+n])
}
