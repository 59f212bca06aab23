package sinks

import (
	"context"
	"log/slog"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
)

// A stream raises at most so many alerts a second of its rows' time, in bursts of so many.
const alertRate, alertBurst = 10, 100

type alerts struct {
	log     *slog.Logger
	from    stream.Info
	limiter dataplane.Limiter

	unlogged, reported uint64
}

func parseLog(_ *control.Tx, from stream.Info, _ *command.Args) (stream.SinkSpec, error) {
	return stream.SinkSpec{Words: []string{"log"}, Open: func(b *control.Build) (stream.Sink, error) {
		return &alerts{log: b.Log, from: from}, nil
	}}, nil
}

func (a *alerts) Take(r *row.Row) {
	if !a.limiter.Allow(r.Time, alertRate, alertBurst) {
		a.unlogged++
		return
	}
	var fields []slog.Attr
	for i, f := range a.from.Schema {
		switch v := r.Values[i]; {
		case f.Optional && v == row.Value{}:
		case f.Type == row.Number:
			fields = append(fields, slog.Uint64(f.Name, v.Number))
		default:
			fields = append(fields, slog.String(f.Name, f.Type.Format(v)))
		}
	}
	if r.Revision > 0 {
		fields = append(fields, slog.Uint64("revision", uint64(r.Revision)))
	}
	if r.Incomplete {
		fields = append(fields, slog.Bool("incomplete", true))
	}
	// In a group, no field can pass for the record's own time, level or message.
	a.log.LogAttrs(context.Background(), slog.LevelWarn, "alert", slog.String("stream", a.from.Name), slog.GroupAttrs("row", fields...))
}

func (a *alerts) Flush() error {
	if a.unlogged > a.reported {
		a.log.Warn("too many alerts to log", "stream", a.from.Name, "unlogged", a.unlogged-a.reported)
	}
	a.reported = a.unlogged
	return nil
}

// Lost implements [stream.Loser].
func (a *alerts) Lost() uint64 { return a.unlogged }

func (*alerts) Close() error { return nil }
