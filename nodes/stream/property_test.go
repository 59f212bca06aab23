package stream_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/test/kit"
)

const ms = int64(time.Millisecond)

// event happens at one time, and reaches a worker at another.
type event struct {
	at, seen    int64
	src         netip.Addr
	port, bytes uint64
}

// bench is a router with a source that the test feeds, and a sink that it reads. Both are as any feature would add them.
type bench struct {
	*kit.Router
	ports []*stream.Port
	rows  []*row.Row
}

func (b *bench) Take(r *row.Row) { b.rows = append(b.rows, r) }
func (*bench) Flush() error      { return nil }
func (*bench) Close() error      { return nil }

func (b *bench) start(t *testing.T, config string, workers int) *bench {
	t.Helper()
	b.Router = kit.New(t, config, kit.Options{Workers: workers, Early: []control.Feature{{Name: "test", Settings: &stream.Extensions{
		Sources: []stream.Source{{
			Name:   "events",
			Schema: row.Schema{{Name: "time", Type: row.Time}, {Name: "src", Type: row.Address}, {Name: "port"}, {Name: "bytes"}},
			Build:  func(_ *control.Build, ports []*stream.Port) error { b.ports = ports; return nil },
		}},
		Sinks: []stream.SinkKind{{Syntax: "test", Parse: func(*control.Tx, stream.Info, *command.Args) (stream.SinkSpec, error) {
			return stream.SinkSpec{Words: []string{"test"}, Open: func(*control.Build) (stream.Sink, error) { return b, nil }}, nil
		}}},
	}}}})
	return b
}

func (b *bench) give(worker int, e event) {
	b.Wait(time.Duration(e.seen - b.Now().UnixNano()))
	b.Engine.Visit(worker%b.Engine.Workers(), func(w *dataplane.Worker) {
		for _, p := range b.ports {
			t := p.Tap(w.Index())
			t.Add(e.at, w.Now(), map[bool]tap.Family{true: tap.IP4, false: tap.IP6}[e.src.Is4()])
			t.SetAddress(1, e.src)
			t.Set(2, e.port)
			t.Set(3, e.bytes)
		}
	})
}

// restart saves the router, and goes on in another.
func (b *bench) restart(t *testing.T, config string, workers int) {
	t.Helper()
	dir, err := state.OpenDir(t.TempDir(), slog.New(slog.DiscardHandler))
	must(t, err)
	now := b.Now()
	must(t, dir.NewSaver(b.System, now.UnixNano).Finish(), b.Close())
	b.start(t, "", workers).Wait(now.Sub(b.Now()))
	b.Run(config)
	saved, err := dir.Load(b.Language().Features())
	must(t, err)
	must(t, saved.Restore(b.System, now.UnixNano()), dir.Close())
}

// question is a query, and what the model needs to know of it.
type question struct {
	kind                          string
	size, every, lateness, revise int64
	prefix, where, until, having  bool
	byClock, relayed              bool
	top                           int
}

func ask(rng *rand.Rand, kind string) question {
	maybe := func() bool { return rng.IntN(3) == 0 }
	q := question{kind: kind, size: (1 + rng.Int64N(8)) * 150 * ms, lateness: rng.Int64N(4) * 400 * ms, prefix: maybe(), where: maybe(), byClock: rng.IntN(6) == 0}
	switch q.every = q.size; kind {
	case "hopping":
		q.every = (1 + rng.Int64N(q.size/(100*ms))) * 100 * ms
	case "sliding":
		q.every = 30 * ms
	case "session":
		q.until = rng.IntN(2) == 0
	}
	switch q.relayed = !q.byClock && maybe(); {
	case kind != "session" && !q.relayed && maybe():
		q.revise = (1 + rng.Int64N(4)) * 300 * ms
	case kind != "session" && maybe():
		q.top = 1 + rng.IntN(3)
		fallthrough
	default:
		q.having = maybe()
	}
	return q
}

func (q question) String() string {
	text := fmt.Sprint("stream add s from events lateness ", time.Duration(q.lateness))
	if q.relayed {
		text = fmt.Sprint("stream add single from events lateness ", time.Duration(q.lateness), "\nstream add s from single")
	}
	add := func(wanted bool, words ...any) {
		if wanted {
			text += " " + strings.TrimSpace(fmt.Sprintln(words...))
		}
	}
	add(q.where, "where port != 2,3 and bytes >= 100")
	add(q.prefix, "by src/31/127")
	add(!q.prefix, "by src")
	add(true, "window", q.kind, time.Duration(q.size))
	add(q.kind == "hopping" || q.kind == "sliding", "every", time.Duration(q.every))
	add(q.until, "until port = 0")
	add(q.byClock, "time clock")
	add(q.revise > 0, "revise", time.Duration(q.revise))
	add(true, "count sum bytes min bytes max bytes distinct port")
	add(q.having, "having count>1")
	add(q.top > 0, "top", q.top, "by sum_bytes")
	return text + " to test"
}

// answer is the model: each window looks through all events.
func (q question) answer(all []event) (lines []string) {
	groups := map[netip.Addr][]event{}
	for _, e := range all {
		if q.prefix {
			e.src = netip.PrefixFrom(e.src, e.src.BitLen()-1).Masked().Addr()
		}
		if q.byClock {
			e.at = e.seen
		}
		if !q.where || e.port != 2 && e.port != 3 && e.bytes >= 100 {
			groups[e.src] = append(groups[e.src], e)
		}
	}
	sources := slices.SortedFunc(maps.Keys(groups), netip.Addr.Compare)
	if q.kind == "session" {
		for _, src := range sources {
			lines = append(lines, q.sessions(groups[src])...)
		}
		return lines
	}
	first := all[0].seen - 10_000*ms
	for start := first - first%q.every; start <= all[len(all)-1].seen; start += q.every {
		var windows [][]event
		end := start + q.size
		for _, src := range sources {
			in := slices.DeleteFunc(slices.Clone(groups[src]), func(e event) bool { return e.at < start || e.at >= end || end <= e.seen-q.lateness-q.revise })
			if q.wants(in) && (q.kind != "sliding" || slices.ContainsFunc(in, func(e event) bool { return e.at >= end-q.every })) {
				windows = append(windows, in)
			}
		}
		if q.top > 0 {
			slices.SortStableFunc(windows, func(a, b []event) int { return cmp.Compare(totals(b)[1], totals(a)[1]) })
			windows = windows[:min(len(windows), q.top)]
		}
		for _, in := range windows {
			lines = append(lines, fmt.Sprint(start, end, in[0].src, totals(in)))
		}
	}
	return lines
}

func (q question) wants(in []event) bool { return len(in) > 1 || len(in) == 1 && !q.having }

func (q question) sessions(events []event) (lines []string) {
	slices.SortFunc(events, func(a, b event) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(b.port, a.port)) })
	for len(events) > 0 {
		n, end := 0, events[0].at+1
		for ; n < len(events) && events[n].at < end; n++ {
			if end = events[n].at + q.size; q.until && events[n].port == 0 {
				end = events[n].at + 1
			}
		}
		if q.wants(events[:n]) {
			lines = append(lines, fmt.Sprint(events[0].at, end, events[0].src, totals(events[:n])))
		}
		events = events[n:]
	}
	return lines
}

func totals(events []event) []uint64 {
	sum, least, most, ports := uint64(0), events[0].bytes, uint64(0), map[uint64]bool{}
	for _, e := range events {
		sum, least, most, ports[e.port] = sum+e.bytes, min(least, e.bytes), max(most, e.bytes), true
	}
	return []uint64{uint64(len(events)), sum, least, most, uint64(len(ports))}
}

// history shuffles events by delaying each, for fixed windows also beyond the lateness.
func (q question) history(rng *rand.Rand, now int64) (events []event) {
	for range 150 {
		now += []int64{0, 0, 10, 50, 130, rng.Int64N(20) / 19 * 3000}[rng.IntN(6)] * ms
		delay := q.lateness
		if q.kind != "session" && !q.relayed && rng.IntN(4) == 0 {
			delay += 2000 * ms
		}
		src := netip.MustParseAddr(fmt.Sprint([]string{"10.0.0.", "2001:db8::"}[rng.IntN(2)], rng.IntN(3)))
		events = append(events, event{now - rng.Int64N(delay/(10*ms)+1)*10*ms, now, src, rng.Uint64N(6), 1 + rng.Uint64N(500)})
	}
	return events
}

// latest prints the rows, of which a revision replaces those before it.
func latest(t *testing.T, rows []*row.Row) []string {
	t.Helper()
	lines, revisions, ids := map[string]string{}, map[string]uint32{}, map[row.ID]bool{}
	for _, r := range rows {
		key := fmt.Sprint(r.Values[0].Number, r.Values[1].Number, r.Values[2].Prefix.Addr())
		if before, again := revisions[key]; again && r.Revision <= before || ids[r.ID] || r.Incomplete {
			t.Errorf("%+v is repeated or incomplete", r)
		}
		var numbers []uint64
		for _, v := range r.Values[3:8] {
			numbers = append(numbers, v.Number)
		}
		lines[key], revisions[key], ids[r.ID] = fmt.Sprint(key, " ", numbers), r.Revision, true
	}
	return slices.Sorted(maps.Values(lines))
}

func TestEveryKindOfWindowEqualsTheModel(t *testing.T) {
	seeds := uint64(20)
	if testing.Short() {
		seeds = 8
	}
	for _, kind := range []string{"tumbling", "hopping", "sliding", "session"} {
		for seed := range seeds {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) {
				rng := rand.New(rand.NewPCG(seed, uint64(len(kind))))
				q := ask(rng, kind)
				var events []event
				var runs [2][]*row.Row
				for workers := 1; workers <= 2; workers++ {
					b := new(bench).start(t, q.String(), workers)
					if events == nil {
						events = q.history(rng, b.Now().UnixNano())
					}
					for i, e := range events {
						if b.give(rng.IntN(2), e); workers == 2 && i == 70 && seed%2 == 0 {
							b.restart(t, q.String(), 1+int(seed/2%2))
						}
					}
					if b.Wait(6 * time.Second); shown(b.Router, "show streams", "held")[0] != "0" {
						t.Errorf("after all windows have closed: %s", b.Run("show streams"))
					}
					runs[workers-1] = b.rows
					if want(t, latest(t, b.rows), slices.Sorted(slices.Values(q.answer(events)))...); t.Failed() {
						t.Fatalf("%v\nwith %d workers", q, workers)
					}
				}
				if !slices.EqualFunc(runs[0], runs[1], func(a, b *row.Row) bool { return a.ID == b.ID }) {
					t.Errorf("%v\nthe rows' order or ids depend on the workers", q)
				}
			})
		}
	}
}
