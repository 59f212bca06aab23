// Package filter picks packets or flows by conditions in tcpdump's everyday words.
package filter

import (
	"weft/conntrack"
	"weft/dataplane/control"
	"weft/vector"
)

// Packets is a filter of packets.
type Packets struct {
	test        test
	needColumns bool
	// NamesVirtual is set if it names an interface without a device, which no packet is from at an input.
	NamesVirtual bool
}

// ForPackets reads a filter. One with no words picks everything. The options are its command's, for a
// better error if one comes too late.
func ForPackets(c *control.Config, words []string, options ...string) (*Packets, error) {
	p := &parser{config: c, options: options}
	t, err := p.parse(words)
	return &Packets{t, p.needColumns, p.virtual}, err
}

// Selector returns a function, for one worker, that narrows rows. Its result lasts until its next call.
func (p *Packets) Selector() func(*vector.Vector, []vector.Row) []vector.Row {
	f := &fields{}
	return func(v *vector.Vector, rows []vector.Row) []vector.Row {
		if f.readPackets(v, rows); p.needColumns {
			f.readColumns(v, rows)
		}
		met := p.test(f, maskOf(rows))
		return met.List(&f.space)
	}
}

func maskOf(rows []vector.Row) (m vector.Mask) {
	if n := len(rows); n > 0 && int(rows[n-1]) == n-1 {
		return vector.FirstRows(n)
	}
	for _, r := range rows {
		m.Add(r)
	}
	return m
}

// ForFlows reads a filter, in which directions are those of a flow's first packet. The function is
// for one goroutine at a time.
func ForFlows(c *control.Config, words []string) (func(*conntrack.Record) bool, error) {
	if len(words) == 0 {
		return func(*conntrack.Record) bool { return true }, nil
	}
	t, err := (&parser{config: c, flows: true}).parse(words)
	f := &fields{}
	return func(flow *conntrack.Record) bool {
		f.readFlow(flow)
		return t(f, vector.Mask{1})[0] != 0
	}, err
}
