package ipfix

import (
	"net/netip"

	"weft/conntrack"
	"weft/nodes/track"
	"weft/vector"
)

// The values of flowEndReason.
const (
	endedIdle uint8 = iota + 1
	endedActive
	endDetected
	endForced
	endedForRoom
)

func endReason(why conntrack.Ending) uint8 {
	switch why {
	case 0:
		return endedActive
	case conntrack.Idle:
		return endedIdle
	case conntrack.Finished, conntrack.Reopened:
		return endDetected
	case conntrack.Evicted:
		return endedForRoom
	default:
		return endForced
	}
}

func isICMP(t *conntrack.Tuple) bool {
	if t.Src.Addr().Is4() {
		return t.Proto == vector.ProtoICMP
	}
	return t.Proto == vector.ProtoICMP6
}

// asEcho gives a query, whose ports are its identifier, the type of an echo request or reply.
func (r *record) asEcho(reply bool) {
	types := [...]uint16{vector.ICMPEcho, vector.ICMPEchoReply}
	if r.Proto == vector.ProtoICMP6 {
		types = [...]uint16{vector.ICMP6Echo, vector.ICMP6EchoReply}
	}
	if reply {
		types[0] = types[1]
	}
	r.Dst = netip.AddrPortFrom(r.Dst.Addr(), types[0]<<8)
}

func (r *record) flowLayout() layout {
	l := flow4
	if r.Src.Addr().Is6() {
		l = flow6
	} else if r.post.Src.IsValid() {
		l = flowNAT
	}
	if isICMP(&r.Tuple) {
		l += icmp4
	}
	return l
}

// setDirection makes the record of one direction of a slice.
func (r *record) setDirection(e *track.Event, d conntrack.Direction) {
	*r = record{
		Tuple: e.Tuple, path: e.Path, vrfs: e.VRFs, start: e.Slice.Since, end: e.Last,
		packets: e.Slice.Packets[d], bytes: e.Slice.Bytes[d], flags: e.Slice.TCPFlags[d], reason: endReason(e.Ending),
	}
	back := d == conntrack.Reply
	if back {
		r.Tuple, r.path, r.vrfs = e.Reversed(), e.Back, [...]vector.VRF{e.VRFs[1], e.VRFs[0]}
	}
	if e.Outside != 0 {
		if r.post = r.Tuple; back == e.Inbound {
			r.post.Src = e.Outside.AddrPort()
		} else {
			r.Dst = e.Outside.AddrPort()
		}
	}
	if isICMP(&r.Tuple) {
		r.asEcho(back != e.FromAnswer)
	}
}

// setNAT makes the record of a NAT event, in which the source is always the inside end. The values
// are those of RFC 8158, tables 2 and 3.
func (r *record) setNAT(e *track.Event) layout {
	*r = record{Tuple: e.Tuple, vrfs: e.VRFs, end: e.Time, lastPort: e.LastPort, limit: e.Limit}
	if e.Inbound {
		r.Tuple, r.vrfs[0] = e.Reversed(), e.VRFs[1]
	}
	r.post = conntrack.Tuple{Src: e.Outside.AddrPort(), Dst: r.Dst}
	var l layout
	switch e.Kind {
	case track.SessionCreated:
		l, r.event = session, 4
	case track.SessionDeleted:
		l, r.event = session, 5
	case track.BlockAllocated:
		l, r.event = block, 16
	case track.BlockReleased:
		l, r.event = block, 17
	case track.OverQuota:
		l, r.event, r.quota = userQuota, 13, 3
	case track.SessionLimit:
		l, r.event, r.quota = sessionQuota, 13, 1
	case track.PortsExhausted:
		l, r.event = noPorts, 12
	default:
		l, r.event = noAddresses, 3
	}
	return l
}
