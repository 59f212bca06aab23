package pcap

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"
)

// Types of pcapng block.
const (
	blockInterface  = 1
	blockOldPacket  = 2
	blockSimple     = 3
	blockStatistics = 5
	blockEnhanced   = 6
	blockSection    = 0x0a0d0d0a

	byteOrderMagic = 0x1a2b3c4d
	maxSources     = 1 << 16
	// latest is a time in 2255, which leaves room to add to it.
	latest = 9_000_000_000 * int64(time.Second)
)

var errDamaged = errors.New("a pcapng block is damaged")

// source is an interface of a pcapng section.
type source struct {
	link      linkType
	snap      uint32
	perSecond uint64 // units of time
	offset    int64  // seconds
}

func (s *source) time(units uint64) int64 {
	high, low := bits.Mul64(units%s.perSecond, uint64(time.Second))
	fraction, _ := bits.Div64(high, low, s.perSecond)
	const last = latest / int64(time.Second)
	seconds := int64(min(units/s.perSecond, uint64(last))) + min(max(s.offset, -last), last)
	return min(max(seconds, 0), last)*int64(time.Second) + int64(fraction)
}

func (r *Reader) nextBlock(record *Record) error {
	for {
		kind, body, err := r.block()
		switch {
		case err != nil:
			return err
		case kind == blockSection:
			if len(body) < 16 || r.uint16(body[4:]) != 1 {
				return errors.New("it is not of pcapng version 1")
			}
			r.sources = r.sources[:0]
		case kind == blockInterface:
			if err := r.addSource(body); err != nil {
				return err
			}
		case kind == blockSimple:
			return r.simplePacket(record, body)
		case kind == blockEnhanced || kind == blockOldPacket:
			return r.packet(record, kind, body)
		}
	}
}

// block reads one block. It skips the body of one that says nothing about packets.
func (r *Reader) block() (kind uint32, body []byte, err error) {
	if err := r.more(); err != nil {
		return 0, nil, err
	}
	start, err := r.in.Peek(12)
	if err != nil {
		return 0, nil, cut(err)
	}
	if kind = r.uint32(start); kind == blockSection && r.uint32(start[8:]) != byteOrderMagic {
		if r.swapped = !r.swapped; r.uint32(start[8:]) != byteOrderMagic {
			return 0, nil, errDamaged
		}
	}
	length := int(r.uint32(start[4:]))
	wanted := kind == blockSection || kind == blockEnhanced || kind >= blockInterface && kind <= blockSimple
	if length < 12 || length%4 != 0 || wanted && length > bufferSize {
		return 0, nil, errDamaged
	}
	kept := length
	if !wanted {
		if _, err := r.in.Discard(length - 4); err != nil {
			return 0, nil, cut(err)
		}
		kept = 4
	}
	block, err := r.take(kept)
	if err != nil {
		return 0, nil, err
	}
	if int(r.uint32(block[kept-4:])) != length {
		return 0, nil, errDamaged
	}
	return kind, block[min(8, kept-4) : kept-4], nil
}

func (r *Reader) addSource(body []byte) error {
	const optionResolution, optionOffset = 9, 14
	if len(body) < 8 || len(r.sources) == maxSources {
		return errDamaged
	}
	s := source{link: linkType(r.uint16(body)), snap: r.uint32(body[4:]), perSecond: 1e6}
	for options := body[8:]; len(options) >= 4 && r.uint16(options) != 0; {
		code, length := r.uint16(options), int(r.uint16(options[2:]))
		if 4+length > len(options) {
			return errDamaged
		}
		switch value := options[4:]; {
		case code == optionResolution && length == 1:
			if s.perSecond = unitsPerSecond(value[0]); s.perSecond == 0 {
				return fmt.Errorf("time resolution %#x is too fine", value[0])
			}
		case code == optionOffset && length == 8:
			low, high := r.uint32(value), r.uint32(value[4:])
			if r.swapped {
				low, high = high, low
			}
			s.offset = int64(high)<<32 | int64(low)
		}
		options = options[4+(length+3)&^3:]
	}
	r.sources, r.Nanoseconds = append(r.sources, s), r.Nanoseconds || 1e6%s.perSecond != 0
	return nil
}

// unitsPerSecond decodes a resolution, a negative power of 10 or of 2. It returns 0 if that overflows.
func unitsPerSecond(resolution uint8) uint64 {
	if resolution&0x80 != 0 {
		return 1 << (resolution & 0x7f)
	} else if resolution > 19 {
		return 0
	}
	return uint64(math.Pow10(int(resolution)))
}

func (r *Reader) packet(record *Record, kind uint32, body []byte) error {
	if len(body) < 20 {
		return errDamaged
	}
	id, captured := r.uint32(body), r.uint32(body[12:])
	if kind == blockOldPacket {
		id = uint32(r.uint16(body))
	}
	if int(id) >= len(r.sources) || int(captured) > len(body)-20 {
		return errDamaged
	}
	s := &r.sources[id]
	r.last = s.time(uint64(r.uint32(body[4:]))<<32 | uint64(r.uint32(body[8:])))
	record.Time, record.link, record.Data = r.last, s.link, body[20:20+captured]
	return record.setLengths(captured, r.uint32(body[16:]))
}

// simplePacket reads a block that has no time of its own, and so takes that of the packet before.
func (r *Reader) simplePacket(record *Record, body []byte) error {
	if len(body) < 4 || len(r.sources) == 0 {
		return errDamaged
	}
	s, wire := &r.sources[0], r.uint32(body)
	captured := min(wire, uint32(len(body)-4))
	if s.snap != 0 {
		captured = min(captured, s.snap)
	}
	record.Time, record.link, record.Data = r.last, s.link, body[4:4+captured]
	return record.setLengths(captured, wire)
}
