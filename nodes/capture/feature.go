// Package capture backs interfaces with capture files: in the daemon, and in a replay.
package capture

import (
	"fmt"
	"sync/atomic"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// Feature returns the feature.
func Feature() control.Feature {
	unwritten := new(backlog)
	return control.Feature{
		Name: "Captures",
		Commands: []control.Command{{
			Syntax: "create interface pcap name <name:interface> [in <in:file>] [out <out:file>]",
			Help:   "Make an interface of files. Once it is up, it receives one capture as fast as it can, and sends to the other, whose old packets are kept as OUT.1, OUT.2 and so on.",
			Change: func(tx *control.Tx, a *command.Args) error { return create(tx, a, unwritten) },
		}},
	}
}

func create(tx *control.Tx, a *command.Args, unwritten *backlog) error {
	d := driver{name: a.Text("name"), unwritten: unwritten}
	if a.Has("in") {
		d.in = tx.Path(a.Text("in"))
	}
	if a.Has("out") {
		d.out = tx.Path(a.Text("out"))
	}
	if sameFile(d.in, d.out) {
		return fmt.Errorf("%s cannot be both read and written", command.Quote(d.out))
	}
	for _, i := range iface.All(tx.Config) {
		if other, ok := i.Driver.(driver); ok && d.clashes(other) {
			return fmt.Errorf("interface %s uses the same file, and one of the two would write it", i.Name)
		}
	}
	return iface.Create(tx, d.name, d)
}

type driver struct {
	name, in, out string
	unwritten     *backlog
}

// backlog counts the packets that wait for any of the system's files, so that reading can wait too.
type backlog struct {
	atomic.Int64
	wake atomic.Pointer[func()] // ends the sleep of worker 0, which does the reading
}

func (b *backlog) wakeReader() {
	if wake := b.wake.Load(); wake != nil {
		(*wake)()
	}
}

func (d driver) clashes(other driver) bool {
	return d.in+d.out != "" && (sameFile(d.out, other.out) || sameFile(d.out, other.in) || sameFile(d.in, other.out))
}

func (driver) Kind() string     { return "pcap" }
func (driver) Claims() []string { return nil }

func (d driver) Command(name string) string {
	line := "create interface pcap name " + name
	if d.in != "" {
		line += " in " + command.Quote(d.in)
	}
	if d.out != "" {
		line += " out " + command.Quote(d.out)
	}
	return line
}

func simulated(mode string) iface.Info {
	return iface.Info{MTU: 1500, MaxMTU: iface.MaxMTU, Carrier: true, Mode: mode, Simulated: true, AnyMAC: true}
}
