package sets

import (
	"encoding/binary"
	"net/netip"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector/record"
)

func lastingMembers() control.Lasting {
	return control.Lasting{Name: "timed members", Version: 1, Import: importMembers, Table: func(w *dataplane.Worker) control.LastingTable {
		m, ok := dataplane.Kept[*Members](w, membersName)
		if !ok || !m.counts { // the others have the same
			return nil
		}
		m.Advance(w.Now())
		return (*savedMembers)(m)
	}}
}

// savedMembers implements [control.LastingTable]. A record is a set's name, an address, a length and a lifetime.
type savedMembers Members

func (m *savedMembers) Slots() (used, limit int) { return m.highest + 1, len(m.entries.Items) }
func (m *savedMembers) Watches() *record.Watches { return &m.watches }

func (m *savedMembers) AppendRecord(b []byte, slot uint32) []byte {
	e := &m.entries.Items[slot]
	set := m.timing.numbered(e.set)
	if set == nil || e.until <= m.now {
		return b
	}
	addr := e.prefix().Addr()
	b, _ = addr.AppendBinary(append(record.AppendName(b, set.name), byte(addr.BitLen()/8))) // it cannot fail
	return binary.BigEndian.AppendUint64(append(b, e.bits), uint64(e.until-m.now))
}

// memberImporter implements [control.Importer]. Its references are the slots of worker 0.
type memberImporter struct {
	timing  *timing
	workers []*Members
}

func importMembers(r *control.Running, e *dataplane.Engine, _ [32]byte) control.Importer {
	m := &memberImporter{timing: control.Shared[timing](r)}
	if m.timing == nil {
		return nil
	}
	e.VisitAll(func(w *dataplane.Worker) {
		members, _ := dataplane.Kept[*Members](w, membersName)
		m.workers = append(m.workers, members)
	})
	return m
}

func (m *memberImporter) Add(r *control.SavedRecord) (ref uint64, ok bool) {
	fields := record.NewReader(r.Data)
	set := m.timing.named(string(fields.Name()))
	addr, _ := netip.AddrFromSlice(fields.Name())
	p := netip.PrefixFrom(addr, int(fields.Uint8()))
	left := int64(fields.Uint64()) - r.Age*int64(time.Second)
	if set == nil || !fields.Sound() || !p.IsValid() || left <= 0 {
		return 0, false
	}
	k := keyOf(set.id, p)
	for _, members := range m.workers {
		members.put(k, r.Now+left)
	}
	slot := m.workers[0].find(k)
	return uint64(slot), slot != 0
}

func (m *memberImporter) Remove(ref uint64) {
	k := m.workers[0].entries.Items[ref].key
	for _, members := range m.workers {
		if slot := members.find(k); slot != 0 {
			members.drop(slot)
		}
	}
}
