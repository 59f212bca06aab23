package state_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/dataplane/state"
	"weft/test/kit"
	"weft/vector/record"
)

// notes is the least that a feature needs for its state to last.
type notes struct {
	texts   []string
	watches record.Watches
}

func (n *notes) Slots() (used, limit int) { return len(n.texts), 16 }
func (n *notes) Watches() *record.Watches { return &n.watches }
func (n *notes) Remove(ref uint64)        { n.texts[ref] = "" }

func (n *notes) AppendRecord(b []byte, slot uint32) []byte { return append(b, n.texts[slot]...) }

func (n *notes) Add(r *control.SavedRecord) (uint64, bool) {
	n.texts = append(n.texts, string(r.Data))
	return uint64(len(n.texts) - 1), true
}

func (n *notes) router(t *testing.T, version uint16) *kit.Router {
	t.Helper()
	return kit.New(t, "", kit.Options{Features: []control.Feature{{Name: "Notes", Lasting: []control.Lasting{{
		Name: "notes", Version: version,
		Table:  func(*dataplane.Worker) control.LastingTable { return n },
		Import: func(*control.Running, *dataplane.Engine, [32]byte) control.Importer { return n },
	}}}}})
}

func TestAnyFeatureCanHaveLastingState(t *testing.T) {
	dir, err := state.OpenDir(t.TempDir(), slog.New(slog.DiscardHandler))
	must(t, err)
	defer dir.Close()
	restore := func(n *notes, version uint16) error {
		saved, err := dir.Load(nil) // as for a plugin, which the configuration has yet to load
		must(t, err)
		return saved.Restore(n.router(t, version).System, 0)
	}

	first := &notes{texts: []string{"kept", "replaced", "removed"}}
	saver := dir.NewSaver(first.router(t, 2).System, func() int64 { return 0 })
	defer saver.Close()
	must(t, saver.Save(context.Background()))
	first.texts[1], first.texts[2] = "new", ""
	first.watches.Changed(1)
	first.watches.Changed(2)
	must(t, saver.Save(context.Background()))

	second := &notes{}
	must(t, restore(second, 3))
	if got := slices.DeleteFunc(second.texts, func(text string) bool { return text == "" }); !slices.Equal(got, []string{"kept", "new"}) {
		t.Errorf("restored %q", got)
	}
	if err := restore(&notes{}, 1); !errors.Is(err, state.ErrNewer) {
		t.Errorf("an older feature got %v", err)
	}
}

type faulty struct{ *notes }

func (faulty) AppendRecord([]byte, uint32) []byte { panic("a bug") }

func TestAFeaturesPanicOnlyStopsTheSaving(t *testing.T) {
	table := faulty{&notes{texts: []string{"one"}}}
	r := kit.New(t, "", kit.Options{Features: []control.Feature{{Name: "Faulty", Lasting: []control.Lasting{{
		Name: "notes", Table: func(*dataplane.Worker) control.LastingTable { return table },
	}}}}})
	exporter, err := state.NewExporter(r.System, func() int64 { return 0 }, false)
	must(t, err)
	defer exporter.Close()
	if _, err := exporter.Round(new(strings.Builder)); err == nil || !strings.Contains(err.Error(), "saving notes caused a panic: a bug") {
		t.Errorf("got %v", err)
	}
}
