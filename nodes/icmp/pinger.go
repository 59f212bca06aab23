package icmp

import (
	"net/netip"
	"sync/atomic"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

const pingNode = "ping"

// pinger connects ping commands with whichever worker receives their answers.
type pinger struct {
	waiting [64]atomic.Pointer[probe] // by the low bits of the identifier
}

// probe is one echo request. The worker that claims it fills in the rest, and then marks it done.
type probe struct {
	id, sequence uint16
	target       netip.Addr

	claimed, done atomic.Bool
	from          netip.Addr
	at            int64
	ttl           uint8
	answer        message
}

const (
	taken dataplane.Edge = iota
	unasked
	request // the first of a pair
)

func (p *pinger) spec() dataplane.Spec {
	return dataplane.Spec{
		Name: pingNode,
		Help: "Sends the requests of the ping command, and takes their replies and errors.",
		Edges: []dataplane.Target{
			taken: dataplane.Consume(), unasked: dataplane.Drop("no ping is waiting for it"),
			request: ip.V4.Originate(), request + 1: ip.V6.Originate(),
		},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			for _, r := range rows {
				if !p.receive(b, r) {
					b.Next[r] = unasked
				}
			}
		}),
	}
}

func (p *pinger) receive(b *dataplane.Batch, r dataplane.Row) bool {
	h := b.ICMP(r)
	from, _ := b.Addresses(r)
	echo, target, failed := h, from, h.IsError(b.Flags[r])
	if failed {
		quote, ok := b.Quote(r)
		if !ok || quote.Proto != b.Proto[r] {
			return false
		}
		echo = (*vector.ICMP)(quote.Transport)
		target, _ = netip.AddrFromSlice(quote.Dst)
	}
	w := p.waiting[int(echo.ID())%len(p.waiting)].Load()
	if w == nil || w.id != echo.ID() || w.sequence != echo.Sequence() || w.target != target || w.claimed.Swap(true) {
		return false
	}
	if w.from, w.at, w.ttl = from, b.Now, b.IP4(r).TTL(); from.Is6() {
		w.ttl = b.IP6(r).HopLimit()
	}
	w.answer = message{h.Type(), h.Code()}
	w.done.Store(true)
	return true
}

// send emits a probe's request.
func (w *probe) send(b *dataplane.Batch, vrf vector.VRF, source netip.Addr, out vector.Interface, size int) {
	v := ip.VersionOf(w.target)
	header := ip.Header{Src: source, Dst: w.target, Proto: vector.ICMPProto(vector.Flags(v)), TTL: ip.OwnTTL, VRF: vrf}
	p, payload := header.Emit(b, request+dataplane.Edge(v), vector.ICMPLen+size)
	if p == nil {
		return
	}
	kind, _ := echoTypes(v)
	(*vector.ICMP)(payload).Fill(kind, 0, uint32(w.id)<<16|uint32(w.sequence))
	ip.Seal(b, p, vector.ICMPChecksum)
	p.Out = out
}
