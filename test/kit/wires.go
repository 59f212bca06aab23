package kit

import (
	"bytes"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// wires stands in for every device.
type wires struct {
	wired    bool
	worker   int // that receives
	altered  map[string]iface.Info
	arriving []arrival
	sent     []Frame
}

type arrival struct {
	in    vector.Interface
	frame []byte
}

func (w *wires) feature() control.Feature {
	return iface.StandIn(func(i *iface.Interface) iface.Fake { return wire{w, i.Name} })
}

func (w *wires) collect() (sent []Frame) {
	sent, w.sent = w.sent, nil
	return sent
}

type wire struct {
	*wires
	name string
}

func (w wire) Info() iface.Info {
	if info, ok := w.altered[w.name]; ok {
		return info
	}
	return iface.Info{MTU: 1500, MaxMTU: iface.MaxMTU, Carrier: true, Simulated: !w.wired, AnyMAC: !w.wired}
}

func (w wire) Receive(b *dataplane.Batch) {
	if len(w.arriving) > 0 {
		b.StayAwake()
	}
	for b.Worker() == w.worker && len(w.arriving) > 0 && b.Room() > 0 {
		p, ok := b.Buffers.Alloc(len(w.arriving[0].frame))
		if !ok {
			panic("the kit is out of buffers")
		}
		copy(b.Bytes(p.Start, p.End), w.arriving[0].frame)
		p.In, p.Time, w.arriving = w.arriving[0].in, b.Now, w.arriving[1:]
		b.Append(&p)
	}
}

func (w wire) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		w.sent = append(w.sent, Frame{w.name, bytes.Clone(b.Frame(r))})
	}
	iface.Discard(b, rows)
}
