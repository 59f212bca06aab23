// Package sources gives streams their events: packets, drops, and the starts and ends of flows.
package sources

import (
	"fmt"

	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/vector"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Stream sources", Settings: &stream.Extensions{Sources: []stream.Source{
		{Name: "packets", Schema: packetSchema(), Filter: checkPacketFilter, Build: buildPackets},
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
		{Name: "time", Type: row.Time}, {Name: "in", Type: row.Text}, {Name: "proto", Type: row.Text},
		{Name: "src", Type: row.Address}, {Name: "sport"}, {Name: "dst", Type: row.Address}, {Name: "dport"},
	}, more...)
}

// name tells the ports what the numbers of protocols and interfaces stand for.
func name(b *control.Build, ports []*stream.Port, interfaceFields ...int) {
	protocols, interfaces := make([]string, 256), make([]string, vector.MaxInterfaces)
	for i := range protocols {
		protocols[i] = ip.ProtocolName(uint8(i))
	}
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
