package afxdp

import (
	"weft/bpf"
	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// port is one worker's sockets on one device.
type port struct {
	id         vector.Interface
	sockets    []*bpf.Socket
	turn       int
	overhearer *bpf.Overhearer // on worker 0 of a shared device
}

func (p *port) Receive(b *dataplane.Batch) {
	if p.overhearer != nil {
		const most = 32 // so that a flood of broadcasts leaves room for the rest
		b.Extend(p.overhearer.Receive(&b.Vector, b.Len(), min(b.Room(), most), &b.Buffers), p.id)
	}
	p.turn++
	for i := range p.sockets {
		s := p.sockets[(p.turn+i)%len(p.sockets)]
		b.Extend(s.Receive(&b.Vector, b.Len(), b.Room(), &b.Buffers), p.id)
	}
	p.flush(b)
}

func (p *port) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	s := p.sockets[0]
	room := s.Room()
	for _, r := range rows {
		if room -= bpf.Pieces(b.End[r] - b.Start[r]); room < 0 {
			break
		}
		if b.Cut[r] == 0 && s.Enqueue(&b.Vector, r, &b.Buffers) {
			b.Next[r] = iface.Sent
		} else {
			b.Next[r] = iface.Unfit
		}
	}
	p.flush(b)
}

func (p *port) flush(b *dataplane.Batch) {
	if p.sockets[0].Flush(&b.Buffers) {
		b.StayAwake()
	}
}

func (p *port) WakeOn() (fds []int) {
	for _, s := range p.sockets {
		fds = append(fds, s.FD())
	}
	if p.overhearer != nil {
		fds = append(fds, p.overhearer.FD())
	}
	return fds
}
