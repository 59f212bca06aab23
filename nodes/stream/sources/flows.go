package sources

import (
	"fmt"
	"strings"

	"weft/conntrack"
	"weft/dataplane/control"
	"weft/nodes/filter"
	"weft/nodes/stream"
	"weft/nodes/stream/row"
	"weft/nodes/stream/tap"
	"weft/nodes/track"
)

// Each source here has the way out, and then its own fields.
const fieldOut, ownFields = commonFields, commonFields + 1

func flowSchema(own ...row.Field) row.Schema {
	return append(schema(row.Field{Name: "out", Type: row.Text}), own...)
}

// choice is a field whose text names one of some constants.
func choice[T fmt.Stringer](name string, first, last T, next func(T) T) row.Field {
	var texts []string
	for value := first; len(texts) == 0 || texts[len(texts)-1] != last.String(); value = next(value) {
		texts = append(texts, value.String())
	}
	return row.Field{Name: name, Type: row.Text, OneOf: strings.Join(texts, " ")}
}

func following[T ~uint8](value T) T { return value + 1 }

func startSchema() row.Schema {
	return flowSchema(row.Field{Name: "bytes"}, choice("verdict", track.Permitted, track.NoTranslation, following), row.Field{Name: "rule", Type: row.Text})
}

func setStart(t *tap.Tap, e *track.Event) {
	t.Set(ownFields, e.Bytes[conntrack.Original])
	t.SetText(ownFields+1, e.Verdict.String())
	t.SetText(ownFields+2, e.Rule)
}

func endSchema() row.Schema {
	return flowSchema(
		row.Field{Name: "first", Type: row.Time}, row.Field{Name: "last", Type: row.Time}, row.Field{Name: "duration_ms"},
		row.Field{Name: "packets"}, row.Field{Name: "bytes"}, row.Field{Name: "reply_packets"}, row.Field{Name: "reply_bytes"},
		choice("ending", conntrack.Idle, conntrack.Unfinished, following),
	)
}

func setEnd(t *tap.Tap, e *track.Event) {
	numbers := [...]uint64{uint64(e.First), uint64(e.Last), uint64(max(e.Last-e.First, 0) / 1e6), e.Packets[0], e.Bytes[0], e.Packets[1], e.Bytes[1]}
	for i, n := range numbers {
		t.Set(ownFields+i, n)
	}
	t.SetText(ownFields+len(numbers), e.Ending.String())
}

func natSchema() row.Schema {
	return flowSchema(
		choice("event", track.SessionCreated, track.AddressesExhausted, func(k track.Kind) track.Kind { return k << 1 }),
		row.Field{Name: "outside", Type: row.Address}, row.Field{Name: "outside_port"}, row.Field{Name: "last_port", Optional: true},
	)
}

func setNAT(t *tap.Tap, e *track.Event) {
	t.SetText(ownFields, e.Kind.String())
	t.SetAddress(ownFields+1, e.Outside.AddrPort().Addr())
	t.Set(ownFields+2, uint64(e.Outside.Port()))
	t.Set(ownFields+3, uint64(e.LastPort))
}

func checkFlowFilter(c *control.Config, words []string) error {
	_, err := filter.ForFlows(c, words)
	return err
}

type flowReader struct {
	*tap.Tap
	wanted func(*conntrack.Record) bool
}

// subscribe has traffic tracked even where no firewall asks for that.
func subscribe(source stream.Source, kinds track.Kind, set func(*tap.Tap, *track.Event)) stream.Source {
	listen := func(b *control.Build, hear func(worker int, e *track.Event)) {
		track.Need(b).Steering = true
		track.Subscribe(b, track.Subscriber{Kinds: kinds, Meter: kinds&track.NATEvents == 0, Hear: hear})
	}
	source.Filter = checkFlowFilter
	source.Rehearse = func(b *control.Build) { listen(b, func(int, *track.Event) {}) }
	source.Build = func(b *control.Build, ports []*stream.Port) error {
		if len(ports) == 0 {
			return nil
		}
		readers := make([][]flowReader, b.Engine.Workers())
		for worker := range readers {
			for _, p := range ports {
				wanted, err := filter.ForFlows(b.Config, p.Filter)
				if err != nil {
					return fmt.Errorf("stream %s: %w", p.Stream, err)
				}
				readers[worker] = append(readers[worker], flowReader{p.Tap(worker), wanted})
			}
		}
		name(b, ports, fieldOut)
		listen(b, func(worker int, e *track.Event) {
			for _, r := range readers[worker] {
				if e.Kind == track.Watermark {
					r.Promise(e.Time)
				} else if r.wanted(&e.Record) {
					r.addFlow(e)
					set(r.Tap, e)
				}
			}
		})
		return nil
	}
	return source
}

func (r flowReader) addFlow(e *track.Event) {
	proto := uint64(e.Proto)
	if e.Kind&(track.BlockAllocated|track.BlockReleased) != 0 {
		proto = noProtocol
	}
	add(r.Tap, e.Time, e.Now, e.Path.In, proto, e.Src, e.Dst)
	r.Set(fieldOut, uint64(e.Path.Out))
}
