package explain

import (
	"net/netip"
	"strings"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// The verdicts.
const (
	Forward = "forward"
	Local   = "local"
	Drop    = "drop"
	// Monitored is for a packet that an interface in monitor mode only counts.
	Monitored = "monitor"
)

// Fate is what became of a packet.
type Fate struct {
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"` // for a drop
	Out     string `json:"out"`
	Device  string `json:"device,omitempty"` // that it leaves by in the end, if Out has none
	Route   string `json:"route,omitempty"`
	Rule    string `json:"rule"`
	// Source and Destination are set if they were translated.
	Source      string `json:"nat_source,omitempty"`
	Destination string `json:"nat_destination,omitempty"`

	source netip.AddrPort
	steps  int // before what follows is the router's answer
}

// fateOf reads a packet's steps. One that is held, or cut into pieces, is as good as forwarded.
func fateOf(running *control.Running, steps []dataplane.TraceStep) (f Fate) {
	links, last := iface.Running(running), &steps[len(steps)-1]
	var arrived conntrack.Tuple
	delivered := false
	for i := innermost(steps); i < len(steps); i++ {
		s := &steps[i]
		name, link := s.Node.Name, *links.ByID.At(s.After.Out)
		switch f.steps = i + 1; {
		case isJob(name, "input") && !arrived.Src.IsValid():
			arrived = tupleAt(s)
		case isJob(name, "lookup") && f.Out == "":
			f.Route, delivered = strings.TrimPrefix(s.Detail(), "next hop "), s.After.Out == vector.Local
		case isJob(name, "local") || name == "arp-input" || name == "lcp-output" && s.Reason() == "":
			f.Verdict = Local
			return f
		case link != nil && s.Node.Kind == dataplane.Output && link.Name != f.Out:
			f.Device = link.Name
		case link != nil && f.Out == "" && isJob(name, "rewrite"):
			f.Out, delivered = link.Name, false
			f.noteTranslation(arrived, tupleAt(s))
		case link != nil && f.Out == "" && strings.HasSuffix(name, "-output") && name == link.Leaving().End:
			f.Out, delivered = link.Name, false
		case s.Node.Describe != nil:
			if rule, decided := strings.CutPrefix(s.Detail(), "rule "); decided {
				f.Rule = rule
			}
		}
	}
	switch {
	case last.Reason() != "":
		f.Verdict, f.Reason, f.Out, f.Device = Drop, last.Reason(), "", ""
	case last.After.Flags&vector.Observed != 0:
		f.Verdict = Monitored
	case delivered || f.Out == "" && last.Ends() && f.Route != "":
		f.Verdict = Local
	default:
		f.Verdict = Forward
	}
	return f
}

// innermost returns the step at which a packet has come out of its tunnels, tags and bridges, and
// is received for the last time before it is routed.
func innermost(steps []dataplane.TraceStep) (at int) {
	for i := range steps {
		if name := steps[i].Node.Name; isJob(name, "rewrite") {
			break
		} else if name == iface.Arriving().End {
			at = i
		}
	}
	return at
}

// isJob reports whether a node is [ip.Version.Node] of a job.
func isJob(node, job string) bool {
	return strings.HasPrefix(node, "ip") && len(node) == len("ip4-")+len(job) && (node == ip.V4.Node(job) || node == ip.V6.Node(job))
}

func (f *Fate) noteTranslation(before, after conntrack.Tuple) {
	describe := func(end netip.AddrPort) string {
		return strings.TrimSuffix(end.String(), ":0")
	}
	if !before.Src.IsValid() || !after.Src.IsValid() || before.Proto != after.Proto {
		return
	}
	if after.Src != before.Src {
		f.source, f.Source = after.Src, describe(after.Src)
	}
	if after.Dst.Addr() != before.Dst.Addr() || after.Dst != before.Dst && vector.HasPorts(after.Proto) {
		f.Destination = describe(after.Dst)
	}
}

// tupleAt returns the ends of a packet as it entered a node that moves no header, or zero.
func tupleAt(s *dataplane.TraceStep) (t conntrack.Tuple) {
	frame, _ := s.Frame()
	p, offset, size := &s.After, vector.IP4Dst, 4
	if p.Flags&vector.Six != 0 {
		offset, size = vector.IP6Dst, 16
	}
	dst, l4 := int(p.L3-p.Start)+offset, int(p.L4-p.Start)
	if dst+size > len(frame) || s.Reason() != "" && isJob(s.Node.Name, "input") {
		return t
	}
	var ports [2]uint16
	if p.Flags&vector.NoTransport == 0 && l4+vector.UDPLen <= len(frame) {
		header := (*[8]byte)(frame[l4:])
		ports = [2]uint16{vector.Port(header, p.Proto, vector.Source), vector.Port(header, p.Proto, vector.Destination)}
	}
	from, _ := netip.AddrFromSlice(frame[dst-size : dst])
	to, _ := netip.AddrFromSlice(frame[dst : dst+size])
	return conntrack.Tuple{Src: netip.AddrPortFrom(from, ports[0]), Dst: netip.AddrPortFrom(to, ports[1]), Proto: p.Proto}
}
