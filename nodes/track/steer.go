package track

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/ip"
	"weft/vector"
)

// Steering says which worker owns a packet's flow. It goes by addresses alone, so that fragments go
// where whole packets do.
type Steering struct {
	hasher   vector.Hasher
	workers  uint32
	boundary *Boundary
	inside   ip.Region
	router   *ip.Router // if there are VRFs
}

// NewSteering returns the steering of a build.
func NewSteering(s *dataplane.Setup, running *control.Running) *Steering {
	n := &Steering{hasher: vector.NewHasher(s.Seed, "steer"), workers: uint32(s.Workers)}
	if demand := control.Shared[Demand](running); demand != nil && demand.Boundary != nil {
		n.boundary, n.inside = demand.Boundary, demand.Boundary.Region(ip.Running(running))
		if demand.places != nil {
			n.router = ip.Running(running)
		}
	}
	return n
}

// Owner hashes the pair of addresses, the same in both directions and in every VRF. If just one is
// inside a NAT it hashes that alone, so that one worker has all of a subscriber's ports.
func (n *Steering) Owner(b *dataplane.Batch, r dataplane.Row) int {
	src, dst := flowAddresses(b, r)
	return n.between(b.VRF[r], src, dst)
}

// flowAddresses returns those of a packet or, if it is an ICMP error, those that a reply to its quote would have.
func flowAddresses(b *dataplane.Batch, r dataplane.Row) (src, dst []byte) {
	flags := b.Flags[r]
	src, dst = b.AddressBytes(r)
	if b.Proto[r] == vector.ICMPProto(flags) && flags&(vector.Fragment|vector.NoTransport) == 0 && b.ICMP(r).IsError(flags) {
		if quote, ok := b.Quote(r); ok {
			return quote.Dst, quote.Src
		}
	} else if flags&vector.Observed != 0 {
		dst = b.FinalDestination(r)
	}
	return src, dst
}

func addrOf(bytes []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(bytes) // it has 4 or 16
	return addr
}

// Subscriber returns the worker that owns the translated flows of an inside address in a VRF.
func (n *Steering) Subscriber(inside vector.Endpoint) int {
	host := uint64(inside >> 16)
	return int(vector.Scale(n.hasher.Pair(host, host), n.workers))
}

func (n *Steering) between(vrf vector.VRF, src, dst []byte) int {
	x, y := uint64(binary.BigEndian.Uint32(src)), uint64(binary.BigEndian.Uint32(dst))
	if len(src) == 16 {
		x, y = n.hasher.Address((*[16]byte)(src)), n.hasher.Address((*[16]byte)(dst))
	} else if n.boundary != nil {
		from, to := n.inside.Has(vrf, uint32(x)), n.inside.Has(vrf, uint32(y))
		if from && !to {
			y = x
		} else if to && !from {
			x = y
		}
		if n.router != nil && from != to { // by the host's own VRF, which a leaked route may lead to
			home := n.router.VRF(n.router.Route(vrf, vector.Addr4(uint32(x))).Interface)
			return n.Subscriber(vector.NewEndpoint(uint32(x), 0).In(home))
		}
	}
	return int(vector.Scale(n.hasher.Pair(min(x, y), max(x, y)), n.workers))
}

func steerSpec(running *control.Running) dataplane.Spec {
	const stay, handOff dataplane.Edge = 0, 2 // each the first of a pair
	onward := ip.Onward(ip.RankSteer)
	return dataplane.Spec{
		Name: "steer", Incidental: true,
		Help:  "Hands each packet to the worker that owns its flow.",
		Edges: slices.Concat(onward, []dataplane.Target{dataplane.Queued(onward[0]), dataplane.Queued(onward[1])}),
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			steering, self := NewSteering(s, running), s.Worker
			return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) {
				for _, r := range rows {
					var owner int
					if b.Proto[r] != vector.ICMPProto(b.Flags[r]) && b.Flags[r]&vector.Observed == 0 { // which saves a call
						src, dst := b.AddressBytes(r)
						owner = steering.between(b.VRF[r], src, dst)
					} else {
						owner = steering.Owner(b, r)
					}
					edge := stay
					if owner != self {
						edge = handOff
					}
					b.Hand(r, edge+ip.Side(b, r), owner)
				}
			}}, nil
		},
	}
}
