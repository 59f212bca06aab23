package stream

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"weft/dataplane/control"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/nodes/stream/window"
)

const (
	defaultLimit, maxLimit = 4_000_000, 1_000_000_000
	maxPanes               = 10_000 // in a window
	maxFields              = 32
)

// query is what the clauses say to do with a stream's events.
type query struct {
	input        row.Schema
	joins        []join
	filter       []string // for the source
	where, until row.Conditions
	keys         []tap.Key
	aggregates   []tap.Total
	window       window.Spec
	lateness     int64
	byClock      bool
}

func (d *definition) parse(c *control.Config, input row.Schema, words []string, sinks []SinkKind) error {
	d.input, d.window.Limit = input, defaultLimit
	if d.source != nil {
		d.lateness = int64(time.Second)
	}
	var keys, results row.Schema
	var having, seen []string
	var ranked string
	r := newReader(words)
	for len(r.words) > 0 {
		word := r.choice(append(slices.Clone(clauseWords), "to")...)
		if slices.Contains(seen, word) && !slices.Contains([]string{"join", "sum", "min", "max", "distinct"}, word) {
			r.fail("%s is given twice", word)
		}
		switch seen = append(seen, word); word {
		case "join":
			d.parseJoin(c, r)
		case "where":
			r.check(d.parseFilter(c, r.phrase("a filter")))
		case "by":
			keys = d.parseKeys(r)
		case "window":
			d.parseWindow(r)
		case "until":
			until, err := d.input.ParseConditions(r.phrase("a condition"))
			d.until = until
			r.check(err)
		case "time":
			d.byClock = r.choice("event", "clock") == "clock"
		case "lateness":
			if d.lateness = 0; !r.accept("0") && !r.accept("0s") {
				d.lateness = r.duration()
			}
		case "revise":
			d.window.Revise = r.duration()
		case "count", "sum", "min", "max", "distinct":
			results = append(results, d.parseAggregate(r, word)...)
		case "having":
			having = r.phrase("a condition")
		case "top":
			if d.window.Top = r.number("top", maxLimit); len(r.words) > 1 && r.accept("by") {
				ranked = r.take("a field")
			}
		case "limit":
			d.window.Limit = r.number("limit", maxLimit)
		case "to":
			var kinds []string
			for _, k := range sinks {
				kinds = append(kinds, k.word())
			}
			r.choice(kinds...)
			r.fail("the command is incomplete")
		}
	}
	if r.err != nil {
		return r.err
	}
	return cmp.Or(d.checkClauses(seen), d.settle(keys, results, having, ranked))
}

func (d *definition) parseFilter(c *control.Config, words []string) (err error) {
	if d.source == nil || d.source.Filter == nil {
		d.where, err = d.input.ParseConditions(words)
		return err
	} else if d.where, d.filter, err = splitFilter(d.input, words); err != nil {
		return err
	}
	return d.source.Filter(c, d.filter)
}

// parseKeys reads fields such as dport, src/24, and src/24/48, whose second length is for IPv6.
func (q *query) parseKeys(r *reader) (fields row.Schema) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(r.phrase("a field"), " "), ",", " ")) {
		parts := strings.Split(word, "/")
		field, err := q.input.Find(parts[0])
		if r.check(err); err != nil {
			return nil
		}
		k, f := tap.Key{Field: field, Cut: len(parts) > 1, Bits: [2]int{32, 64}}, q.input[field]
		for version, text := range parts[1:] {
			bits, err := strconv.ParseUint(text, 10, 8)
			if len(parts) == 2 && bits > 32 {
				version = 1
			}
			if err != nil || version > 1 || int(bits) > 32+96*version || f.Type != row.Address && f.Type != row.Prefix {
				r.fail("%.80q is not an address field with prefix lengths, such as src/24 or src/24/48", word)
				return nil
			}
			k.Bits[version], f.Type = int(bits), row.Prefix
		}
		q.keys, fields = append(q.keys, k), append(fields, f)
	}
	return fields
}

func (q *query) parseWindow(r *reader) {
	kind, w := r.choice("tumbling", "hopping", "sliding", "session"), &q.window
	if kind == "session" {
		r.accept("gap")
	}
	w.Kind, w.Size = window.Hopping, r.duration()
	switch w.Every = w.Size; kind {
	case "session":
		w.Kind = window.Session
	case "hopping":
		if !r.accept("every") {
			r.fail("a hopping window needs its step, as in: hopping 60s every 10s")
		}
		w.Every = r.duration()
	case "sliding":
		const ms = int64(time.Millisecond)
		w.Kind, w.Every = window.Sliding, max(w.Size/100/ms, 1)*ms
		for w.Size%w.Every != 0 {
			w.Every -= ms
		}
		if r.accept("every") {
			w.Every = r.duration()
		}
	}
	switch {
	case r.err != nil:
	case w.Every > w.Size:
		r.fail("a step longer than the window would leave events out")
	case w.Kind == window.Sliding && w.Size%w.Every != 0:
		r.fail("a sliding window must be a whole number of steps")
	case w.Size/w.Pane() > maxPanes:
		r.fail("the window and its step need a common measure of at least 1/%d of the window", maxPanes)
	}
}

func (q *query) parseAggregate(r *reader, word string) row.Schema {
	f := map[string]window.Func{"min": window.Min, "max": window.Max, "distinct": window.Distinct}[word]
	if q.window.Funcs = append(q.window.Funcs, f); word == "count" {
		q.aggregates = append(q.aggregates, tap.Total{Field: tap.Ones})
		return row.Schema{{Name: word}}
	}
	field, err := q.input.Find(r.take("a field"))
	if r.check(err); err != nil {
		return nil
	}
	q.aggregates = append(q.aggregates, tap.Total{Func: f, Field: field})
	name, kind := word+"_"+q.input[field].Name, q.input[field].Type
	if f == window.Distinct {
		return row.Schema{{Name: name}, {Name: name + "_error", Optional: true}}
	} else if kind != row.Number && (kind != row.Time || f == window.Sum) {
		r.fail("%s needs a number, and %s is of the type %v", word, q.input[field].Name, kind)
	}
	return row.Schema{{Name: name, Type: kind}}
}

func (q *query) checkClauses(seen []string) error {
	for _, word := range seen {
		if q.window.Kind == window.None && !slices.Contains([]string{"join", "where", "time", "lateness", "having", "limit"}, word) {
			return fmt.Errorf("%s needs a window, such as: window tumbling 10s", word)
		}
	}
	switch session := q.window.Kind == window.Session; {
	case !session && q.until != nil:
		return errors.New("until ends sessions, and no other windows")
	case q.window.Top > 0 && (session || q.aggregates == nil):
		return errors.New("top needs an aggregate, and a window that all groups share")
	}
	return nil
}

// settle works out the stream's own fields, and reads the clauses that name them.
func (d *definition) settle(keys, results row.Schema, having []string, ranked string) (err error) {
	w := &d.window
	if d.Schema, d.Windowed, d.Revises = d.input, w.Kind != window.None, w.Revise > 0; d.Windowed {
		d.Schema = slices.Concat(row.Schema{{Name: "start", Type: row.Time}, {Name: "end", Type: row.Time}}, keys, results)
	}
	if len(keys)+len(d.aggregates) > maxFields {
		return fmt.Errorf("a stream has at most %d keys and aggregates", maxFields)
	}
	for i, f := range d.Schema {
		if first, _ := d.Schema.Find(f.Name); first != i || slices.Contains([]string{"id", "revision", "incomplete"}, strings.ToLower(f.Name)) {
			return fmt.Errorf("its rows would have the field %s twice", f.Name)
		} else if !f.Optional {
			w.Ranked = i
		}
	}
	for i := range keys {
		d.Keys = append(d.Keys, 2+i)
	}
	if w.Schema, w.Keys = d.Schema, len(keys); ranked != "" {
		if w.Ranked, err = results.Find(ranked); err != nil {
			return fmt.Errorf("top ranks by an aggregate: %w", err)
		}
		w.Ranked += 2 + len(keys)
	}
	if having != nil {
		w.Having, err = d.Schema.ParseConditions(having)
	}
	return err
}
