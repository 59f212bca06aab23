package dataplane

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"weft/vector"
)

func TestBadGraphsAreRefused(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.publish(r.input(To("out")), r.output("out"))
	idle := Node{Process: func(*Batch, []Row) {}, Poll: func(*Batch) {}}
	adding := func(kind Kind, edges ...Target) func(*Graph) {
		return func(g *Graph) { g.Add(specOf("a", kind, idle, edges...)) }
	}
	making := func(kind Kind, create func(*Setup) (Node, error)) func(*Graph) {
		return func(g *Graph) { g.Add(Spec{Name: "a", Kind: kind, Edges: []Target{Consume()}, New: create}) }
	}
	hooking := func(first, second uint32, to string) func(*Graph) {
		return func(g *Graph) {
			g.Add(Spec{Name: "a", Edges: []Target{Consume()}, Dispatch: "port", New: Stateless(idle.Process)})
			g.Hook("port", first, To("out"))
			g.Hook("port", second, To(to))
		}
	}
	chain := Chain{Name: "c", End: "out"}
	for _, c := range []struct {
		spoil func(*Graph)
		want  string
	}{
		{adding(Processing, Consume(), To("b")), `node "a": edge 1 leads to "b", which is not in the graph`},
		{adding(Processing, Queued(To("b"))), `node "a": edge 0 leads to "b", which is not in the graph`},
		{adding(Processing, Along(Chain{Name: "c", End: "b"}, 0)), `node "a": edge 0 leads to "b", which is not in the graph`},
		{adding(Processing, To("in")), `node "a": edge 0 leads to "in", which is an input node`},
		{adding(Output, To("out")), `node "a": edge 0 leads to "out", but nothing may follow an output node`},
		{adding(Processing), `node "a": it has no edge 0`},
		{adding(Processing, Consume(), Target{}), `node "a": edge 1 is not declared`},
		{adding(Processing, Drop("")), `node "a": edge 0 drops without a reason`},
		{adding(Processing, Consume(), Sent()), `node "a": edge 1 cannot send`},
		{adding(Output, Sent()), `node "a": edge 0 cannot send`},
		{adding(Processing, Hold()), `node "a": edge 0 holds packets, but the node declares no room`},
		{adding(Input, Wait()), `node "a": edge 0 would bring packets back to an input node`},
		{adding(Output+1, Consume()), `node "a": there is no kind 3`},
		{adding(Processing, To("b"), To("c")), `not in the graph` + "\n" + `node "a": edge 1 leads to "c"`},
		{func(g *Graph) { g.Add(r.output("out")) }, `node "out": there is another node of this name`},
		{func(g *Graph) { g.Add(r.output("")) }, `node "": it has no name`},
		{hooking(1, 1, "a"), `node "a": key 1 of "port" is hooked to both "out" and "a"`},
		{hooking(1, 2, "b"), `node "a": edge 2 leads to "b"`},
		{func(g *Graph) { g.Join(chain, 1, "b") }, `node "b": it joins chain "c" but is not in the graph`},
		{func(g *Graph) { g.Join(chain, 0, "out") }, `node "out": its rank in chain "c" must be above 0`},
		{func(g *Graph) {
			adding(Processing, Consume())(g)
			g.Join(chain, 5, "out")
			g.Join(chain, 5, "a")
		}, `node "a": rank 5 of chain "c" is taken by "out"`},
		{func(g *Graph) {
			for i := range maxNodes {
				g.Add(specOf(fmt.Sprint(i), Processing, idle, Consume()))
			}
		}, "a graph has at most"},
		{making(Processing, nil), `node "a": it has no New function`},
		{making(Processing, Stateless(nil)), `node "a": it needs a Process function`},
		{making(Input, Stateless(idle.Process)), `node "a": an input node needs a Poll function`},
		{making(Processing, func(*Setup) (Node, error) { return idle, errors.New("no") }), `node "a": no`},
		{making(Processing, func(*Setup) (Node, error) { panic("oh") }), `node "a": its New function panicked: oh`},
	} {
		g := graphOf(r.input(To("out")), r.output("out"))
		c.spoil(g)
		if _, err := r.Plan(g); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	r.feed(7)
	r.wantSeen("out", 7)
}

func TestBadOptionsAreRefused(t *testing.T) {
	pool := newPool(t, 1)
	for _, o := range []Options{
		{}, {Pool: pool, Workers: -1}, {Pool: pool, Workers: MaxWorkers + 1},
		{Pool: pool, VectorSize: -1}, {Pool: pool, VectorSize: vector.Size + 1},
	} {
		if _, err := New(o); err == nil {
			t.Errorf("%+v made an engine", o)
		}
	}
}

func TestChainsRunByRankAndGatesByInterface(t *testing.T) {
	r, chain := newRig(t, Options{}), Chain{Name: "c", End: "out"}
	g := graphOf(r.input(To("tag")), r.output("out"),
		r.each("tag", func(b *Batch, row Row, id int) { b.In[row] = vector.Interface(id) }, Along(chain, 0)),
		r.node("third", Along(chain, 30)), r.node("gated", Along(chain, 20)), r.node("first", Along(chain, 10), Drop("odd")))
	g.Join(chain, 30, "third")
	g.JoinFor(chain, 20, "gated", []vector.Interface{1, 2})
	g.Join(chain, 10, "first")
	r.publishGraph(g)
	r.feed(upTo(5)...)
	r.wantSeen("first", 0, 1, 2, 3, 4)
	r.wantSeen("gated", 2)
	r.wantSeen("third", 0, 2, 4)
	r.wantSeen("out", 0, 2, 4)
}

func TestHooksBecomeEdges(t *testing.T) {
	r := newRig(t, Options{})
	g := graphOf(r.input(To("sort")), r.output("dns"), Spec{
		Name: "sort", Edges: []Target{Drop("unknown")}, Dispatch: "port",
		New: func(s *Setup) (Node, error) {
			var edges [100]Edge
			for key, edge := range s.Hooks() {
				edges[key] = edge
			}
			return Node{Process: func(b *Batch, rows []Row) {
				for _, row := range rows {
					b.Next[row] = edges[idOf(b, row)]
				}
			}}, nil
		},
	})
	g.Hook("port", 23, Drop("telnet"))
	g.Hook("port", 53, To("dns"))
	r.publishGraph(g)
	r.feed(53, 23, 80, 81)
	r.wantSeen("dns", 53)
	r.wantDrops(drops{"sort: telnet": 1, "sort: unknown": 2})
}
