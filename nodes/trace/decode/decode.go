// Package decode says what a frame's headers hold. It shows numbers only, and none of the frame's own text.
package decode

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Frame is the headers of a frame.
type Frame struct {
	headers []header
	length  int
}

type header struct {
	kind   gopacket.LayerType
	fields []field
}

type field struct {
	name   string
	prefix string // what stands before the value in a summary
	value  string
}

// Headers decodes the start of a frame that has the given length.
func Headers(start []byte, length int) Frame {
	f := Frame{length: length}
	for _, layer := range gopacket.NewPacket(start, layers.LayerTypeEthernet, gopacket.NoCopy).Layers() {
		if fields := fieldsOf(layer); fields != nil {
			f.headers = append(f.headers, header{layer.LayerType(), fields})
		}
	}
	return f
}

// String returns one line.
func (f Frame) String() string {
	var line strings.Builder
	for _, h := range f.headers {
		for _, each := range h.fields {
			line.WriteString(each.prefix + each.value)
		}
		line.WriteString(", ")
	}
	return fmt.Sprint(line.String(), f.length, " bytes")
}

// Changes lists how a later state of the frame differs.
func (f Frame) Changes(later Frame) (changes []string) {
	if !slices.EqualFunc(f.headers, later.headers, func(a, b header) bool { return a.kind == b.kind && len(a.fields) == len(b.fields) }) {
		return []string{"now " + later.String()}
	}
	for i, h := range f.headers {
		for j, old := range h.fields {
			if now := later.headers[i].fields[j].value; now != old.value {
				changes = append(changes, old.name+" "+old.value+" -> "+now)
			}
		}
	}
	if f.length != later.length {
		changes = append(changes, fmt.Sprint("length ", f.length, " -> ", later.length))
	}
	return changes
}

func number[T ~uint8 | ~uint16 | ~uint32](name string, value T) field {
	return field{name, " " + name + " ", strconv.FormatUint(uint64(value), 10)}
}

func ends(prefix, what string, src, dst fmt.Stringer, more ...field) []field {
	return append([]field{{"source" + what, prefix, src.String()}, {"destination" + what, " > ", dst.String()}}, more...)
}

type port uint16

func (p port) String() string { return strconv.Itoa(int(p)) }

func fieldsOf(layer gopacket.Layer) []field {
	switch l := layer.(type) {
	case *layers.Ethernet:
		return ends("", " MAC", l.SrcMAC, l.DstMAC)
	case *layers.Dot1Q:
		return []field{{"VLAN", "VLAN ", strconv.Itoa(int(l.VLANIdentifier))}}
	case *layers.ARP:
		return ends("ARP ", "", net.IP(l.SourceProtAddress), net.IP(l.DstProtAddress), number("operation", l.Operation))
	case *layers.IPv4:
		return ends("", "", l.SrcIP, l.DstIP, number("ttl", l.TTL))
	case *layers.IPv6:
		return ends("", "", l.SrcIP, l.DstIP, number("hop limit", l.HopLimit))
	case *layers.UDP:
		return ends("UDP ", " port", port(l.SrcPort), port(l.DstPort))
	case *layers.TCP:
		return ends("TCP ", " port", port(l.SrcPort), port(l.DstPort), append([]field{{"flags", " ", flagsOf(l)},
			number("seq", l.Seq), number("ack", l.Ack), number("win", l.Window)}, segmentSize(l)...)...)
	case *layers.ICMPv4:
		return []field{{"ICMP type", "ICMP ", l.TypeCode.String()}, number("id", l.Id)}
	case *layers.ICMPv6:
		return []field{{"ICMPv6 type", "ICMPv6 ", l.TypeCode.String()}}
	case *layers.VXLAN:
		return []field{{"VNI", "VXLAN ", strconv.Itoa(int(l.VNI))}}
	case *gopacket.Payload, *gopacket.DecodeFailure:
		return nil
	}
	return []field{{value: layer.LayerType().String()}}
}

func flagsOf(l *layers.TCP) string {
	flags := ""
	for i, set := range []bool{l.SYN, l.FIN, l.RST, l.PSH, l.ACK} {
		if set {
			flags += "SFRP."[i : i+1]
		}
	}
	return "[" + flags + "]"
}

func segmentSize(l *layers.TCP) []field {
	for _, o := range l.Options {
		if o.OptionType == layers.TCPOptionKindMSS && len(o.OptionData) == 2 {
			return []field{number("mss", uint16(o.OptionData[0])<<8|uint16(o.OptionData[1]))}
		}
	}
	return nil
}
