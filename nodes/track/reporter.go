package track

import (
	"encoding/binary"
	"net/netip"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// Reporter gives one worker's events to the subscribers of a build.
type Reporter struct {
	wanted      Kind
	worker      int
	subscribers []Subscriber
	event       Event
	trackers    []*Tracker
}

// Reports returns a worker's reporter, for the New of a node.
func Reports(s *dataplane.Setup, running *control.Running) *Reporter {
	return control.Shared[Demand](running).reporters[s.Worker]
}

// Wants reports whether anybody has subscribed to any of the kinds.
func (p *Reporter) Wants(kinds Kind) bool { return p.wanted&kinds != 0 }

// Blank returns the reporter's one event, cleared, for a caller that fills it in and then sends it.
func (p *Reporter) Blank() *Event {
	p.event = Event{}
	return &p.event
}

// About is like Blank, for an event about the packet in row r, which has been routed.
func (p *Reporter) About(b *dataplane.Batch, r dataplane.Row) *Event {
	p.event.setPacket(&b.Vector, r, b.Out[r])
	return &p.event
}

// Send gives the event to those who want its kind.
func (p *Reporter) Send(kind Kind, now int64) {
	p.event.Kind, p.event.Now = kind, now
	for i := range p.subscribers {
		if s := &p.subscribers[i]; s.Kinds&kind != 0 {
			s.Hear(p.worker, &p.event)
		}
	}
}

// Refused reports that the packet in row r, which has been routed, was not let start a flow.
func (p *Reporter) Refused(b *dataplane.Batch, r dataplane.Row, verdict Verdict, rule string) {
	if p.Wants(FlowStart) {
		e := p.About(b, r)
		e.Verdict, e.Rule = verdict, rule
		p.Send(FlowStart, b.Now)
	}
}

// Started reports a flow that has just been opened, and has been given its paths.
func (t *Tracker) Started(id conntrack.ID, verdict Verdict, rule string) {
	if t.Wants(FlowStart | SessionCreated) {
		t.started(id, verdict, rule)
	}
}

func (t *Tracker) started(id conntrack.ID, verdict Verdict, rule string) {
	e := t.about(id)
	e.Time, e.Verdict, e.Rule = e.First, verdict, rule
	if t.Send(FlowStart, t.Table.Now()); e.Outside != 0 {
		t.Send(SessionCreated, t.Table.Now())
	}
}

func (t *Tracker) about(id conntrack.ID) *Event {
	e := t.Blank()
	t.Table.Read(id, &e.Record)
	if e.Back = t.Table.Flow(id).Paths[conntrack.Reply]; e.Back.In == NoInterface {
		e.Back = e.Path.Mirror()
	}
	if e.FromAnswer = t.Table.Flow(id).FromAnswer(); e.Outside != 0 {
		binding, _ := t.Table.Binding(id)
		e.Inbound = binding.Inbound
	}
	return e
}

// ended is [conntrack.Table.Ended].
func (t *Tracker) ended(id conntrack.ID, why conntrack.Ending, at int64) {
	e, now := t.about(id), t.Table.Now()
	e.Time, e.Ending = at, why
	if t.Wants(FlowSlice) {
		t.sendSlice(id, e)
	}
	if t.Send(FlowEnd, now); e.Outside != 0 && !t.closing {
		t.Send(SessionDeleted, now)
	}
}

func (t *Tracker) sendSlice(id conntrack.ID, e *Event) {
	if t.Table.Cut(id, &e.Record, &e.Slice); e.Slice.Packets != [2]uint64{} {
		t.Send(FlowSlice, t.Table.Now())
	}
}

// slice accounts for a flow that goes on.
func (t *Tracker) slice(id conntrack.ID, why conntrack.Ending) {
	e := t.about(id)
	if e.Time, e.Ending = max(t.Table.Now(), e.Last), why; why != 0 && e.State >= conntrack.TimeWait {
		e.Ending = conntrack.Finished
	}
	t.sendSlice(id, e)
	t.Table.Account(id, &e.Record)
}

func (t *Tracker) sliceDue(id conntrack.ID, idle bool) {
	if idle {
		t.slice(id, conntrack.Idle)
	} else {
		t.slice(id, 0)
	}
}

// watermark reports the oldest horizon of the worker's tables.
func (p *Reporter) watermark(now int64, why conntrack.Ending) {
	e := p.Blank()
	e.Time, e.Ending = now, why
	for _, t := range p.trackers {
		e.Time = min(e.Time, t.horizon)
	}
	p.Send(Watermark, now)
}

func tupleOf(src, dst netip.Addr, sport, dport uint16, proto uint8) conntrack.Tuple {
	return conntrack.Tuple{Src: netip.AddrPortFrom(src, sport), Dst: netip.AddrPortFrom(dst, dport), Proto: proto}
}

// portsOf gives an ICMP query its identifier as both ports, as its flow would have.
func portsOf(v *vector.Vector, r vector.Row) (src, dst uint16) {
	if v.Flags[r]&vector.NoTransport != 0 || len(v.Segment(r)) < 4 {
		return 0, 0
	}
	switch header := v.Segment(r); {
	case vector.HasPorts(v.Proto[r]):
		return binary.BigEndian.Uint16(header), binary.BigEndian.Uint16(header[2:])
	case v.Proto[r] != vector.ICMPProto(v.Flags[r]):
		return 0, 0
	case conntrack.MayOpen(v, r):
		return v.ICMP(r).ID(), v.ICMP(r).ID()
	default:
		return 0, binary.BigEndian.Uint16(header)
	}
}
