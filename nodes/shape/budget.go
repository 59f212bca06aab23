package shape

import "weft/vector"

// budget is the part of the pool that the shapers on one worker may hold, in ordinary buffers. A
// larger buffer weighs as much more as it is scarcer.
type budget struct {
	pool    *vector.Pool
	weights [3]int
	free    int
}

// newBudget shares a quarter of the pool among so many workers.
func newBudget(pool *vector.Pool, workers int) *budget {
	usage := pool.Usage()
	b := &budget{pool: pool, free: usage[0].Total / 4 / workers}
	for i, u := range usage {
		b.weights[i] = (usage[0].Total + u.Total - 1) / u.Total
	}
	return b
}

func (b *budget) weigh(buffer vector.Buffer) int { return b.weights[b.pool.Class(buffer)] }

// allows lets a queue grow only while it is shorter than what is left, so that long queues always
// leave room for short ones.
func (b *budget) allows(queued, more int) bool { return queued+more <= b.free }
