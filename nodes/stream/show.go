package stream

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
)

type summary struct {
	Name   string   `json:"name" metric:"label,stream"`
	Events uint64   `json:"events" metric:"counter" help:"Events that passed the stream's filter."`
	Rows   uint64   `json:"rows" metric:"counter" help:"Rows that it has made."`
	Held   int      `json:"held" metric:"gauge" help:"Groups and events that it holds."`
	Limit  int      `json:"limit" metric:"gauge" help:"The most that it may hold."`
	Late   uint64   `json:"late" metric:"counter" help:"Events that came after their window had closed."`
	Lost   uint64   `json:"lost" metric:"counter" help:"Events, or sums of them, for which there was no room."`
	Unsent uint64   `json:"unsent" metric:"counter" help:"Rows that its files, or the log, had no room for."`
	Failed []string `json:"failures"`
	Query  string   `json:"query"`
}

func showStreams(c *control.Call, _ *command.Args) (command.Result, error) {
	var rows []summary
	if h := control.Shared[hub](c.Running); h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.cycle(h.engine.Visit, false) // a scrape must not cost a pass over every group
		for _, s := range h.streams {
			r := summary{s.Name, s.counts.Events, s.counts.Rows, len(s.waiting.Items), s.window.Limit, s.counts.Late, s.counts.Lost, 0, []string{}, command.Join(s.words)}
			if s.Windowed {
				r.Held = s.windows.Held()
			}
			if holder, ok := s.stage.(Holder); ok {
				r.Held = max(r.Held, holder.Held())
			}
			if s.feed != nil {
				r.Events += s.feed.inTrays
			}
			for _, o := range s.outlets {
				if loser, ok := o.Sink.(Loser); ok {
					r.Unsent += loser.Lost()
				}
				if o.failure != nil {
					r.Failed = append(r.Failed, o.failure.Error())
				}
			}
			rows = append(rows, r)
		}
	}
	return command.Table(slices.Values(rows)), nil
}

func showStream(c *control.Call, a *command.Args) (command.Result, error) {
	if a.Get("stream") == nil {
		return showStreams(c, a)
	}
	d, err := control.Read[*settings](c.Config).find(a.Text("stream"))
	if err != nil {
		return command.Result{}, err
	}
	rows := control.Shared[hub](c.Running).rows(d, a.Has("open"))
	if last := a.Get("number"); last != nil {
		rows = rows[max(len(rows)-last.Number(), 0):]
	}
	return command.Result{
		Text: func(w io.Writer) error { return writeText(w, d.Schema, rows) },
		JSON: func(w io.Writer) error { return writeJSON(w, d.Schema, rows) },
	}, nil
}

func (h *hub) rows(d *definition, open bool) (rows []*row.Row) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cycle(h.engine.Visit, open)
	for _, s := range h.streams {
		switch {
		case s.identity != d.identity:
		case !open:
			rows = slices.Clone(s.recent)
		case s.Windowed:
			s.windows.Peek(func(r *row.Row) { r.ID, rows = s.identify(r), append(rows, r) })
		}
	}
	return rows
}

func writeJSON(w io.Writer, schema row.Schema, rows []*row.Row) error {
	out := bufio.NewWriter(w)
	out.WriteByte('[')
	for i, r := range rows {
		if i > 0 {
			out.WriteByte(',')
		}
		if _, err := out.Write(schema.AppendJSON(out.AvailableBuffer(), r)); err != nil {
			return err
		}
	}
	out.WriteString("]\n")
	return out.Flush()
}

func writeText(w io.Writer, schema row.Schema, rows []*row.Row) error {
	const rowsAligned = 2000
	var shown []int
	var header []string
	for i, f := range schema {
		if !f.Optional || slices.ContainsFunc(rows, func(r *row.Row) bool { return r.Values[i] != row.Value{} }) {
			shown, header = append(shown, i), append(header, command.Printable(strings.ToUpper(f.Name)))
		}
	}
	buffered := bufio.NewWriter(w)
	out := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, strings.Join(header, "\t"))
	for n, r := range rows {
		var cells []string
		for _, i := range shown {
			cells = append(cells, cmp.Or(command.Printable(strings.Join(strings.Fields(schema[i].Type.Format(r.Values[i])), " ")), "-"))
		}
		if r.Revision > 0 {
			cells = append(cells, fmt.Sprintf("(revision %d)", r.Revision))
		}
		if r.Incomplete {
			cells = append(cells, "(incomplete)")
		}
		if fmt.Fprintln(out, strings.Join(cells, "\t")); n%rowsAligned == rowsAligned-1 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
	return cmp.Or(out.Flush(), buffered.Flush())
}
