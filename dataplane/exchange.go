package dataplane

import "weft/vector"

// Enlarge moves row r to a new buffer with room for a frame of the given length, and reports whether
// there was one. The old buffer is freed, and the node must write the whole frame anew.
func (b *Batch) Enlarge(r Row, length int) bool {
	p, ok := b.Buffers.Alloc(length)
	if ok {
		b.Buffers.Free(b.Buffer[r])
		b.resetColumns(p.Buffer)
		b.Buffer[r], b.Start[r], b.End[r] = p.Buffer, p.Start, p.End
		b.L3[r], b.L4[r] = p.Start+vector.EthernetLen, p.Start+vector.EthernetLen
	}
	return ok
}

// WriteOff counts packets that the node has consumed as dropped after all, for the reason of a
// [Drop] edge. It is for nodes that keep copies.
func (b *Batch) WriteOff(edge Edge, packets int) {
	w := b.worker
	w.current.exits[edge].tally.packets += uint64(packets)
	w.totals.Consumed -= uint64(packets)
	w.totals.Dropped += uint64(packets)
}
