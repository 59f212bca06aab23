package journal

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"weft/vector"
)

// A block that outlasts a run keeps its line. In place of the end, which a stop has filled in, the
// next run writes null and "kept", its own start. By that a search knows which run's end is the block's.

// past is the latest line about each block, in as many files of earlier runs as have had to be read.
type past struct {
	unread []string // oldest first
	latest map[netip.AddrPort]pastLine
}

type pastLine struct {
	place
	start      int64 // in milliseconds
	subscriber netip.Addr
	table      vector.VRF
}

// restore takes over the line of a restored block, or writes one if a kill has left it none.
func (w *writer) restore(r Record, files map[string]*os.File) error {
	now := r.Restored
	r.Restored = 0
	line, err := w.past.find(netip.AddrPortFrom(vector.Addr4(r.Address), r.First))
	start := time.Unix(0, r.Start).UnixMilli()
	switch {
	case err != nil:
		return err
	case line.start == start && line.subscriber == vector.Addr4(r.Subscriber) && line.table == r.Table:
		w.open[r] = line.place
		return w.fillEnd(r, files, fmt.Sprint(`null,"kept":`, w.run.UnixMilli()))
	case line.start < start:
		return w.add(r, r.Start, files)
	}
	// Another had the block in the moment before the kill, and that stays true.
	return w.add(r, now, files)
}

// fillEnd overwrites the end in a block's line.
func (w *writer) fillEnd(r Record, files map[string]*os.File, text string) error {
	at := w.open[r]
	at.offset += int64(endAt)
	if err := writeAt(files, at, fmt.Appendf(nil, "%-*s", endWidth, text)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // old files may be taken away
}

func (p *past) list(dir string) error {
	files, err := os.ReadDir(dir)
	p.unread, p.latest = nil, map[netip.AddrPort]pastLine{}
	for _, file := range files {
		if filepath.Ext(file.Name()) == extension {
			p.unread = append(p.unread, filepath.Join(dir, file.Name()))
		}
	}
	return err
}

// find returns the zero line if there is none.
func (p *past) find(block netip.AddrPort) (pastLine, error) {
	for ; p.latest[block].path == "" && len(p.unread) > 0; p.unread = p.unread[:len(p.unread)-1] {
		if err := p.read(p.unread[len(p.unread)-1]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return pastLine{}, err
		}
	}
	return p.latest[block], nil
}

func (p *past) read(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for lines, at := bufio.NewReader(file), (place{path: path}); ; {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// The header has no address, and a damaged line is for a search to report.
		if e, ok := parse(text); ok && e.Address.IsValid() {
			block := netip.AddrPortFrom(e.Address, e.First)
			if known := p.latest[block].path; known == "" || known == path {
				p.latest[block] = pastLine{at, e.Start.UnixMilli(), e.Subscriber, e.Table}
			}
		}
		at.offset += int64(len(text))
	}
}
