package sources

import (
	"encoding/binary"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/ip"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/vector"
)

const (
	fieldBytes = commonFields + iota
	fieldSegment
)

// rank is after fragments have been joined, if they are, and before any feature has changed or judged a packet.
const rank = (ip.RankFinishChecksum + ip.RankVerifyChecksum) / 2

func packetSchema() row.Schema {
	return schema(row.Field{Name: "bytes"}, row.Field{Name: "segment", Type: row.Text, Optional: true, OneOf: "syn syn-ack ack fin rst null"})
}

// segmentNames says what a TCP segment does, by its flags. The last is for other packets.
func segmentNames() []string {
	const fin, syn, rst, ack = 1, 2, 4, 16
	names := make([]string, 257)
	for flags := range 256 {
		switch {
		case flags&rst != 0:
			names[flags] = "rst"
		case flags&(syn|ack) == syn|ack:
			names[flags] = "syn-ack"
		case flags&syn != 0:
			names[flags] = "syn"
		case flags&fin != 0:
			names[flags] = "fin"
		case flags&ack != 0:
			names[flags] = "ack"
		default:
			names[flags] = "null"
		}
	}
	return names
}

func buildPackets(b *control.Build, ports []*stream.Port) error {
	filters, err := packetFilters(b, ports)
	if err != nil || len(ports) == 0 {
		return err
	}
	name(b, ports)
	for _, p := range ports {
		p.Name(fieldSegment, segmentNames())
	}
	addPacketNodes(b, ports, filters)
	return nil
}

func rehearsePackets(b *control.Build) { addPacketNodes(b, nil, nil) }

func addPacketNodes(b *control.Build, ports []*stream.Port, filters []*filter.Packets) {
	gather := func(s *dataplane.Setup) (*audience, error) {
		clock, err := dataplane.Keep(s, "stream clock", func() (*clock, error) { return &clock{}, nil })
		return &audience{clock, packetReaders(ports, filters, s.Worker)}, err
	}
	for _, v := range ip.Versions() {
		b.Graph.Join(v.Received(), rank, v.Node("stream"))
		b.Graph.Add(dataplane.Spec{
			Name:  v.Node("stream"),
			Help:  "Shows each packet to the streams that come from packets.",
			Edges: []dataplane.Target{dataplane.Along(v.Received(), rank)},
			New: func(s *dataplane.Setup) (dataplane.Node, error) {
				a, err := gather(s)
				return dataplane.Node{Process: func(b *dataplane.Batch, rows []dataplane.Row) { a.show(b, rows, v) }}, err
			},
		})
	}
	watchSwitched(b, gather)
}

// audience is the streams of packets on one worker.
type audience struct {
	clock   *clock
	readers []packetReader
}

func (a *audience) show(b *dataplane.Batch, rows []dataplane.Row, v ip.Version) {
	a.clock.Read(&b.Vector, rows, b.Now)
	for i := range a.readers {
		a.readers[i].read(&b.Vector, rows, a.clock, v)
	}
}

type clock struct {
	dataplane.Collected
	tap.Clock
}

type packetReader struct {
	*tap.Tap
	narrow func(*vector.Vector, []vector.Row) []vector.Row // nil to take all
}

func packetReaders(ports []*stream.Port, filters []*filter.Packets, worker int) (readers []packetReader) {
	for i, p := range ports {
		if readers = append(readers, packetReader{Tap: p.Tap(worker)}); filters[i] != nil {
			readers[i].narrow = filters[i].Selector()
		}
	}
	return readers
}

func (p *packetReader) selected(v *vector.Vector, rows []vector.Row) []vector.Row {
	if p.narrow == nil {
		return rows
	}
	return p.narrow(v, rows)
}

func (p *packetReader) read(v *vector.Vector, rows []vector.Row, c *clock, version ip.Version) {
	rows = p.selected(v, rows)
	p.AddPackets(v, rows, &c.Clock, [...]tap.Family{tap.IP4, tap.IP6}[version])
	p.address(v, rows, fieldSrc, vector.Source, version)
	p.address(v, rows, fieldDst, vector.Destination, version)
	p.port(v, rows, fieldSport, vector.Source)
	p.port(v, rows, fieldDport, vector.Destination)
	if to, _ := p.Column(fieldBytes); to != nil {
		for i, r := range rows {
			to[uint8(i)] = uint64(v.IPLength(r))
		}
	}
	if to, _ := p.Column(fieldIn); to != nil {
		for i, r := range rows {
			to[uint8(i)] = uint64(v.In[r])
		}
	}
	if to, _ := p.Column(fieldProto); to != nil {
		for i, r := range rows {
			to[uint8(i)] = uint64(v.Proto[r])
		}
	}
	if to, _ := p.Column(fieldSegment); to != nil {
		const flagsAt = 13
		for i, r := range rows {
			if to[uint8(i)] = 256; v.Proto[r] == vector.ProtoTCP && hasTransport(v, r, flagsAt+1) {
				to[uint8(i)] = uint64(v.Segment(r)[flagsAt])
			}
		}
	}
	p.Flush()
}

func (p *packetReader) address(v *vector.Vector, rows []vector.Row, field int, side vector.Side, version ip.Version) {
	switch high, low := p.Column(field); {
	case high == nil:
	case version == ip.V6:
		for i, r := range rows {
			addr := v.IP6(r)[8+16*int(side&1):]
			high[uint8(i)], low[uint8(i)] = binary.BigEndian.Uint64(addr), binary.BigEndian.Uint64(addr[8:])
		}
	default:
		for i, r := range rows {
			high[uint8(i)] = uint64(v.IP4(r).Address(side)) << 32
		}
		clear(low[:len(rows)])
	}
}

func (p *packetReader) port(v *vector.Vector, rows []vector.Row, field int, side vector.Side) {
	if to, _ := p.Column(field); to != nil {
		for i, r := range rows {
			if to[uint8(i)] = 0; vector.HasPorts(v.Proto[r]) && hasTransport(v, r, 4) {
				to[uint8(i)] = uint64(binary.BigEndian.Uint16(v.UDP(r)[2*(side&1):]))
			}
		}
	}
}

func hasTransport(v *vector.Vector, r vector.Row, bytes uint32) bool {
	return v.Flags[r]&vector.NoTransport == 0 && v.L4[r]+bytes <= v.End[r]
}
