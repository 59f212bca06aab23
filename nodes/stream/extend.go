package stream

import (
	"io"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
)

// Extensions is what a feature adds to streams. As its [control.Feature.Settings] they need no more;
// settings of its own can implement [Extender]. It should come before [Feature] in the list.
type Extensions struct {
	Sources []Source
	Sinks   []SinkKind
}

// Extender is implemented by settings that bring sources or sinks.
type Extender interface{ StreamExtensions() *Extensions }

// StreamExtensions implements [Extender].
func (e *Extensions) StreamExtensions() *Extensions { return e }

// Clone implements [control.Settings].
func (e *Extensions) Clone() control.Settings { return e }

// Write implements [control.Settings].
func (*Extensions) Write(*control.Config, io.Writer) {}

func extensions(c *control.Config) (all Extensions) {
	for settings := range c.All() {
		if e, ok := settings.(Extender); ok {
			all.Sources, all.Sinks = append(all.Sources, e.StreamExtensions().Sources...), append(all.Sinks, e.StreamExtensions().Sinks...)
		}
	}
	return all
}

// Source is a kind of event on the workers: a word that can follow `from`.
type Source struct {
	Name string
	// Schema starts with the event's time.
	Schema row.Schema
	// Filter, if set, checks the words of `where` that compare no field.
	Filter func(c *control.Config, words []string) error
	// Trailing marks a source that finds events after their time. It says how far it has got by [tap.Tap.Promise].
	Trailing bool
	// Build has the workers give events to each port. It is called in every build, also with none.
	Build func(b *control.Build, ports []*Port) error
	// Rehearse, if set, takes the place of Build in a [control.Rehearsal]. It adds the same nodes, which tell nobody.
	Rehearse func(*control.Build)
}

// SinkKind is a word that can follow `to`.
type SinkKind struct {
	// Syntax is that of a command, and starts with the word, as in "csv <file>".
	Syntax, Help string
	// Parse checks the words, and must touch nothing.
	Parse func(tx *control.Tx, from Info, a *command.Args) (SinkSpec, error)
}

// Info describes a stream.
type Info struct {
	Name   string
	Schema row.Schema
	// Keys is the fields after `by`, Windowed is unset if its rows are single events, and Revises if none has a revision.
	Keys              []int
	Windowed, Revises bool
}

// SinkSpec is a sink as it is configured.
type SinkSpec struct {
	// Words is what `show config` prints after `to`.
	Words []string
	// Claim, if set, names what no other sink may have, such as "the file /var/log/x".
	Claim string
	// Set names the firewall set that it fills, if any.
	Set string
	// Open is called in the first build that has the stream with these words. It is never called in a
	// check or a rehearsal, but in a replay it must heed [control.Offline]. It may return nil for no sink.
	Open func(*control.Build) (Sink, error)
}

// Sink takes a stream's rows. Calls come one at a time, and off the workers, but while one lasts all
// streams wait and may lose events. None comes before its build is committed, except Close if that fails.
// A sink that replaces another is opened before that one is closed.
type Sink interface {
	Take(*row.Row)
	// Flush follows each batch of rows, and is called again while it fails. Failures are logged and shown.
	Flush() error
	Close() error
}

// Loser is implemented by a [Sink] that may leave rows out, and has no table of its own to count them in.
type Loser interface{ Lost() uint64 }

// Follower can be implemented by a [Sink] or a [Stage], to take part in each build after its first. It
// may be at work meanwhile. What it has Follow return, if not nil, is called at the commit, while it is not.
type Follower interface {
	Follow(*control.Build) (commit func(), err error)
}

// Operator makes a stream of the rows of others. A feature declares its command, which calls [Add].
type Operator struct {
	// Words is what `show config` prints after `stream add NAME`. While they, the schema and the inputs
	// stay the same, so does the stage.
	Words  []string
	Inputs []string   // streams; see [Describe]
	Schema row.Schema // of the rows that it makes
	// Reach is how long after an input's row one of its own may depend on that.
	Reach int64
	// Start is also called in a check, which must touch nothing, but not in a rehearsal.
	Start func(b *control.Build, out Output) (Stage, error)
}

// Stage is an operator at work. Calls come one at a time, and off the workers.
type Stage interface {
	// Take is given each input's rows in order of time, but for late ones and revisions, whose time is
	// before that input's watermark. One input may be far ahead of another.
	Take(input int, r *row.Row)
	// Advance is given an input's new watermark, and returns the stage's own. At the end each is [row.Doom].
	Advance(input int, watermark int64) int64
	// Save appends its state, which should start with a version. Load is called before any row is taken.
	Save(b []byte) []byte
	Load(state []byte) error
	Close()
}

// Output is where a stage puts its results, during Take and Advance.
type Output interface {
	// Emit takes rows in any order, and sorts those that are not before the stage's watermark.
	Emit(*row.Row)
	// Lose counts an event for which there was no room. Rows from first to last then say that they are incomplete.
	Lose(first, last int64)
	// Late counts an event that came too late to be used.
	Late()
	// Limit returns how many rows of an input the stage may hold.
	Limit() int
}

// Holder is implemented by a [Stage] that holds rows, to say how much of its limit is in use.
type Holder interface{ Held() int }
