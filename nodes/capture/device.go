package capture

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// device is a pcap interface of a daemon. Goroutines do the reading and writing, so that no worker
// waits for a disk.
type device struct {
	driver
	pool     *vector.Pool
	source   *source
	sink     *sink
	received *dataplane.Queue   // to worker 0
	sent     []*dataplane.Queue // from each worker
	bell     *dataplane.Bell    // the writer's
	status   atomic.Pointer[string]
	report   func(status string, err error)
	closing  atomic.Bool
	running  sync.WaitGroup
}

const readAhead, maxUnwritten = 1024, 1024

// lastWrites is how long closing waits for the reader of a pipe. Other changes wait meanwhile.
const lastWrites = 2 * time.Second

func (d driver) Open(b *control.Build, previous iface.Device) (_ iface.Device, err error) {
	if previous != nil {
		return previous, nil
	}
	dev := &device{driver: d, pool: b.Engine.Pool(), received: dataplane.NewQueue(readAhead)}
	dev.status.Store(new("files"))
	log, refresh := b.Log, b.Refresh
	dev.report = func(status string, err error) {
		if err != nil {
			log.Error("capture failed", "interface", d.name, "cause", err)
			status = err.Error()
		}
		dev.status.Store(&status)
		refresh()
	}
	if err := dev.openFiles(b.Engine.Workers()); err != nil {
		dev.Close()
		return nil, err
	}
	b.OnCommit(dev.start)
	return dev, nil
}

func (d *device) openFiles(workers int) (err error) {
	if d.in != "" {
		if info, err := os.Stat(d.in); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file", d.in)
		}
		if d.source, err = openSource(d.in); err != nil {
			return err
		}
	}
	if d.out == "" {
		return nil
	}
	for range workers {
		d.sent = append(d.sent, dataplane.NewQueue(2*dataplane.SpillSize))
	}
	if d.bell, err = dataplane.NewBell(); err != nil {
		return err
	}
	sink, err := openSink(d.out)
	if err == nil {
		d.sink = sink
	}
	return err
}

func (d *device) start() {
	if d.source != nil {
		d.running.Go(d.read)
	}
	if d.sink != nil {
		if err := d.sink.keepOld(); err != nil {
			d.report("", err)
		}
		d.sink.start(false)
		d.running.Go(d.write)
	}
}

func (d *device) read() {
	var cache vector.Cache
	cache.Attach(d.pool)
	defer cache.Flush()
	for pause := time.Duration(0); d.source.err == nil && !d.closing.Load(); time.Sleep(pause) {
		pause = min(2*pause+50*time.Microsecond, 50*time.Millisecond)
		for room := readAhead - d.received.Len(); room > 0 && d.source.err == nil; room-- {
			p, ok := d.source.take(d.pool, &cache)
			if !ok {
				break
			}
			d.received.Push(&p)
			pause = 0
		}
		if d.received.Publish() {
			d.unwritten.wakeReader()
		}
	}
	d.report("files, read to the end", d.source.failure())
}

func (d *device) write() {
	var cache vector.Cache
	cache.Attach(d.pool)
	write := func(p *vector.Packet) {
		d.sink.Write(p.Time, d.pool.Bytes(p.Start, p.End), p.Cut)
		cache.Free(p.Buffer)
	}
	for failed := false; ; {
		d.bell.Arm(true)
		last, written := d.closing.Load(), 0
		for _, q := range d.sent {
			written += q.Drain(q.Len(), write)
		}
		if d.unwritten.Add(int64(-written)); written > 0 {
			d.unwritten.wakeReader()
			continue
		}
		cache.Flush()
		if err := d.sink.Flush(); err != nil && !failed {
			failed = true
			d.report("", err)
		}
		if last {
			return
		}
		d.bell.Wait(nil, time.Hour)
	}
}

func (d *device) Info() iface.Info { return simulated(*d.status.Load()) }

func (d *device) Port(s *dataplane.Setup, link *iface.Link) iface.Port {
	p := &port{device: d, id: link.ID, reads: s.Worker == 0 && link.Up && d.source != nil}
	if s.Worker == 0 {
		d.unwritten.wake.Store(new(s.Waker()))
	}
	return p
}

func (d *device) Close() {
	d.closing.Store(true)
	if d.bell != nil {
		d.bell.Ring()
		defer d.bell.Close()
	}
	if d.sink != nil { // only a pipe takes a deadline
		_ = d.sink.file.SetWriteDeadline(time.Now().Add(lastWrites))
	}
	d.running.Wait()
	if d.source != nil {
		_ = d.source.file.Close()
	}
	if d.sink != nil {
		_ = d.sink.close() // the writer has reported any failure
	}
	var cache vector.Cache
	cache.Attach(d.pool)
	d.received.Drain(readAhead, func(p *vector.Packet) { cache.Free(p.Buffer) })
	cache.Flush()
}

type port struct {
	*device
	id    vector.Interface
	reads bool
}

func (p *port) Receive(b *dataplane.Batch) {
	if !p.reads || p.received.Len() == 0 || p.unwritten.Load() > maxUnwritten {
		return
	}
	b.StayAwake()
	if b.Congested() || b.Len() > 0 {
		return
	}
	for bytes := 0; b.Room() > 0 && bytes < bytesPerVector && p.received.Len() > 0; {
		p.received.Drain(1, func(packet *vector.Packet) {
			packet.In, packet.Time = p.id, b.Now
			bytes += int(packet.End + packet.Cut - packet.Start)
			b.Append(packet)
		})
	}
}

func (p *port) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	if p.sink == nil {
		iface.Discard(b, rows)
		return
	}
	q, taken := p.sent[b.Worker()], 0
	for _, r := range rows {
		if packet := b.Get(r); q.Push(&packet) {
			b.Next[r] = iface.Sent
			taken++
		}
	}
	p.unwritten.Add(int64(taken))
	q.Publish()
	p.bell.Ring()
}

func (*port) WakeOn() []int { return nil }
