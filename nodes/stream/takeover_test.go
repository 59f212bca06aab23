package stream_test

import (
	"bytes"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/test/kit"
)

func TestASuccessorForwardsBeforeItHasTheWindows(t *testing.T) {
	const config = kit.Routing + "stream add s from packets by src window tumbling 10s count\n"
	succeeding := control.Feature{Name: "Takeover", Build: func(b *control.Build) error {
		control.Share(b, &control.Succession{})
		return nil
	}}
	for delivered, rows := range map[bool]string{true: "3", false: "1 true"} {
		old, next := kit.New(t, config, kit.Options{}), kit.New(t, config, kit.Options{Workers: 2, Features: []control.Feature{succeeding}})
		frame := udp("10.0.0.2:1", "198.18.0.9:53", 100)
		old.Send("lan", frame, frame)

		var wire bytes.Buffer
		exporter, err := state.NewExporter(old.System, func() int64 { return old.Now().UnixNano() }, true)
		must(t, err)
		exporter.Defer()
		if _, err = exporter.Round(&wire); bytes.Contains(wire.Bytes(), []byte("streams")) {
			t.Error("windows were copied while packets would wait")
		}
		importer, rounds := state.NewImporter(next.System), state.NewReader(&wire, next.Language().Features())
		round, unread := rounds.Next()
		must(t, err, unread)
		importer.Apply(round, state.Moment{Now: next.Now().UnixNano(), Stale: true})

		kit.Only(t, next.Send("lan", frame), "wan")
		next.Wait(12 * time.Second)
		want(t, shown(next, "show stream s", "count")) // the window is due, but lacks its start

		if round = nil; delivered {
			must(t, exporter.Rest(&wire))
			round, err = rounds.Next()
			must(t, err)
		}
		exporter.Close()
		importer.ApplyRest(round, state.Moment{Now: next.Now().UnixNano(), Stale: true})
		next.Wait(time.Second)
		want(t, shown(next, "show stream s", "count incomplete"), rows)
	}
}
