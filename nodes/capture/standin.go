package capture

import (
	"cmp"
	"slices"

	"weft/dataplane"
	"weft/nodes/iface"
	"weft/vector"
)

// standIn is the device of one interface in a replay.
type standIn struct {
	replay *Replay
	id     vector.Interface
}

func (s standIn) Info() iface.Info {
	info := simulated("replay")
	info.AnyMAC = !s.replay.CheckMACs
	return info
}

// Receive reads for all interfaces, since their packets are merged in time.
func (s standIn) Receive(b *dataplane.Batch) {
	if s.replay.due {
		s.replay.receive(b)
	}
}

func (s standIn) Transmit(b *dataplane.Batch, rows []dataplane.Row) {
	if out := *s.replay.outputs.At(s.id); out != nil {
		for _, r := range rows {
			start := len(out.bytes)
			out.bytes = append(out.bytes, b.Frame(r)...)
			out.frames = append(out.frames, frame{b.Time[r], start, len(out.bytes), b.Cut[r]})
		}
	}
	iface.Discard(b, rows)
}

// output gathers what all workers send for one vector, so as to write it in order of time.
type output struct {
	*sink
	frames []frame
	bytes  []byte
}

type frame struct {
	time       int64
	start, end int
	missing    uint32
}

// commit writes the frames. Were the input out of order, sorting would change the order of a flow.
func (o *output) commit(sort bool) {
	if sort {
		slices.SortStableFunc(o.frames, func(a, b frame) int { return cmp.Compare(a.time, b.time) })
	}
	for _, f := range o.frames {
		o.Write(f.time, o.bytes[f.start:f.end], f.missing)
	}
	o.frames, o.bytes = o.frames[:0], o.bytes[:0]
}
