package dataplane

import (
	"errors"
	"slices"
	"testing"
)

type counter struct {
	packets, releases int
	panics            bool
}

func (c *counter) Release() {
	if c.releases++; c.panics {
		panic("oh")
	}
}

// counting is a node with state, which lists each counter that it makes.
func counting(name string, made *[]*counter, next Target) Spec {
	return Spec{Name: name, Edges: []Target{next}, New: func(s *Setup) (Node, error) {
		c, err := Keep(s, name, func() (*counter, error) {
			*made = append(*made, &counter{})
			return (*made)[len(*made)-1], nil
		})
		return Node{Process: func(_ *Batch, rows []Row) { c.packets += len(rows) }}, err
	}}
}

func wantReleases(t *testing.T, counters []*counter, want ...int) {
	t.Helper()
	var got []int
	for _, c := range counters {
		got = append(got, c.releases)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the states were released %v times, want %v", got, want)
	}
}

func TestReplanKeepsStateAndReleasesTheRest(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	var kept, dropped []*counter
	r.publish(r.input(To("kept")), counting("kept", &kept, To("dropped")), counting("dropped", &dropped, Consume()))
	r.feed(1, 2)
	dropped[0].panics = true // which must not spare the other
	r.publish(r.input(To("new")), r.node("new", To("kept")), counting("kept", &kept, Consume()))
	r.feed(3)
	wantReleases(t, kept, 0, 0)
	wantReleases(t, dropped, 1, 1)
	r.Visit(0, func(w *Worker) {
		if c, ok := Kept[*counter](w, "kept"); !ok || c.packets != 3 {
			t.Errorf("the state is %+v", c)
		}
		if _, ok := Kept[*counter](w, "dropped"); ok {
			t.Error("released state is still found")
		}
	})
	if n := r.Stats()[2]; n.Name != "kept" || n.Packets != 3 || n.Calls != 2 {
		t.Errorf("the node's counts are %+v", n)
	}
	r.publish()
	wantReleases(t, kept, 1, 1)
}

func TestFailedPlanReleasesOnlyWhatItMade(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	var old, fresh []*counter
	r.publish(r.input(To("old")), counting("old", &old, Consume()))
	late := Spec{Name: "late", Edges: []Target{Consume()}, New: func(s *Setup) (Node, error) {
		if s.Worker == 1 {
			return Node{}, errors.New("no")
		}
		return Node{Process: func(*Batch, []Row) {}}, nil
	}}
	if _, err := r.Plan(graphOf(counting("old", &old, To("fresh")), counting("fresh", &fresh, To("late")), late)); err == nil {
		t.Fatal("the plan was made")
	}
	wantReleases(t, old, 0, 0)
	wantReleases(t, fresh, 1, 1)
	if r.feed(1); old[0].packets != 1 {
		t.Error("the running plan has stopped")
	}
}

func TestHeldPacketsAcrossPlans(t *testing.T) {
	const gone = "engine: its next node left the graph"
	for name, c := range map[string]struct {
		before, after int // room to hold, where 0 is a node that never holds
		out           []int
		drops         drops
	}{
		"same room":  {8, 8, upTo(6), drops{}},
		"more room":  {3, 8, upTo(6), drops{}},
		"less room":  {8, 2, upTo(2), drops{"hold: queue full": 1 + 3}},
		"first room": {0, 8, upTo(6), drops{}},
		"no room":    {8, 0, []int{3, 4, 5}, drops{"hold: queue full": 3}},
		"no node":    {8, -1, []int{3, 4, 5}, drops{gone: 3}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Options{})
			for i, room := range []int{c.before, c.after} {
				switch {
				case room > 0:
					r.publish(r.input(To("hold")), r.holder(room), r.output("out"))
				case room == 0:
					r.publish(r.input(To("hold")), r.node("hold", To("out")), r.output("out"))
				default:
					r.publish(r.input(To("out")), r.output("out"))
				}
				r.feed(3*i, 3*i+1, 3*i+2)
			}
			r.release()
			r.wantSeen("out", c.out...)
			r.wantDrops(c.drops)
		})
	}
}

func TestQueuedPacketsAcrossPlans(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	queue := func(id int) {
		r.publish(r.input(To("hand")), r.hander("far"), r.output("far"))
		r.waiting[0] = []int{id}
		r.Worker(0).Step(0)
	}
	queue(1)
	r.publish(r.output("a"), r.output("b"), r.output("far"))
	r.Settle(0)

	queue(2) // two plans on, another node has the number that this packet carries
	r.publish()
	r.publish(r.output("c"), r.output("d"), r.output("e"), r.output("f"), r.output("g"), r.output("h"))
	r.Settle(0)

	queue(3)
	r.publish(specOf("far", Input, Node{Poll: func(*Batch) {}}, Consume()))
	r.Settle(0)

	r.wantSeen("far", 1)
	r.wantDrops(drops{"engine: its next node left the graph": 2})
}
