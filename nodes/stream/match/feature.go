// Package match makes a stream of two others, whose rows meet by key within a time: as a join
// (with), as "A then B", or as "A without B".
package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// Feature returns the feature.
func Feature() control.Feature {
	return control.Feature{Name: "Stream patterns", Commands: []control.Command{{
		Syntax: "stream add <name> match <stream:name> (with | then | without) <other:name> on <words>",
		Help: "Make rows of two streams: each pair, the first B after each A, or each A that no B follows. " +
			"After on come the keys, such as src or src=dst, then within and a duration, and then any stream's clauses.",
		Change: add,
	}}}
}

type kind uint8

const (
	with kind = iota
	then
	without
)

// pattern is about a stream A, which is input 0, and a stream B.
type pattern struct {
	kind   kind
	within int64
	itself bool // A and B are one stream
	inputs [2]row.Schema
	keys   [2][]int
	others [2][]int // the fields that are no keys
}

func add(tx *control.Tx, a *command.Args) error {
	kinds, names, words := []string{"with", "then", "without"}, []string{a.Text("stream"), a.Text("other")}, a.Rest()
	p := &pattern{kind: kind(slices.IndexFunc(kinds, a.Has)), itself: names[0] == names[1]}
	for i, name := range names {
		info, err := stream.Describe(tx.Config, name)
		if err != nil {
			return err
		}
		p.inputs[i] = info.Schema
	}
	at := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, "within") })
	if at < 1 || at == len(words)-1 {
		return errors.New("expected keys and a time, as in: on src, dst=src within 5s")
	}
	within, err := command.Parse("duration", words[at+1])
	if err != nil {
		return err
	}
	p.within = int64(within.Duration())
	keys, err := p.parseKeys(strings.Join(words[:at], " "))
	if err != nil {
		return err
	}
	return stream.Add(tx, a.Text("name"), stream.Operator{
		Words:  []string{"match", names[0], kinds[p.kind], names[1], "on", strings.Join(keys, ","), "within", words[at+1]},
		Inputs: names, Schema: p.schema(), Reach: p.within,
		Start: func(_ *control.Build, out stream.Output) (stream.Stage, error) { return newStage(p, out), nil },
	}, words[at+2:])
}

// parseKeys returns them as they are printed.
func (p *pattern) parseKeys(text string) (keys []string, err error) {
	text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), " ")
	for key := range strings.FieldsSeq(strings.NewReplacer(" = ", "=", " =", "=", "= ", "=").Replace(text)) {
		first, second, differ := strings.Cut(key, "=")
		if !differ {
			second = first
		}
		var fields [2]row.Field
		for i, name := range [...]string{first, second} {
			field, err := p.inputs[i].Find(name)
			if err != nil {
				return nil, fmt.Errorf("in the %s stream, %w", [...]string{"first", "second"}[i], err)
			}
			p.keys[i], fields[i] = append(p.keys[i], field), p.inputs[i][field]
		}
		if fields[0].Type != fields[1].Type {
			return nil, fmt.Errorf("%s is of the type %v, and cannot equal %s, of the type %v", fields[0].Name, fields[0].Type, fields[1].Name, fields[1].Type)
		}
		keys = append(keys, strings.Join(slices.Compact([]string{fields[0].Name, fields[1].Name}), "="))
	}
	if keys == nil {
		return nil, errors.New("expected a key after on")
	}
	for i, input := range p.inputs {
		for field := range input {
			if !slices.Contains(p.keys[i], field) && (i == 0 || p.kind != without) {
				p.others[i] = append(p.others[i], field)
			}
		}
	}
	return keys, nil
}

// schema is the time, the keys, the delay between two rows if there are two, and the rest of each.
func (p *pattern) schema() row.Schema {
	s := row.Schema{{Name: "time", Type: row.Time}}
	for _, field := range p.keys[0] {
		s = append(s, p.inputs[0][field])
	}
	if p.kind != without {
		s = append(s, row.Field{Name: "delay_us"})
	}
	for i, prefix := range [...]string{"a.", "b."} {
		for _, field := range p.others[i] {
			f := p.inputs[i][field]
			f.Name = prefix + f.Name
			s = append(s, f)
		}
	}
	return s
}

// row makes a row of the schema. Its b is nil if none came.
func (p *pattern) row(a, b *row.Row) *row.Row {
	r := &row.Row{Time: a.Time + p.within, Incomplete: a.Incomplete}
	if b != nil {
		r.Time, r.Incomplete = max(a.Time, b.Time), a.Incomplete || b.Incomplete
	}
	r.Values = append(make([]row.Value, 0, 2+len(a.Values)+len(p.others[1])), row.OfTime(r.Time))
	take := func(from *row.Row, fields []int) {
		for _, field := range fields {
			r.Values = append(r.Values, from.Values[field])
		}
	}
	if take(a, p.keys[0]); b != nil {
		r.Values = append(r.Values, row.Value{Number: uint64(r.Time-min(a.Time, b.Time)) / 1000})
	}
	take(a, p.others[0])
	take(b, p.others[1])
	return r
}
