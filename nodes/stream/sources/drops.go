package sources

import (
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/vector"
)

const (
	fieldNode = fieldBytes + 1 + iota
	fieldReason
)

func dropSchema() row.Schema {
	return schema(row.Field{Name: "bytes"}, row.Field{Name: "node", Type: row.Text}, row.Field{Name: "reason", Type: row.Text})
}

// dropWatch is the one probe that serves all streams, from build to build.
type dropWatch struct {
	detach  func()
	readers [][]packetReader // by worker, which alone touches its own
}

func buildDrops(b *control.Build, ports []*stream.Port) error {
	watch := control.Shared[dropWatch](b.Previous)
	filters, err := packetFilters(b, ports)
	switch {
	case err != nil, len(ports) == 0 && watch == nil:
		return err
	case len(ports) == 0:
		b.OnCommit(watch.detach)
		return nil
	case watch == nil:
		watch = &dropWatch{readers: make([][]packetReader, b.Engine.Workers())}
		if watch.detach, err = b.Engine.Attach(&dataplane.Probe{Drops: func(_, _ string) bool { return true }, New: watch.see}); err != nil {
			return err
		}
		b.OnAbort(watch.detach)
	}
	control.Share(b, watch)
	name(b, ports)
	b.OnCommit(func() {
		for worker := range watch.readers {
			readers := packetReaders(ports, filters, worker)
			b.Engine.Visit(worker, func(*dataplane.Worker) { watch.readers[worker] = readers })
		}
	})
	return nil
}

func (w *dropWatch) see(worker int) func(*dataplane.Batch, []dataplane.Row, string, string) {
	headers := &filter.Headers{}
	return func(b *dataplane.Batch, rows []dataplane.Row, node, reason string) {
		for i := range w.readers[worker] {
			p := &w.readers[worker][i]
			for _, r := range p.selected(&b.Vector, rows) {
				p.drop(b, r, headers.Read(&b.Vector, r), node, reason)
			}
		}
	}
}

func (p *packetReader) drop(b *dataplane.Batch, r vector.Row, s filter.Summary, node, reason string) {
	proto := uint64(noProtocol)
	if s.IP {
		proto = uint64(s.Proto)
	}
	add(p.Tap, max(b.Time[r], b.Now), b.Now, b.In[r], proto, s.Src, s.Dst) // one that was held is dropped long after it came
	p.Set(fieldBytes, uint64(s.Length))
	p.SetText(fieldNode, node)
	p.SetText(fieldReason, reason)
}
