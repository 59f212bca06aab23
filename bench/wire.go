package bench

import (
	"bytes"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// wire stands in for both devices. It copies frames into pool buffers as a device would, checks
// every frame that comes out, and keeps count of the time that this takes, which is not the graph's.
type wire struct {
	frames    []frame
	nat       bool
	next      int
	remaining int
	spent     time.Duration
	right     int // frames that came out as they should

	stock [rotation]vector.Buffer
	taken int
	from  []int32 // by buffer slot, the frame that was put into it
}

// rotation is how many buffers are used in turn, as in a device's ring.
const rotation = 1024

func (w *wire) feature() control.Feature {
	return iface.StandIn(func(i *iface.Interface) iface.Fake { return end{w, i.ID, i.Name == "lan"} })
}

// attach takes the wire's buffers. They are never freed: the pool goes with the wire.
func (w *wire) attach(pool *vector.Pool) {
	var cache vector.Cache
	cache.Attach(pool)
	cache.Take(w.stock[:])
	cache.Flush()
	w.from = make([]int32, pool.Slots())
}

// end is the device of one interface.
type end struct {
	*wire
	id  vector.Interface
	lan bool
}

func (end) Info() iface.Info { return iface.Info{MTU: 1500, MaxMTU: 1500, Carrier: true} }

func (e end) Receive(b *dataplane.Batch) {
	w, n := e.wire, min(b.Room(), e.remaining)
	if !e.lan || n == 0 {
		return
	}
	began := time.Now()
	for i := range n {
		r, buffer, f := b.Len()+i, w.stock[w.taken%rotation], &w.frames[w.next]
		start := uint32(buffer) + vector.Headroom
		b.Buffer[r], b.Start[r], b.End[r] = buffer, start, start+uint32(f.length)
		*(*[len(f.bytes)]byte)(b.Bytes(start, start+uint32(len(f.bytes)))) = f.bytes
		w.from[buffer.Slot()] = int32(w.next)
		w.taken++
		if w.next++; w.next == len(w.frames) {
			w.next = 0
		}
	}
	b.Extend(n, e.id)
	w.remaining -= n
	w.spent += time.Since(began)
}

func (e end) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	began := time.Now()
	for _, r := range rows {
		b.Next[r] = iface.Sent
		if f := &e.frames[e.from[b.Buffer[r].Slot()]]; !e.lan && e.forwarded(f.bytes[:f.length], b.Frame(r)) {
			e.right++
		}
	}
	e.spent += time.Since(began)
}

// forwarded reports whether out is what a router makes of in.
func (w *wire) forwarded(in, out []byte) bool {
	if len(in) != len(out) {
		return false
	}
	h := (*vector.Ethernet)(out)
	if *h.Dst() != mac(gatewayMAC) || *h.Src() != mac(wanMAC) || h.Type() != (*vector.Ethernet)(in).Type() {
		return false
	}
	in, out = in[vector.EthernetLen:], out[vector.EthernetLen:]
	if h.Type() == vector.TypeIP6 {
		return bytes.Equal(in[:7], out[:7]) && out[7] == in[7]-1 && bytes.Equal(in[8:], out[8:])
	}
	if !bytes.Equal(in[:8], out[:8]) || out[8] != in[8]-1 || out[9] != in[9] || !(*vector.IP4)(out).Sum().Valid() {
		return false
	}
	if !w.nat {
		return bytes.Equal(in[12:], out[12:])
	}
	segment := out[vector.IP4Len:]
	return out[12] == 198 && out[13] == 19 && bytes.Equal(in[16:20], out[16:20]) && bytes.Equal(in[22:26], out[22:26]) &&
		vector.PseudoHeader(out, out[9], len(segment)).Add(segment).Valid()
}
