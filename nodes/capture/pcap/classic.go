package pcap

import "time"

func (r *Reader) startClassic(magic uint32) error {
	header, err := r.take(24)
	if err != nil {
		return err
	}
	// The snap length is not trusted, and the top of the link type says only whether frames end in an FCS.
	r.link, r.Nanoseconds = linkType(r.uint32(header[20:])), magic == magicNano
	if r.headerLen = 16; magic == magicModified {
		r.headerLen = 24
	}
	return nil
}

func (r *Reader) nextClassic(record *Record) error {
	if err := r.more(); err != nil {
		return err
	}
	header, err := r.take(r.headerLen)
	if err != nil {
		return err
	}
	fraction, captured := int64(r.uint32(header[4:])), r.uint32(header[8:])
	if !r.Nanoseconds {
		fraction *= int64(time.Microsecond)
	}
	record.Time, record.link = int64(r.uint32(header))*int64(time.Second)+fraction, r.link
	if err := record.setLengths(captured, r.uint32(header[12:])); err != nil {
		return err
	}
	record.Data, err = r.take(int(captured))
	return err
}
