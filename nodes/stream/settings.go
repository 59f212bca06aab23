package stream

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
)

// MaxStreams bounds the streams of a configuration.
const MaxStreams = 256

type settings struct {
	streams []*definition // each after its inputs
}

// definition is a stream as it is configured.
type definition struct {
	Info
	query
	// Its events come from a source, or else from an operator.
	source   *Source
	operator Operator
	words    []string // after its name and before its sinks
	sinks    []SinkSpec
	// identity is equal for streams that make the same rows.
	identity [sha256.Size]byte
	position control.Position
}

func (s *settings) Clone() control.Settings { return &settings{slices.Clone(s.streams)} }

func (s *settings) Write(_ *control.Config, w io.Writer) {
	for _, d := range s.streams {
		words := append([]string{d.Name}, d.words...)
		for _, sink := range d.sinks {
			words = append(append(words, "to"), sink.Words...)
		}
		fmt.Fprintln(w, "stream add", command.Join(words))
	}
}

func (s *settings) find(name string) (*definition, error) {
	for _, d := range s.streams {
		if d.Name == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("there is no stream %s", command.Quote(name))
}

// Describe returns what a stream's rows are like.
func Describe(c *control.Config, name string) (Info, error) {
	d, err := control.Read[*settings](c).find(name)
	if err != nil {
		return Info{}, err
	}
	return d.Info, nil
}

// Add adds a stream of an operator's rows. The words are the clauses that any stream can have, from `where` to its sinks.
func Add(tx *control.Tx, name string, op Operator, words []string) error {
	return (&definition{Info: Info{Name: name}, operator: op, words: op.Words}).add(tx, op.Schema, words)
}

func add(tx *control.Tx, a *command.Args) error {
	name, from := a.Text("name"), a.Text("source")
	var names []string
	for _, source := range extensions(tx.Config).Sources {
		if names = append(names, source.Name); strings.EqualFold(source.Name, from) {
			return (&definition{Info: Info{Name: name}, source: &source, words: []string{"from", source.Name}}).add(tx, source.Schema, a.Rest())
		}
	}
	input, err := Describe(tx.Config, from)
	if err != nil {
		return fmt.Errorf("%s is neither an earlier stream nor one of %s", command.Quote(from), strings.Join(names, ", "))
	}
	return Add(tx, name, Operator{Words: []string{"from", from}, Inputs: []string{from}, Schema: input.Schema, Start: startRelay}, a.Rest())
}

func (d *definition) add(tx *control.Tx, input row.Schema, words []string) error {
	s, known := control.Edit[*settings](tx), extensions(tx.Config)
	if _, err := s.find(d.Name); err == nil {
		return fmt.Errorf("there is already a stream %s", d.Name)
	} else if slices.ContainsFunc(known.Sources, func(source Source) bool { return strings.EqualFold(source.Name, d.Name) }) {
		return fmt.Errorf("%s is a source, and cannot name a stream", d.Name)
	} else if len(s.streams) == MaxStreams {
		return fmt.Errorf("there can be at most %d streams", MaxStreams)
	}
	clauses, sinks := cutSinks(words, known.Sinks)
	if err := d.parse(tx.Config, input, clauses, known.Sinks); err != nil {
		return err
	}
	d.words, d.position = slices.Concat(d.words, clauses), tx.Position
	identity := fmt.Appendln(nil, d.Name, command.Join(d.words))
	for _, f := range d.input {
		identity = fmt.Appendln(identity, f.Name, f.Type)
	}
	for _, name := range d.operator.Inputs {
		from, err := s.find(name)
		if err != nil {
			return err
		}
		identity = append(identity, from.identity[:]...)
	}
	d.identity, s.streams = sha256.Sum256(identity), append(s.streams, d)
	for _, words := range sinks {
		sink, err := parseSink(tx, d.Info, words, known.Sinks)
		if err == nil {
			err = s.checkClaim(sink.Claim)
		}
		if err != nil {
			s.streams = s.streams[:len(s.streams)-1]
			return err
		}
		d.sinks = append(d.sinks, sink)
	}
	return nil
}

func (s *settings) checkClaim(claim string) error {
	for _, d := range s.streams {
		if claim != "" && slices.ContainsFunc(d.sinks, func(sink SinkSpec) bool { return sink.Claim == claim }) {
			return fmt.Errorf("stream %s already has %s", d.Name, claim)
		}
	}
	return nil
}

func remove(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*settings](tx)
	gone, err := s.find(a.Text("stream"))
	if err != nil {
		return err
	}
	for _, d := range s.streams {
		if slices.Contains(d.operator.Inputs, gone.Name) {
			return fmt.Errorf("stream %s takes the rows of %s; delete that first", d.Name, gone.Name)
		}
	}
	s.streams = slices.DeleteFunc(s.streams, func(d *definition) bool { return d == gone })
	return nil
}

func (k *SinkKind) word() string { return strings.Fields(k.Syntax)[0] }

// cutSinks splits words at each `to` that a kind of sink follows. Any other is a filter's, or a mistake.
func cutSinks(words []string, kinds []SinkKind) (clauses []string, sinks [][]string) {
	for i := len(words) - 2; i >= 0; i-- {
		if i+1 < len(words) && strings.EqualFold(words[i], "to") &&
			slices.ContainsFunc(kinds, func(k SinkKind) bool { return strings.EqualFold(k.word(), words[i+1]) }) {
			words, sinks = words[:i], slices.Insert(sinks, 0, words[i+1:])
		}
	}
	return words, sinks
}

func parseSink(tx *control.Tx, from Info, words []string, kinds []SinkKind) (SinkSpec, error) {
	var grammar command.Grammar
	for _, k := range kinds {
		if err := grammar.Add(k.Syntax, k.Help); err != nil {
			return SinkSpec{}, err
		}
	}
	var a command.Args
	kind, err := grammar.Match(words, &a)
	if err != nil {
		return SinkSpec{}, fmt.Errorf("to %s: %w", words[0], err)
	}
	return kinds[kind].Parse(tx, from, &a)
}
