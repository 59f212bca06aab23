package inspect

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

func addTrace(c *control.Call, a *command.Args) (command.Result, error) {
	return command.Done(), c.System.Engine.StartTrace(a.Text("node"), a.Get("count").Number())
}

type tracedPacket struct {
	Packet int          `json:"packet"`
	Time   time.Time    `json:"time"`
	In     string       `json:"in"`
	Steps  []tracedStep `json:"steps"`
}

type tracedStep struct {
	Node    string `json:"node"`
	Worker  int    `json:"worker"`
	Outcome string `json:"outcome"`
	Detail  string `json:"detail,omitempty"`
	Frame   string `json:"frame,omitempty"` // as it entered the node, if that differs from the step before
}

func showTrace(c *control.Call, _ *command.Args) (command.Result, error) {
	packets, shown := []tracedPacket{}, ""
	for _, s := range c.System.Engine.Trace() {
		if len(packets) == 0 || packets[len(packets)-1].Packet != s.Packet {
			packets = append(packets, tracedPacket{Packet: s.Packet, Time: time.Unix(0, s.After.Time).UTC(), In: iface.Name(c.Config, s.After.In)})
			shown = ""
		}
		step := tracedStep{Node: s.Node, Worker: s.Worker, Outcome: s.Outcome, Detail: s.Detail()}
		if frame := summarize(s.Frame()); frame != shown {
			step.Frame, shown = frame, frame
		}
		p := &packets[len(packets)-1]
		p.Steps = append(p.Steps, step)
	}
	return command.Document(packets, func(w io.Writer) error { return printTrace(w, packets) }), nil
}

func printTrace(w io.Writer, packets []tracedPacket) error {
	out := bufio.NewWriter(w)
	if len(packets) == 0 {
		fmt.Fprintln(out, "No packet has been traced. Start with: trace add 10")
	}
	for _, p := range packets {
		fmt.Fprintf(out, "Packet %d, from %s at %s\n", p.Packet, p.In, p.Time.Format(time.RFC3339Nano))
		for i, s := range p.Steps {
			if s.Frame != "" {
				fmt.Fprintf(out, "  %s\n", s.Frame)
			}
			if i > 0 && s.Worker != p.Steps[i-1].Worker {
				fmt.Fprintf(out, "  on worker %d\n", s.Worker)
			}
			if s.Detail != "" {
				s.Outcome += " (" + s.Detail + ")"
			}
			fmt.Fprintf(out, "    %-28s -> %s\n", s.Node, s.Outcome)
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

// summarize decodes the headers of a frame into one line. None of the frame's own text is shown.
func summarize(start []byte, length int) string {
	var parts []string
	for _, layer := range gopacket.NewPacket(start, layers.LayerTypeEthernet, gopacket.NoCopy).Layers() {
		if part := describeLayer(layer); part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(append(parts, fmt.Sprint(length, " bytes")), ", ")
}

func describeLayer(layer gopacket.Layer) string {
	switch l := layer.(type) {
	case *layers.Ethernet:
		return fmt.Sprintf("%v > %v", l.SrcMAC, l.DstMAC)
	case *layers.ARP:
		return fmt.Sprintf("ARP operation %d %v > %v", l.Operation, net.IP(l.SourceProtAddress), net.IP(l.DstProtAddress))
	case *layers.IPv4:
		return fmt.Sprintf("%v > %v ttl %d", l.SrcIP, l.DstIP, l.TTL)
	case *layers.IPv6:
		return fmt.Sprintf("%v > %v hop limit %d", l.SrcIP, l.DstIP, l.HopLimit)
	case *layers.UDP:
		return fmt.Sprintf("UDP %d > %d", l.SrcPort, l.DstPort)
	case *layers.TCP:
		flags := ""
		for i, set := range []bool{l.SYN, l.FIN, l.RST, l.PSH, l.ACK} {
			if set {
				flags += "SFRP."[i : i+1]
			}
		}
		return fmt.Sprintf("TCP %d > %d [%s] seq %d ack %d win %d", l.SrcPort, l.DstPort, flags, l.Seq, l.Ack, l.Window)
	case *layers.ICMPv4:
		return "ICMP " + l.TypeCode.String()
	case *layers.ICMPv6:
		return "ICMPv6 " + l.TypeCode.String()
	case *gopacket.Payload, *gopacket.DecodeFailure:
		return ""
	}
	return layer.LayerType().String()
}
