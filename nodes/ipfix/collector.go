package ipfix

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"weft/dataplane"
)

const (
	// queueChunks is about 16 MB, or 250,000 records.
	queueChunks = 2048
	retryAfter  = time.Second
	// refusalTime is how long templates go ahead of records over UDP, for a closed port to say so first.
	refusalTime = 250 * time.Millisecond
)

// collector sends to one destination. It lasts from build to build while its definition does.
type collector struct {
	definition
	*exporter
	log  *slog.Logger
	open func(context.Context) (io.WriteCloser, error) // nil if it is to be left alone

	ctx   context.Context //nolint:containedctx // it is the collector's life
	abort context.CancelFunc
	queue chan *chunk // nil in a replay
	done  chan struct{}

	out         io.WriteCloser
	packer      packer
	pace        dataplane.Limiter
	described   *description
	describedAt int64
	sent        int // of the chunk in hand

	messages, records, lost, errors atomic.Uint64
	queued                          atomic.Int64
	problem                         atomic.Pointer[error]
}

func (k *collector) wanted(c *chunk) (records int) {
	for class, n := range c.counts {
		if k.wants[class] && k.open != nil {
			records += n
		}
	}
	return records
}

// take never waits, except in a replay. That gives up at its first failure, which [finish] reports.
func (k *collector) take(c *chunk) {
	switch n := k.wanted(c); {
	case n == 0:
	case k.queue == nil:
		if k.sent = 0; k.problem.Load() != nil || !k.try(c) {
			k.lost.Add(uint64(n - k.sent))
		}
	case len(k.queue) == cap(k.queue): // nothing else adds to it
		k.lost.Add(uint64(n))
	default:
		k.queued.Add(int64(n))
		k.queue <- c
	}
}

func (k *collector) run() {
	defer close(k.done)
	for c := range k.queue {
		for k.sent = 0; k.ctx.Err() == nil && !k.try(c); {
			k.sleep(retryAfter)
		}
		n := k.wanted(c)
		k.queued.Add(int64(-n))
		k.lost.Add(uint64(n - k.sent))
	}
}

func (k *collector) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-k.ctx.Done():
	}
}

// try sends what has not been sent of a chunk, and notes how that went.
func (k *collector) try(c *chunk) (ok bool) {
	err := k.write(c)
	if err == nil {
		if k.problem.Swap(nil) != nil {
			k.log.Info("the IPFIX collector takes records again")
		}
		return true
	}
	k.disconnect()
	if k.errors.Add(1); k.problem.Swap(&err) == nil && k.queue != nil {
		k.log.Warn("cannot export IPFIX; records are queued", "cause", err)
	}
	return false
}

func (k *collector) disconnect() {
	if k.out != nil {
		_ = k.out.Close() // each write has been checked
		k.out = nil
	}
}

func (k *collector) write(c *chunk) error {
	if err := k.prepare(c.now); err != nil {
		return err
	}
	for data, skip := c.data[:c.length], k.sent; len(data) > 0; {
		l := layout(data[0])
		t := &k.templates[l]
		record := data[1 : 1+t.length]
		if data = data[1+t.length:]; !k.wants[t.class] {
			continue
		} else if skip--; skip >= 0 {
			continue
		}
		if err := k.packer.add(firstTemplateID+uint16(l), record); err != nil {
			return err
		}
	}
	return k.packer.flush()
}

// prepare sees that there is a session, and that the far end knows the templates.
func (k *collector) prepare(now int64) (err error) {
	if f, ok := k.out.(*file); ok && f.moved() {
		k.disconnect()
	}
	fresh := k.out == nil
	if fresh {
		if k.out, err = k.open(k.ctx); err != nil {
			return err
		}
		k.packer, k.described = packer{send: k.send, room: k.messageRoom(), domain: k.domain}, nil
	}
	if k.packer.now = now; k.queue != nil {
		k.packer.now = time.Now().UnixNano()
	}
	d, age := k.description.Load(), time.Duration(k.packer.now-k.describedAt).Abs()
	if d != k.described || k.network == "udp" && age >= d.interval {
		k.described, k.describedAt = d, k.packer.now
		err = k.packer.describe(k.templates, k.wants, d.interfaces)
	}
	if fresh && err == nil && k.network == "udp" {
		k.sleep(refusalTime)
	}
	return err
}

func (k *collector) send(message []byte, records int) error {
	for k.rate > 0 && !k.pace.Allow(time.Now().UnixNano(), k.rate, k.rate/500+1) && k.ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	if _, err := k.out.Write(message); err != nil {
		return err
	}
	k.messages.Add(1)
	k.records.Add(uint64(records))
	k.sent += records
	return nil
}

// close sends what is queued, until a deadline. Nothing may be taken any more.
func (k *collector) close(deadline time.Time) {
	if k.queue != nil {
		if k.problem.Load() != nil { // it gets one more try
			deadline = time.Now().Add(min(time.Until(deadline), retryAfter+2*refusalTime))
		}
		defer time.AfterFunc(time.Until(deadline), k.abort).Stop()
		close(k.queue)
		<-k.done
		if lost := k.lost.Load(); lost > 0 {
			k.log.Warn("IPFIX records have been lost", "records", lost)
		}
	}
	k.abort()
	k.disconnect()
}
