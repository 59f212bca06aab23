package pcap

import "io"

// Relay passes on what an [Annotator] writes, in whole blocks, and can part it into several files.
type Relay struct {
	// Next is asked before each packet, and before the first block. It returns a new file, or nil
	// to go on with the one that has so many bytes.
	Next func(written int64) (io.Writer, error)
	// Packets have been passed on, and Lost never reached the annotator.
	Packets, Lost uint64

	out             io.Writer
	written         int64
	pending, header []byte // header is what each file must start with
}

// Write implements [io.Writer].
func (r *Relay) Write(p []byte) (_ int, err error) {
	r.pending = append(r.pending, p...)
	from, to := 0, 0
	for rest := r.pending; len(rest) >= 8 && len(rest) >= int(le.Uint32(rest[4:])); rest = r.pending[to:] {
		kind, block := le.Uint32(rest), rest[:max(le.Uint32(rest[4:]), 8)]
		if kind == blockEnhanced || r.out == nil {
			if from, err = r.rotate(from, to); err != nil {
				return 0, err
			}
		}
		switch kind {
		case blockEnhanced:
			r.Packets++
		case blockStatistics:
			r.Lost = le.Uint64(block[len(block)-16:])
		default:
			r.header = append(r.header, block...)
		}
		to, r.written = to+len(block), r.written+int64(len(block))
	}
	if to > from {
		_, err = r.out.Write(r.pending[from:to])
	}
	r.pending = append(r.pending[:0], r.pending[to:]...)
	return len(p), err
}

// rotate goes on to another file, if there is to be one, and returns where the unwritten bytes then start.
func (r *Relay) rotate(from, to int) (int, error) {
	if r.out != nil && r.Packets == 0 {
		return from, nil
	}
	next, err := r.Next(r.written)
	if next == nil || err != nil {
		return from, err
	}
	if to > from {
		if _, err := r.out.Write(r.pending[from:to]); err != nil {
			return to, err
		}
	}
	r.out, r.written = next, int64(len(r.header))
	_, err = next.Write(r.header)
	return to, err
}
