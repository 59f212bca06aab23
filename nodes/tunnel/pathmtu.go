package tunnel

import (
	"bytes"
	"sync/atomic"
	"time"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

const (
	// A learned MTU lasts this long (RFC 1191 §6.3, RFC 8201 §5.3).
	learnedFor = int64(10 * time.Minute)
	// Below these, as in Linux, no message can make packets smaller.
	floor4, floor6 = 552, 1280
	longest        = 65535
)

// Path is what has been learned of the way to a peer. All workers and all tunnels to the peer share it.
type Path struct {
	learned atomic.Uint64 // the second at which it expires, above 16 bits of MTU
}

func newPath() *Path {
	p := &Path{}
	p.learned.Store(longest)
	return p
}

// mtu returns the learned MTU, or [longest].
func (p *Path) mtu(now int64) uint32 {
	word := p.learned.Load()
	if word != longest && int64(word>>16)*int64(time.Second) <= now {
		p.learned.CompareAndSwap(word, longest)
		return longest
	}
	return uint32(word & longest)
}

func (p *Path) lower(mtu uint32, now int64) {
	for mtu < p.mtu(now) {
		word := p.learned.Load()
		if uint64(mtu) < word&longest && p.learned.CompareAndSwap(word, uint64((now+learnedFor)/int64(time.Second))<<16|uint64(mtu)) {
			return
		}
	}
}

// pathMTU returns the longest outer packet that is sent in one piece.
func (t *Tunnel) pathMTU(now int64) uint32 {
	return min(t.MTU, max(t.Path.mtu(now), [...]uint32{floor4, floor6}[t.version]))
}

// learnerSpec stands before the NAT and the firewall, which know nothing of outer packets.
func (s *set) learnerSpec(v ip.Version, rank dataplane.Rank) dataplane.Spec {
	const taken dataplane.Edge = 1
	return dataplane.Spec{
		Name:  v.Node("tunnel-too-big"),
		Help:  "Learns the MTUs of tunnels' paths from ICMP errors about their packets.",
		Edges: []dataplane.Target{dataplane.Along(v.Received(), rank), taken: dataplane.Consume()},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			icmp := vector.ICMPProto(vector.Flags(v))
			if bytes.IndexByte(b.Proto[rows[0]:int(rows[len(rows)-1])+1], icmp) < 0 {
				return
			}
			for _, r := range rows {
				if b.Proto[r] == icmp && s.learn(b, r, v) {
					b.Next[r] = taken
				}
			}
		}),
	}
}

// learn reports whether row r is a sound message that one of a tunnel's packets was too big.
func (s *set) learn(b *dataplane.Batch, r dataplane.Row, v ip.Version) bool {
	const fragmentationNeeded = 4
	h := b.ICMP(r)
	if v == ip.V4 && (h.Type() != vector.ICMPUnreachable || h.Code() != fragmentationNeeded) || v == ip.V6 && h.Type() != vector.ICMP6TooBig {
		return false
	}
	quote, ok := b.Quote(r)
	if !ok || b.Flags[r]&(vector.Fragment|vector.NoTransport) != 0 {
		return false
	}
	t := s.quoted(b, r, v, quote)
	if t == nil || b.Flags[r]&vector.Captured == 0 && !b.ChecksumValid(r) {
		return false
	}
	quoted := b.Segment(r)[vector.ICMPLen:]
	mtu, length := max(h.Rest()&longest, vector.LeastMTU), (*vector.IP4)(quoted).Length()
	if v == ip.V6 {
		mtu, length = h.Rest(), vector.IP6Len+(*vector.IP6)(quoted).PayloadLen()
	}
	if mtu >= length || length > t.MTU || v == ip.V6 && mtu < floor6 {
		return false
	}
	t.Path.lower(mtu, b.Now)
	s.learnedUntil.Store(b.Now + learnedFor)
	return true
}

// quoted returns any tunnel that could have sent the packet that an error is about. A quote may be
// too short to tell which did.
func (s *set) quoted(b *dataplane.Batch, r dataplane.Row, v ip.Version, q vector.Quote) *Tunnel {
	if _, dst := b.AddressBytes(r); string(dst) != string(q.Src) {
		return nil
	}
	var space [32]byte
	var port uint16
	if q.Proto == vector.ProtoUDP {
		port = (*vector.UDP)(q.Transport).DstPort()
	}
	return s.byPath[v].slot(append(append(space[:0], q.Dst...), q.Src...), Rest(b.VRF[r], port, uint32(q.Proto))).Tunnel
}

func (s *set) enforcerSpec(v ip.Version, rank dataplane.Rank) dataplane.Spec {
	const refuse dataplane.Edge = 1
	return dataplane.Spec{
		Name:  v.Node("tunnel-mtu"),
		Help:  "Refuses packets that no longer fit the tunnel that they are routed into, so that their senders learn.",
		Edges: []dataplane.Target{dataplane.Along(v.Forwarded(), rank), refuse: v.Refuser()},
		New: dataplane.Stateless(func(b *dataplane.Batch, rows []dataplane.Row) {
			if s.learnedUntil.Load() <= b.Now {
				return
			}
			for _, r := range rows {
				t := *s.byID.At(b.Out[r])
				if t == nil || !t.followsPath || b.In[r] == vector.Local {
					continue
				}
				mtu, length := t.pathMTU(b.Now)-t.overhead, b.IPLength(r)
				if b.Flags[r]&vector.Reassembled != 0 {
					length = uint32(b.Piece[r])
				}
				if v == ip.V6 {
					mtu = max(mtu, floor6) // RFC 2473 §7.1
				}
				if length > mtu && (v == ip.V6 || b.IP4(r).FragmentWord()&vector.DontFragment != 0) {
					ip.Refuse(b, r, refuse, ip.TooBig, min(mtu, uint32(t.Link.MTU)))
				}
			}
		}),
	}
}
