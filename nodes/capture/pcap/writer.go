package pcap

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
)

// Writer writes Ethernet frames. Its first error sticks, and [Writer.Flush] returns it.
type Writer struct {
	write func(gopacket.CaptureInfo, []byte) error
	flush func() error
	err   error
}

// NewWriter starts a capture: pcapng if the name ends so, or else pcap, in microseconds unless
// nanoseconds are asked for.
func NewWriter(file io.Writer, name string, nanoseconds bool) *Writer {
	out := bufio.NewWriterSize(file, 256<<10)
	if strings.EqualFold(filepath.Ext(name), ".pcapng") {
		ng, err := pcapgo.NewNgWriterInterface(out, pcapgo.NgInterface{LinkType: layers.LinkTypeEthernet, SnapLength: MaxRecord},
			pcapgo.NgWriterOptions{SectionInfo: pcapgo.NgSectionInfo{Application: "weft"}})
		return &Writer{write: ng.WritePacket, flush: func() error { return errors.Join(ng.Flush(), out.Flush()) }, err: err}
	}
	classic := pcapgo.NewWriter(out)
	if nanoseconds {
		classic = pcapgo.NewWriterNanos(out)
	}
	return &Writer{write: classic.WritePacket, flush: out.Flush, err: classic.WriteFileHeader(MaxRecord, layers.LinkTypeEthernet)}
}

// Write adds a frame, of which some more bytes may have been on the wire.
func (w *Writer) Write(at int64, frame []byte, missing uint32) {
	if w.err == nil {
		kept := frame[:min(len(frame), MaxRecord)]
		w.err = w.write(gopacket.CaptureInfo{Timestamp: time.Unix(0, at), CaptureLength: len(kept), Length: len(frame) + int(missing)}, kept)
	}
}

// Flush writes what is buffered.
func (w *Writer) Flush() error {
	if w.err == nil {
		w.err = w.flush()
	}
	return w.err
}
