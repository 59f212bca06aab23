// Package state takes what features declare as [control.Lasting] out of a running system, and puts
// it into another, by way of a file or a socket. The stream is in rounds: the first has every
// record, and each later one those that have changed. docs/restart.md gives the format.
package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"weft/dataplane/control"
	"weft/vector/record"
)

const (
	magic   = "weftstat"
	version = 1

	// Both the stream's header and a frame's end in a checksum of themselves.
	streamHeaderLen = len(magic) + 4 + 4
	frameHeaderLen  = 4 + 4 + 4

	// A batch is closed once it has so many bytes.
	batchBytes = 48 << 10
	maxFrame   = 1<<10 + batchBytes + control.MaxRecord
)

type frameType uint8

const (
	batchFrame frameType = 1 + iota
	roundFrame           // it ends a round
	stopFrame            // no packet passed after the round before it began
)

// stopFrameLen is what must be cut off a file to take that promise back.
const stopFrameLen = frameHeaderLen + 1 + 8

var (
	// ErrNewer means that the state is sound, but that only a later weft can read it.
	ErrNewer   = errors.New("a newer weft wrote it")
	errDamaged = errors.New("it is damaged")
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

func seal(header []byte) {
	binary.BigEndian.PutUint32(header[len(header)-4:], checksum(header[:len(header)-4]))
}

func sealed(header []byte) bool {
	return binary.BigEndian.Uint32(header[len(header)-4:]) == checksum(header[:len(header)-4])
}

func writeHeader(w io.Writer) error {
	header := append(binary.BigEndian.AppendUint32([]byte(magic), version), 0, 0, 0, 0)
	seal(header)
	_, err := w.Write(header)
	return err
}

// beginFrame starts a frame at the start of a buffer.
func beginFrame(b []byte, kind frameType, time int64) []byte {
	return binary.BigEndian.AppendUint64(append(append(b[:0], make([]byte, frameHeaderLen)...), byte(kind)), uint64(time))
}

func writeFrame(w io.Writer, frame []byte) error {
	body := frame[frameHeaderLen:]
	binary.BigEndian.PutUint32(frame, uint32(len(body)))
	binary.BigEndian.PutUint32(frame[4:], checksum(body))
	seal(frame[:frameHeaderLen])
	_, err := w.Write(frame)
	return err
}

// Round is records that are applied together. It names no slot twice.
type Round struct {
	batches []batch
	time    int64 // at which it ended
}

func (r *Round) checkVersions(features []control.Feature) error {
	for _, kind := range kinds(features) {
		for i := range r.batches {
			if b := &r.batches[i]; b.kind == kind.Name && b.version > kind.Version {
				return fmt.Errorf("%w: its %s are of version %d, and this one reads up to %d", ErrNewer, b.kind, b.version, kind.Version)
			}
		}
	}
	return nil
}

// batch is records of one kind, from one worker.
type batch struct {
	kind    string
	version uint16
	worker  uint8
	time    int64
	records []byte
}

// all yields each slot and its record, which is empty if the slot is.
func (b *batch) all(yield func(slot uint32, data []byte) bool) {
	for r := record.NewReader(b.records); r.More(); {
		if slot, data := r.Uint32(), r.Bytes(int(r.Uint32())); !r.Sound() || !yield(slot, data) {
			return
		}
	}
}

// Reader reads a stream, and not a byte more than it is asked for.
type Reader struct {
	from     io.Reader
	features []control.Feature
	begun    bool
	stopped  bool // the last frame was a stopFrame
}

// NewReader returns a reader for a system with these features.
func NewReader(from io.Reader, features []control.Feature) *Reader {
	return &Reader{from: from, features: features}
}

func kinds(features []control.Feature) (all []control.Lasting) {
	for _, f := range features {
		all = append(all, f.Lasting...)
	}
	return all
}

func (r *Reader) header() error {
	var header [streamHeaderLen]byte
	if _, err := io.ReadFull(r.from, header[:]); err != nil {
		return err
	}
	if string(header[:len(magic)]) != magic || !sealed(header[:]) {
		return fmt.Errorf("%w: it lacks the header of a state file", errDamaged)
	}
	if found := binary.BigEndian.Uint32(header[len(magic):]); found > version {
		return fmt.Errorf("%w: it is of version %d, and this one reads up to %d", ErrNewer, found, version)
	}
	r.begun = true
	return nil
}

func (r *Reader) frame() ([]byte, error) {
	var header [frameHeaderLen]byte
	if _, err := io.ReadFull(r.from, header[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(header[:])
	if !sealed(header[:]) || length > maxFrame {
		return nil, fmt.Errorf("%w: the checksum of a frame's header is wrong", errDamaged)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r.from, body); err != nil {
		return nil, err
	}
	if checksum(body) != binary.BigEndian.Uint32(header[4:]) {
		return nil, fmt.Errorf("%w: the checksum of a frame is wrong", errDamaged)
	}
	return body, nil
}

// Next returns the next round, once all of it has come.
func (r *Reader) Next() (*Round, error) {
	if !r.begun {
		if err := r.header(); err != nil {
			return nil, err
		}
	}
	for round := new(Round); ; {
		body, err := r.frame()
		if err != nil {
			return nil, err
		}
		fields := record.NewReader(body)
		kind, time := frameType(fields.Uint8()), int64(fields.Uint64())
		switch r.stopped = kind == stopFrame; kind {
		case batchFrame:
			b := batch{kind: string(fields.Name()), version: fields.Uint16(), worker: fields.Uint8(), time: time, records: fields.Rest()}
			round.batches = append(round.batches, b)
		case roundFrame:
			round.time = time
			return round, round.checkVersions(r.features)
		case stopFrame:
		default:
			return nil, fmt.Errorf("%w: it has a frame of type %d", errDamaged, kind)
		}
	}
}
