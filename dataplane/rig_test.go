package dataplane

import (
	"encoding/binary"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"weft/vector"
)

// rig is an engine with numbered packets to feed it. When the test ends, every packet and buffer
// must be accounted for.
type rig struct {
	*Engine
	t       *testing.T
	waiting [][]int          // by worker, for the input
	calls   map[string][]int // how many rows each call of a node had
	seen    map[string][]int // the packets that each node saw
}

func newRig(t *testing.T, o Options) *rig {
	t.Helper()
	var err error
	if o.Pool == nil {
		o.Pool = newPool(t, 2048)
	}
	o.Log = slog.New(slog.DiscardHandler)
	r := &rig{t: t, calls: map[string][]int{}, seen: map[string][]int{}}
	if r.Engine, err = New(o); err != nil {
		t.Fatal(err)
	}
	r.waiting = make([][]int, r.Workers())
	t.Cleanup(func() {
		r.Stop()
		if n := r.Totals(); n.Received+n.Generated != n.Sent+n.Consumed+n.Dropped+n.Held {
			t.Errorf("packets are unaccounted for: %+v", n)
		}
		r.Close()
		for _, u := range o.Pool.Usage() {
			if u.Free != u.Total {
				t.Errorf("%d of %d buffers of %d bytes came home", u.Free, u.Total, u.Size)
			}
		}
	})
	return r
}

func newPool(t *testing.T, buffers int) *vector.Pool {
	t.Helper()
	pool, err := vector.NewPrivatePool(buffers)
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func graphOf(specs ...Spec) *Graph { return &Graph{specs: specs} }

func (r *rig) publish(specs ...Spec) {
	r.t.Helper()
	r.publishGraph(graphOf(specs...))
}

func (r *rig) publishGraph(g *Graph) {
	r.t.Helper()
	plan, err := r.Plan(g)
	if err != nil {
		r.t.Fatal(err)
	}
	r.Publish(plan)
}

// feed gives worker 0 packets, and steps all workers until they are done.
func (r *rig) feed(ids ...int) {
	r.waiting[0] = append(r.waiting[0], ids...)
	r.Settle(0)
}

func upTo(n int) (ids []int) {
	for id := range n {
		ids = append(ids, id)
	}
	return ids
}

func idOf(b *Batch, r Row) int { return int(binary.LittleEndian.Uint32(b.Frame(r))) }

func setID(b *Batch, p *vector.Packet, id int) {
	binary.LittleEndian.PutUint32(b.Bytes(p.Start, p.End), uint32(id))
}

// appendPacket adds a numbered packet to the vector, if there is a row and a buffer for it.
func appendPacket(b *Batch, id int) bool {
	if b.Room() == 0 {
		return false
	}
	p, ok := b.Buffers.Alloc(60)
	if ok {
		setID(b, &p, id)
		b.Append(&p)
	}
	return ok
}

// emit makes a numbered packet, if there is room.
func emit(b *Batch, edge Edge, id int) bool {
	p := b.Emit(edge, 60)
	if p != nil {
		setID(b, p, id)
	}
	return p != nil
}

func specOf(name string, kind Kind, node Node, edges ...Target) Spec {
	return Spec{Name: name, Kind: kind, Edges: edges, New: func(*Setup) (Node, error) { return node, nil }}
}

// input is the node "in", which takes what the rig is fed.
func (r *rig) input(to Target) Spec {
	return specOf("in", Input, Node{Poll: func(b *Batch) {
		for ids := &r.waiting[b.Worker()]; len(*ids) > 0 && appendPacket(b, (*ids)[0]); {
			*ids = (*ids)[1:]
		}
	}}, to)
}

// each is a node that notes what it sees, and does something for each row.
func (r *rig) each(name string, do func(b *Batch, row Row, id int), edges ...Target) Spec {
	return specOf(name, Processing, Node{Process: func(b *Batch, rows []Row) {
		r.calls[name] = append(r.calls[name], len(rows))
		for _, row := range rows {
			r.seen[name] = append(r.seen[name], idOf(b, row))
			do(b, row, idOf(b, row))
		}
	}}, edges...)
}

// node deals packets out over its edges, by their numbers.
func (r *rig) node(name string, edges ...Target) Spec {
	return r.each(name, func(b *Batch, row Row, id int) { b.Next[row] = Edge(id % len(edges)) }, edges...)
}

// hander is the node "hand", which sends every packet to a node on worker 1.
func (r *rig) hander(to string) Spec {
	return r.each("hand", func(b *Batch, row Row, _ int) { b.Hand(row, 0, 1) }, Queued(To(to)))
}

// send does what a device does with a row.
func send(b *Batch, row Row) {
	b.Buffers.Free(b.Buffer[row])
	b.Next[row] = 1
}

func (r *rig) output(name string) Spec {
	spec := r.each(name, func(b *Batch, row Row, _ int) { send(b, row) }, Drop("full"), Sent())
	spec.Kind = Output
	return spec
}

func (r *rig) wantSeen(node string, ids ...int) {
	r.t.Helper()
	if !slices.Equal(r.seen[node], ids) {
		r.t.Errorf("%s saw %v, want %v", node, r.seen[node], ids)
	}
}

func (r *rig) wantCalls(node string, rows ...int) {
	r.t.Helper()
	if !slices.Equal(r.calls[node], rows) {
		r.t.Errorf("%s was called with %v rows, want %v", node, r.calls[node], rows)
	}
}

// drops counts packets by "node: reason".
type drops map[string]uint64

func (r *rig) wantDrops(want drops) {
	r.t.Helper()
	got := drops{}
	for _, node := range r.Stats() {
		for _, edge := range node.Edges {
			if edge.Reason != "" && edge.Packets > 0 {
				got[node.Name+": "+edge.Reason] = edge.Packets
			}
		}
	}
	if !maps.Equal(got, want) {
		r.t.Errorf("dropped %v, want %v", got, want)
	}
}
