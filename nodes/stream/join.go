package stream

import (
	"fmt"
	"slices"

	"weft/dataplane/control"
	"weft/nodes/sets"
	"weft/nodes/stream/row"
	"weft/nodes/stream/table"
	"weft/nodes/stream/tap"
)

// join gives each event the cells of a table, as further fields.
type join struct {
	table string
	tap.Join
}

// parseJoin reads "TABLE on FIELD [as WORD]".
func (q *query) parseJoin(c *control.Config, r *reader) {
	name := r.take("a table")
	columns, err := table.Columns(c, name)
	if r.check(err); !r.accept("on") {
		r.fail("a join needs its field, as in: join %s on src", name)
	}
	field, err := q.input.Find(r.take("a field"))
	if r.check(err); r.err == nil && q.input[field].Type != row.Address {
		r.fail("a table is joined on an address, and %s is of the type %v", q.input[field].Name, q.input[field].Type)
	}
	prefix := ""
	if r.accept("as") {
		prefix = r.value("name").Text + "."
	}
	q.joins = append(q.joins, join{name, tap.Join{On: field, First: len(q.input), Fields: len(columns)}})
	for _, column := range columns {
		if _, err := q.input.Find(prefix + column); err == nil {
			r.fail("there is already a field %s; tell them apart, as in: join %s on %s as other", prefix+column, name, q.input[field].Name)
		}
		q.input = append(slices.Clip(q.input), row.Field{Name: prefix + column, Type: row.Text})
	}
}

// bindJoins finds the tables, each of which lasts for as long as the stream does.
func (q *query) bindJoins(r *control.Running) (bound []tap.Join) {
	for _, j := range q.joins {
		j.Table = table.Running(r, j.table)
		bound = append(bound, j.Join)
	}
	return bound
}

// joined does for the row of an operator what a tap does for the events of a source.
func (s *stream) joined(r *row.Row) *row.Row {
	for _, j := range s.tables {
		r = new(*r)
		r.Values = slices.Clip(r.Values)
		for _, cell := range j.Table.Find(r.Values[j.On].Prefix.Addr()) {
			r.Values = append(r.Values, row.Value{Text: cell})
		}
	}
	return r
}

var _ interface {
	table.User
	sets.User
} = (*settings)(nil)

// ForgetTable implements [table.User].
func (s *settings) ForgetTable(name string) error {
	for _, d := range s.streams {
		if slices.ContainsFunc(d.joins, func(j join) bool { return j.table == name }) {
			return fmt.Errorf("stream %s joins table %s; delete the stream first", d.Name, name)
		}
	}
	return nil
}

// ForgetSet implements [sets.User].
func (s *settings) ForgetSet(name string) error {
	for _, d := range s.streams {
		if slices.ContainsFunc(d.sinks, func(sink SinkSpec) bool { return sink.Set == name }) {
			return fmt.Errorf("stream %s fills set %s; delete the stream first", d.Name, name)
		}
	}
	return nil
}
