package ipfix

import (
	"encoding/binary"
	"time"
)

const (
	version                            = 10
	headerLen, setHeaderLen            = 16, 4
	templateSetID, optionsSetID        = 2, 3
	variableLength              uint16 = 65535
)

// packer makes the messages of one transport session (RFC 7011 §3).
type packer struct {
	send     func(message []byte, records int) error
	room     int
	domain   uint32
	sequence uint32 // the data records in the messages sent so far
	now      int64

	message       []byte
	set           int // where the open set starts
	data, records int // in the message; the first counts those of options too
}

// add puts a record in a set. If that fails, neither it nor the rest of the message has been sent.
func (p *packer) add(setID uint16, record []byte) error {
	be := binary.BigEndian
	if len(p.message)+setHeaderLen+len(record) > p.room {
		if err := p.flush(); err != nil {
			return err
		}
	}
	if len(p.message) == 0 {
		p.message, p.set = append(p.message, make([]byte, headerLen)...), 0
	}
	if p.set == 0 || be.Uint16(p.message[p.set:]) != setID {
		p.set, p.message = len(p.message), append(be.AppendUint16(p.message, setID), 0, 0)
	}
	p.message = append(p.message, record...)
	be.PutUint16(p.message[p.set+2:], uint16(len(p.message)-p.set))
	if setID >= firstTemplateID {
		if p.data++; setID != namesTemplateID {
			p.records++
		}
	}
	return nil
}

func (p *packer) flush() error {
	if len(p.message) == 0 {
		return nil
	}
	be := binary.BigEndian
	header := be.AppendUint16(be.AppendUint16(p.message[:0], version), uint16(len(p.message)))
	be.AppendUint32(be.AppendUint32(be.AppendUint32(header, uint32(p.now/int64(time.Second))), p.sequence), p.domain)
	err := p.send(p.message, p.records)
	p.sequence += uint32(p.data)
	p.message, p.data, p.records = p.message[:0], 0, 0
	return err
}

// describe sends the templates of the wanted classes, and what each interface's index stands for.
func (p *packer) describe(templates *[layouts]template, wants [classes]bool, interfaces []namedInterface) (err error) {
	add := func(setID uint16, record []byte) {
		if err == nil {
			err = p.add(setID, record)
		}
	}
	for l, t := range templates {
		if b := words(uint16(firstTemplateID+l), uint16(len(t.elements))); wants[t.class] {
			for i, e := range t.elements {
				b = append(b, words(uint16(e), uint16(len(new(record).append(nil, t.elements[i:i+1]))))...)
			}
			add(templateSetID, b)
		}
	}
	if wants[flows] {
		const fields, scopes = 2, 1
		add(optionsSetID, words(namesTemplateID, fields, scopes, uint16(ingressInterface), 4, uint16(interfaceName), variableLength))
		for _, i := range interfaces {
			add(namesTemplateID, append(append(binary.BigEndian.AppendUint32(nil, i.index), uint8(len(i.name))), i.name...))
		}
	}
	if err != nil {
		return err
	}
	return p.flush()
}

type namedInterface struct {
	index uint32
	name  string
}

func words(values ...uint16) (b []byte) {
	for _, v := range values {
		b = binary.BigEndian.AppendUint16(b, v)
	}
	return b
}
