package pcap

import (
	"encoding/binary"
	"io"
	"time"

	"github.com/google/gopacket/layers"
)

// Annotator writes pcapng with a comment on each packet, which pcapgo cannot.
type Annotator struct {
	out        io.Writer
	blocks     []byte
	interfaces map[string]uint32
	lost       uint64
}

// Annotated is a packet and what is said of it.
type Annotated struct {
	Interface, Comment string
	Time               int64
	Frame              []byte
	Length             uint32 // on the wire
	Flags              uint32 // 1 if it was received, 2 if it was sent
}

// Options of pcapng's blocks.
const (
	optionComment     = 1
	optionName        = 2 // of an interface
	optionFlags       = 2 // of a packet
	optionApplication = 4
	optionLost        = 7 // of statistics
	optionResolution  = 9
)

var le = binary.LittleEndian

// NewAnnotator starts a capture. Its first interface has no packets, and carries the count of lost ones.
func NewAnnotator(out io.Writer) *Annotator {
	a := &Annotator{out: out, interfaces: map[string]uint32{}}
	a.block(blockSection, func(b []byte) []byte {
		const version, unknownLength = 1, ^uint64(0)
		return option(le.AppendUint64(le.AppendUint32(le.AppendUint32(b, byteOrderMagic), version), unknownLength), optionApplication, "weft")
	})
	a.number("weft")
	return a
}

func aligned(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }

func option(b []byte, code uint16, value string) []byte {
	return aligned(append(le.AppendUint16(le.AppendUint16(b, code), uint16(len(value))), value...))
}

func stamped(b []byte, number uint32, at int64) []byte {
	return le.AppendUint32(le.AppendUint32(le.AppendUint32(b, number), uint32(at>>32)), uint32(at))
}

// block adds one, whose body ends in options.
func (a *Annotator) block(kind uint32, body func([]byte) []byte) {
	start := len(a.blocks)
	a.blocks = option(body(le.AppendUint64(a.blocks, uint64(kind))), 0, "")
	length := uint32(len(a.blocks) - start + 4)
	a.blocks = le.AppendUint32(a.blocks, length)
	le.PutUint32(a.blocks[start+4:], length)
}

// number returns that of an interface, which is described when it is first met.
func (a *Annotator) number(name string) uint32 {
	n, known := a.interfaces[name]
	if !known {
		n = uint32(len(a.interfaces))
		a.interfaces[name] = n
		a.block(blockInterface, func(b []byte) []byte {
			const nanoseconds = "\x09"
			b = le.AppendUint32(le.AppendUint32(b, uint32(layers.LinkTypeEthernet)), MaxRecord)
			return option(option(b, optionName, name), optionResolution, nanoseconds)
		})
	}
	return n
}

// Write adds a packet to what the next Flush writes.
func (a *Annotator) Write(p Annotated) {
	number := a.number(p.Interface)
	a.block(blockEnhanced, func(b []byte) []byte {
		b = le.AppendUint32(le.AppendUint32(stamped(b, number, p.Time), uint32(len(p.Frame))), p.Length)
		return option(option(aligned(append(b, p.Frame...)), optionComment, p.Comment), optionFlags, string(le.AppendUint32(nil, p.Flags)))
	})
}

// Flush writes what has been added, and notes that some more packets have been lost.
func (a *Annotator) Flush(lost uint64) (err error) {
	if a.lost += lost; lost > 0 {
		a.block(blockStatistics, func(b []byte) []byte {
			return option(stamped(b, 0, time.Now().UnixNano()), optionLost, string(le.AppendUint64(nil, a.lost)))
		})
	}
	if len(a.blocks) > 0 {
		_, err = a.out.Write(a.blocks)
	}
	a.blocks = a.blocks[:0]
	return err
}
