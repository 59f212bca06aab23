package trace

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/trace/decode"
)

type packet struct {
	Packet int       `json:"packet"`
	Time   time.Time `json:"time"`
	In     string    `json:"in"`
	Frame  string    `json:"frame"` // as it was picked up
	Steps  []Step    `json:"steps"`
}

// Step is what one node did with a packet.
type Step struct {
	Node    string   `json:"node"`
	Worker  int      `json:"worker"`
	Outcome string   `json:"outcome"`
	Detail  string   `json:"detail,omitempty"`
	Changes []string `json:"changes,omitempty"`
}

// Describe puts a packet's steps into words.
func Describe(steps []dataplane.TraceStep) []Step {
	described := make([]Step, len(steps))
	var before decode.Frame
	for i := range steps {
		s := &steps[i]
		described[i] = Step{Node: s.Node.Name, Worker: s.Worker, Outcome: s.Outcome(), Detail: s.Detail()}
		frame := decode.Headers(s.Frame())
		if i > 0 {
			described[i-1].Changes = before.Changes(frame)
		}
		before = frame
	}
	return described
}

// Print writes steps as lines.
func Print(w io.Writer, steps []Step) {
	for i, s := range steps {
		if i > 0 && s.Worker != steps[i-1].Worker {
			fmt.Fprintf(w, "  on worker %d\n", s.Worker)
		}
		if s.Detail != "" {
			s.Outcome += " (" + s.Detail + ")"
		}
		fmt.Fprintln(w, command.Printable(fmt.Sprintf("    %-28s -> %s", s.Node, s.Outcome)))
		for _, change := range s.Changes {
			fmt.Fprintf(w, "        %s\n", change)
		}
	}
}

func show(c *control.Call, _ *command.Args) (command.Result, error) {
	traced, missed := c.System.Engine.Traced()
	packets := make([]packet, len(traced))
	for i, steps := range traced {
		first := &steps[0]
		packets[i] = packet{
			Packet: i + 1, Time: time.Unix(0, first.After.Time).UTC(), In: iface.Name(c.Config, first.After.In),
			Frame: decode.Headers(first.Frame()).String(), Steps: Describe(steps),
		}
	}
	return command.Document(packets, func(w io.Writer) error {
		out := bufio.NewWriter(w)
		if len(packets) == 0 {
			fmt.Fprintln(out, "No packet has been traced. Start with: trace add 10")
		}
		for _, p := range packets {
			fmt.Fprintf(out, "Packet %d, from %s at %s\n  %s\n", p.Packet, p.In, p.Time.Format(time.RFC3339Nano), p.Frame)
			Print(out, p.Steps)
			fmt.Fprintln(out)
		}
		if missed > 0 {
			fmt.Fprintln(out, missed, "packets were not followed, since too many were waiting at once. Narrow the filter.")
		}
		return out.Flush()
	}), nil
}
