// Package explain says what would become of a packet, by sending it through a scratch copy of the
// system, and what would change for captured packets under another configuration.
package explain

import (
	"fmt"
	"io"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/trace"
)

const packetSyntax = "from <interface> <protocol:name> <source:word> <destination:word> " +
	"[syn] [ttl <ttl:number>] [size <bytes:number>] [dscp <dscp:number>] [src-mac <src-mac:mac>] [dst-mac <dst-mac:mac>]"

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{
		Name: "Explaining",
		Commands: []control.Command{{
			Syntax: "explain " + packetSyntax,
			Help: "Say what would become of a packet, without sending it or changing anything. Ends are ADDRESS[:PORT]. " +
				"It belongs to its flow if there is one, unless `syn` makes it open a connection.",
			Run: func(c *control.Call, a *command.Args) (command.Result, error) { return run(c, c.Config, a) },
		}, {
			Syntax: "config explain <file> " + packetSyntax,
			Help:   "Like explain, for the moment after the file has been applied.",
			Run:    runCandidate,
		}},
	}
}

func runCandidate(c *control.Call, a *command.Args) (command.Result, error) {
	file, err := control.Open(c.Dir, a.Text("file"))
	if err != nil {
		return command.Result{}, err
	}
	defer file.Close()
	candidate, err := c.System.Candidate(control.Script{Name: a.Text("file"), Text: file, Dir: c.Dir, Who: c.Who})
	if err != nil {
		return command.Result{}, err
	}
	return run(c, candidate, a)
}

// answer is what the command gives.
type answer struct {
	Fate
	Flow string `json:"flow,omitempty"` // the state of the one that it belongs to
	// NewPort is set if the source port would be chosen only once the packet came.
	NewPort bool         `json:"new_port,omitempty"`
	Path    []string     `json:"path"`
	Steps   []trace.Step `json:"steps"`
}

func run(c *control.Call, config *control.Config, a *command.Args) (command.Result, error) {
	q, err := parseQuestion(config, a)
	if err != nil {
		return command.Result{}, err
	}
	found, err := rehearse(c, config, q)
	return command.Document(found, found.print), err
}

func (a *answer) print(w io.Writer) error {
	var out strings.Builder
	line := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&out, "%-12s %s\n", name, command.Printable(value))
		}
	}
	line("verdict", a.Verdict)
	line("reason", a.Reason)
	line("out", a.Out)
	line("device", a.Device)
	line("route", a.Route)
	line("rule", a.Rule)
	line("flow", a.Flow)
	if a.NewPort {
		line("source", a.Source+", with a port that is not yet allocated")
	} else {
		line("source", a.Source)
	}
	line("destination", a.Destination)
	fmt.Fprintln(&out, "path")
	trace.Print(&out, a.Steps)
	_, err := io.WriteString(w, out.String())
	return err
}
