package icmp

import (
	"net/netip"

	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// A refusal is the number of the edge that drops for it. Then comes the edge for answers.
const answer = dataplane.Edge(ip.Refusals)

type message struct{ kind, code uint8 }

// messages gives the error for each refusal, by IP version.
var messages = [ip.Refusals][2]message{
	ip.NoRoute:         {{vector.ICMPUnreachable, 0}, {vector.ICMP6Unreachable, 0}},
	ip.NoNeighbor:      {{vector.ICMPUnreachable, 1}, {vector.ICMP6Unreachable, 3}},
	ip.TTLExceeded:     {{vector.ICMPTimeExceeded, 0}, {vector.ICMP6TimeExceeded, 0}},
	ip.TooBig:          {{vector.ICMPUnreachable, 4}, {vector.ICMP6TooBig, 0}},
	ip.BeyondScope:     {{vector.ICMPUnreachable, 1}, {vector.ICMP6Unreachable, 2}},
	ip.UnknownProtocol: {{vector.ICMPUnreachable, 2}, {vector.ICMP6ParameterProblem, 1}},
	ip.ClosedPort:      {{vector.ICMPUnreachable, 3}, {vector.ICMP6Unreachable, 4}},
	ip.Prohibited:      {{vector.ICMPUnreachable, 13}, {vector.ICMP6Unreachable, 1}},
	ip.HeadersSplit:    {{vector.ICMPParameterProblem, 0}, {vector.ICMP6ParameterProblem, 3}},
	ip.NoTranslation:   {{vector.ICMPUnreachable, 13}, {vector.ICMP6Unreachable, 1}}, // RFC 5508 REQ-8
	ip.NoPortBlock:     {{vector.ICMPUnreachable, 1}, {vector.ICMP6Unreachable, 3}},  // RFC 6888 REQ-11
	ip.OverQuota:       {{vector.ICMPUnreachable, 1}, {vector.ICMP6Unreachable, 3}},
	ip.RouteRejects:    {{vector.ICMPUnreachable, 1}, {vector.ICMP6Unreachable, 6}},
	ip.RouteProhibits:  {{vector.ICMPUnreachable, 13}, {vector.ICMP6Unreachable, 1}},
}

// Each worker sends at most this many errors a second, with bursts (RFC 4443 §2.4 f).
const errorsPerSecond, errorBurst = 1000, 100

// limiters has a bucket for each refusal, so that a flood of one cannot silence path MTU discovery.
type limiters struct {
	dataplane.Collected
	of [ip.Refusals]dataplane.Limiter
}

func errorSpec(v ip.Version, router *ip.Router) dataplane.Spec {
	spec := dataplane.Spec{
		Name: v.Node("icmp-error"),
		Help: "Drops refused packets and, at a bounded rate, tells their senders why: by ICMP, or by a TCP reset.",
	}
	for why := range ip.Refusals {
		spec.Edges = append(spec.Edges, dataplane.Drop(why.String()))
	}
	spec.Edges = append(spec.Edges, v.Originate())
	spec.New = func(s *dataplane.Setup) (dataplane.Node, error) {
		limits, err := dataplane.Keep(s, spec.Name, func() (*limiters, error) { return &limiters{}, nil })
		n := &refuser{version: v, router: router, limits: limits}
		return dataplane.Node{Process: n.process}, err
	}
	return spec
}

type refuser struct {
	version ip.Version
	router  *ip.Router
	limits  *limiters
}

func (n *refuser) process(b *dataplane.Batch, rows []dataplane.Row) {
	for _, r := range rows {
		why, detail := ip.Refused(b, r)
		b.Next[r] = dataplane.Edge(why)
		byReset := b.Proto[r] == vector.ProtoTCP && (why == ip.ClosedPort || why == ip.Prohibited)
		if !n.answerable(b, r, why) || byReset && !resettable(b, r) || !n.limits.of[why].Allow(b.Time[r], errorsPerSecond, errorBurst) {
			continue
		}
		if b.Untranslate(r); byReset {
			n.reset(b, r)
		} else {
			n.report(b, r, why, detail)
		}
	}
}

// answerable applies RFC 1812 §4.3.2.7 and RFC 4443 §2.4 e.
func (n *refuser) answerable(b *dataplane.Batch, r dataplane.Row, why ip.Refusal) bool {
	flags := b.Flags[r]
	src, dst := b.Addresses(r)
	switch {
	case flags&vector.LinkGroup != 0, !ip.Unicast(src), !ip.Unicast(dst), n.router.Route(n.router.Origin(b, r), src).Kind == ip.Broadcast:
		return false
	case flags&vector.NoTransport != 0: // only its sender can make an IPv6 fragment smaller
		return n.version == ip.V6 && why == ip.TooBig
	case b.Proto[r] == vector.ICMPProto(flags):
		return b.TransportWhole(r) && !b.ICMP(r).IsError(flags) && (n.version == ip.V4 || b.ICMP(r).Type() != vector.ICMP6Redirect)
	}
	return true
}

func (n *refuser) report(b *dataplane.Batch, r dataplane.Row, why ip.Refusal, detail uint32) {
	header := ip.Header{Proto: vector.ICMPProto(b.Flags[r]), TTL: ip.OwnTTL, VRF: n.router.Origin(b, r)}
	if header.Dst, header.Src = b.Addresses(r); b.Out[r] != vector.Local {
		header.Src = n.router.SourceIn(header.VRF, b.In[r], header.Dst)
	}
	if header.Src == (netip.Addr{}) {
		return
	}
	longest := [...]int{ip.V4: 576, ip.V6: 1280}[n.version] - n.version.HeaderLen() - vector.ICMPLen
	quote := b.Datagram(r)
	quote = quote[:min(len(quote), longest)]
	p, payload := header.Emit(b, answer, vector.ICMPLen+len(quote))
	if p == nil {
		return
	}
	var rest uint32
	if why == ip.TooBig {
		rest = min(detail, 65535)
	} else if why == ip.UnknownProtocol && n.version == ip.V6 {
		rest = vector.WalkExtensions(b.Datagram(r)).ProtoAt
	}
	m := messages[why][n.version]
	(*vector.ICMP)(payload).Fill(m.kind, m.code, rest)
	copy(payload[vector.ICMPLen:], quote)
	ip.Seal(b, p, vector.ICMPChecksum)
	p.Out, p.Time = b.In[r], b.Time[r]
}

func resettable(b *dataplane.Batch, r dataplane.Row) bool {
	return b.Flags[r]&(vector.Fragment|vector.NoTransport) == 0 && b.TransportWhole(r) && b.TCP(r).Flags()&vector.RST == 0
}

// reset answers a TCP segment as a closed port would (RFC 9293 §3.10.7.1).
func (n *refuser) reset(b *dataplane.Batch, r dataplane.Row) {
	h := b.TCP(r)
	header := ip.Header{Proto: vector.ProtoTCP, TTL: ip.OwnTTL, VRF: n.router.Origin(b, r)}
	header.Dst, header.Src = b.Addresses(r)
	p, payload := header.Emit(b, answer, vector.TCPLen)
	if p == nil {
		return
	}
	if rst := (*vector.TCP)(payload); h.Flags()&vector.ACK != 0 {
		rst.Fill(h.DstPort(), h.SrcPort(), h.Ack(), 0, vector.RST)
	} else {
		rst.Fill(h.DstPort(), h.SrcPort(), 0, h.Seq()+h.Span(b.End[r]+b.Cut[r]-b.L4[r]), vector.RST|vector.ACK)
	}
	ip.Seal(b, p, vector.TCPChecksum)
	p.Out, p.Time = b.In[r], b.Time[r]
}
