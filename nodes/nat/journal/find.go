package journal

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"weft/vector"
)

// Entry is a line of the log.
type Entry struct {
	Start      time.Time  `json:"start"`
	End        *time.Time `json:"end"`
	Subscriber netip.Addr `json:"subscriber"`
	Table      vector.VRF `json:"table"`
	Address    netip.Addr `json:"address"`
	First      uint16     `json:"first_port"`
	Last       uint16     `json:"last_port"`
	// Kept is when the latest run that took the block over began, in Unix milliseconds, until it has an end.
	Kept int64 `json:"kept"`
	// Interrupted is set if its end was never written, or is torn. End is then when the next run began, if one has.
	Interrupted bool `json:"-"`
}

type header struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	Run     time.Time `json:"run"`
}

// disorder bounds how far a file's records can be out of order, as workers' batches interleave.
const disorder = time.Hour

// Find returns the block that held an endpoint at a time, or nil. It reads past damage, and reports
// that only if it finds no block, since the answer may then have been lost.
func Find(ctx context.Context, stateDir string, outside netip.AddrPort, at time.Time) (*Entry, error) {
	dir := filepath.Join(stateDir, folder)
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the past is known only from the log of port blocks, and %s is missing", dir)
	} else if err != nil {
		return nil, err
	}
	s := search{outside: outside, at: at, needle: []byte(`"address":"` + outside.Addr().String() + `"`)}
	var runs []time.Time // the latest first
	for _, file := range slices.Backward(files) {
		if filepath.Ext(file.Name()) != extension {
			continue
		}
		path := filepath.Join(dir, file.Name())
		h, err := s.file(ctx, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if !h.Run.IsZero() && !slices.ContainsFunc(runs, h.Run.Equal) {
			runs = append(runs, h.Run)
		}
		if e := s.latest; e != nil {
			if nextRun := e.runAfter(runs); e.End == nil && !nextRun.IsZero() {
				if e.Interrupted = true; nextRun.After(e.Start) { // the clock may have gone back
					e.End = &nextRun
				}
			}
			if e.End != nil && !at.Before(*e.End) {
				break
			}
			return e, nil
		}
	}
	return nil, s.damage
}

// runAfter returns the start of the first run that did not have the block, if there is one. The runs
// go back to the one that wrote its line.
func (e *Entry) runAfter(runs []time.Time) time.Time {
	last := slices.IndexFunc(runs, func(run time.Time) bool { return run.UnixMilli() == e.Kept })
	if last < 0 {
		last = len(runs) - 1
	}
	if last <= 0 {
		return time.Time{}
	}
	return runs[last-1]
}

type search struct {
	outside netip.AddrPort
	at      time.Time
	needle  []byte
	latest  *Entry // of the blocks that hold the port and began in time
	damage  error  // the first that was met
}

func (s *search) file(ctx context.Context, path string) (h header, err error) {
	file, err := os.Open(path)
	if err != nil {
		return h, err
	}
	defer file.Close()
	lines := bufio.NewReaderSize(file, 256<<10)
	for number := 1; ctx.Err() == nil; number++ {
		line, err := readLine(lines)
		// What had not reached the disk at a power cut reads as zeros, and a whole line may follow them.
		holed := bytes.IndexByte(line, 0) >= 0
		if holed {
			s.damaged(path, number)
			line = line[bytes.LastIndexByte(line, 0)+1:]
		}
		switch {
		case errors.Is(err, io.EOF): // a last line without its end was being written
			return h, nil
		case err != nil:
			return h, err
		case number == 1 && !holed:
			if json.Unmarshal(line, &h) != nil || h.Format != format || h.Version < 1 || h.Version > version {
				return h, fmt.Errorf("it is not a log of port blocks of a version up to %d", version)
			}
		case number > 2 && !bytes.Contains(line, s.needle):
		default:
			if e, ok := parse(line); !ok {
				s.damaged(path, number)
			} else if e.Start.After(s.at.Add(disorder)) {
				return h, nil
			} else {
				s.consider(e)
			}
		}
	}
	return h, ctx.Err()
}

func (s *search) damaged(path string, line int) {
	if s.damage == nil {
		s.damage = fmt.Errorf("no block is found, but line %d of %s is damaged", line, path)
	}
}

func (s *search) consider(e *Entry) {
	if e.Address == s.outside.Addr() && e.First <= s.outside.Port() && s.outside.Port() <= e.Last &&
		!e.Start.After(s.at) && (s.latest == nil || !e.Start.Before(s.latest.Start)) {
		s.latest = e
	}
}

// parse reads a line. Its end is written in place, and so may be torn in a line that is otherwise whole.
func parse(line []byte) (e *Entry, ok bool) {
	if e = new(Entry); json.Unmarshal(line, e) == nil {
		return e, true
	} else if len(line) < endAt+endWidth {
		return nil, false
	}
	e = &Entry{Interrupted: true}
	return e, json.Unmarshal(slices.Concat(line[:endAt], []byte("null"), line[endAt+endWidth:]), e) == nil
}

// readLine gives a line that is too long to be one, such as a large hole, as a zero and its last bytes.
func readLine(lines *bufio.Reader) ([]byte, error) {
	const kept = 256 // more than any record
	line, err := lines.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		tail := append([]byte{0}, line[len(line)-kept:]...)
		line, err = lines.ReadSlice('\n')
		line = slices.Concat(tail, line)
	}
	return line, err
}
