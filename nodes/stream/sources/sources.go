// Package sources gives streams their events: packets, drops, the starts and ends of flows, and those of the NAT.
package sources

import (
	"fmt"
	"net/netip"
	"strings"

	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/nodes/track"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Stream sources", Settings: &stream.Extensions{Sources: []stream.Source{
		{Name: "packets", Schema: packetSchema(), Filter: checkPacketFilter, Build: buildPackets, Rehearse: rehearsePackets},
		{Name: "drops", Schema: dropSchema(), Filter: checkPacketFilter, Build: buildDrops},
		subscribe(stream.Source{Name: "flows", Schema: startSchema()}, track.FlowStart, setStart),
		subscribe(stream.Source{Name: "flow-ends", Schema: endSchema(), Trailing: true}, track.FlowEnd|track.Watermark, setEnd),
		subscribe(stream.Source{Name: "nat", Schema: natSchema(), Trailing: true}, track.NATEvents|track.Watermark, setNAT),
	}}}
}

// Every source has these fields first.
const (
	_ = iota // the time
	fieldIn
	fieldProto
	fieldSrc
	fieldSport
	fieldDst
	fieldDport
	commonFields
)

func schema(more ...row.Field) row.Schema {
	return append(row.Schema{
		{Name: "time", Type: row.Time}, {Name: "in", Type: row.Text}, {Name: "proto", Type: row.Text, OneOf: strings.Join(protocolNames(), " ")},
		{Name: "src", Type: row.Address}, {Name: "sport"}, {Name: "dst", Type: row.Address}, {Name: "dport"},
	}, more...)
}

// noProtocol is that of a frame that is not IP.
const noProtocol = 256

func protocolNames() (names []string) {
	for number := range noProtocol {
		names = append(names, ip.ProtocolName(uint8(number)))
	}
	return names
}

// add starts an event, with the fields that every source has.
func add(t *tap.Tap, at, now int64, in vector.Interface, proto uint64, src, dst netip.AddrPort) {
	family := tap.NoIP
	if src.Addr().Is4() {
		family = tap.IP4
	} else if src.Addr().Is6() {
		family = tap.IP6
	}
	t.Add(at, now, family)
	t.Set(fieldIn, uint64(in))
	t.Set(fieldProto, proto)
	t.SetAddress(fieldSrc, src.Addr())
	t.Set(fieldSport, uint64(src.Port()))
	t.SetAddress(fieldDst, dst.Addr())
	t.Set(fieldDport, uint64(dst.Port()))
}

// name tells the ports what the numbers of protocols and interfaces stand for.
func name(b *control.Build, ports []*stream.Port, interfaceFields ...int) {
	protocols, interfaces := protocolNames(), make([]string, vector.MaxInterfaces)
	interfaces[vector.Local] = "local"
	for _, i := range iface.All(b.Config) {
		interfaces[i.ID] = i.Name
	}
	for _, p := range ports {
		p.Name(fieldProto, protocols)
		for _, field := range append(interfaceFields, fieldIn) {
			p.Name(field, interfaces)
		}
	}
}

func checkPacketFilter(c *control.Config, words []string) error {
	_, err := filter.ForPackets(c, words)
	return err
}

// packetFilters has nil for a port that takes all.
func packetFilters(b *control.Build, ports []*stream.Port) ([]*filter.Packets, error) {
	filters := make([]*filter.Packets, len(ports))
	for i, p := range ports {
		if f, err := filter.ForPackets(b.Config, p.Filter); err != nil {
			return nil, fmt.Errorf("stream %s: %w", p.Stream, err)
		} else if len(p.Filter) > 0 {
			filters[i] = f
		}
	}
	return filters, nil
}
