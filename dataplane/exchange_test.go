package dataplane

import (
	"encoding/binary"
	"testing"

	"weft/vector"
)

// Each packet's number is the length that it asks for. The rig finds any buffer that is lost.
func TestEnlarge(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("grow")), r.output("out"), r.each("grow", func(b *Batch, row Row, id int) {
		if !b.Enlarge(row, id) {
			if b.Next[row] = 1; idOf(b, row) != id {
				t.Errorf("failing to make room for %d bytes changed the packet", id)
			}
			return
		}
		if binary.LittleEndian.PutUint32(b.Frame(row), uint32(id)); len(b.Frame(row)) != id || len(b.Datagram(row)) != id-vector.EthernetLen {
			t.Errorf("asked for %d bytes, got %d", id, len(b.Frame(row)))
		}
	}, To("out"), Drop("no room")))
	r.feed(100, vector.MaxFrame+1, vector.MaxItem+1<<20, 70_000)
	r.wantSeen("out", 100, vector.MaxFrame+1, 70_000)
	r.wantDrops(drops{"grow: no room": 1})
}

func TestWriteOff(t *testing.T) {
	r := newRig(t, Options{})
	r.publish(r.input(To("keep")), r.each("keep", func(b *Batch, _ Row, id int) {
		if id == 9 {
			b.WriteOff(1, 2)
		}
	}, Consume(), Drop("forgotten")))
	r.feed(1, 2, 3, 4, 5)
	r.feed(9)
	r.Visit(0, func(w *Worker) { w.Inject("keep", func(b *Batch) { b.WriteOff(1, 3) }) })
	r.wantDrops(drops{"keep: forgotten": 5})
	if n := r.Totals(); n.Consumed != 1 || n.Dropped != 5 {
		t.Errorf("the totals are %+v", n)
	}
}
