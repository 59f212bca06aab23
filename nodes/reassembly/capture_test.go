package reassembly_test

import (
	"bytes"
	"slices"
	"testing"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/test/kit"
	"weft/vector"
)

// snapped is an input that gives frames on lan as a capture with a snap length has them.
func snapped(waiting *[][]byte, snap int) control.Feature {
	return control.Feature{Name: "Snapped", Build: func(build *control.Build) error {
		lan, err := iface.Find(build.Config, "lan")
		poll := func(b *dataplane.Batch) {
			for ; err == nil && len(*waiting) > 0; *waiting = (*waiting)[1:] {
				frame := (*waiting)[0]
				p, _ := b.Buffers.Alloc(min(len(frame), snap))
				p.Cut = uint32(len(frame) - copy(b.Bytes(p.Start, p.End), frame))
				p.In, p.Time, p.Flags = lan.ID, b.Now, vector.Captured
				b.Append(&p)
			}
		}
		build.Graph.Add(dataplane.Spec{
			Name: "snapped", Kind: dataplane.Input, Edges: []dataplane.Target{dataplane.To("ethernet-input")},
			New: func(*dataplane.Setup) (dataplane.Node, error) { return dataplane.Node{Poll: poll}, nil },
		})
		return nil
	}}
}

func TestFragmentsCutByASnapLength(t *testing.T) {
	const snap = 96
	var waiting [][]byte
	bothVersions(t, stateful, kit.Options{Features: []control.Feature{snapped(&waiting, snap)}}, func(g gateway) {
		d := g.udp(2500, 1)
		fragments := d.cut(1000)
		whole, headers := g.Send("lan", fragments...), len(fragments[0])-1000
		waiting = slices.Clone(fragments)
		slices.Reverse(waiting)
		cut := g.Feed()
		if len(cut) != len(whole) {
			g.t.Fatalf("%d fragments left; dropped: %v", len(cut), g.Drops())
		}
		// Data after the first gap is left out, and nothing is made up in its place.
		for i, length := range []int{snap, headers, headers} {
			if !bytes.Equal(cut[i].Bytes, whole[i].Bytes[:length]) {
				g.t.Errorf("fragment %d is % x", i, cut[i].Bytes)
			}
		}
		if flows := kit.Rows[struct{ Bytes int }](g.Router, "show flows"); flows[0].Bytes != 2*(headers-14+2500) {
			g.t.Errorf("the flow has %d bytes", flows[0].Bytes)
		}
	})
}
