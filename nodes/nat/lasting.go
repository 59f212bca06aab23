package nat

import (
	"encoding/binary"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/track"
	"weft/vector"
	"weft/vector/record"
)

// Mappings need no records, since their flows make them again. Blocks do: a record is one
// subscriber with all of them.

func lastingBlocks() control.Lasting {
	return control.Lasting{Name: "port blocks", Version: 2, Import: importBlocks, Table: func(w *dataplane.Worker) control.LastingTable {
		t, ok := dataplane.Kept[*translator](w, translatorName)
		if !ok {
			return nil
		}
		t.saved.translator, t.saved.second = t, w.Now()/int64(time.Second)
		return &t.saved
	}}
}

// savedBlocks implements [control.LastingTable].
type savedBlocks struct {
	*translator
	second  int64
	watches record.Watches
}

func (t *savedBlocks) Slots() (used, limit int) { return int(t.all.Highest()) + 1, maxSubscribers + 1 }
func (t *savedBlocks) Watches() *record.Watches { return &t.watches }

func (t *savedBlocks) AppendRecord(b []byte, id uint32) []byte {
	sub, be := t.subscriber(id), binary.BigEndian
	if sub.inside == 0 || sub.blocks == 0 || t.slots[sub.slot].external == nil {
		return b
	}
	a := t.slots[sub.slot].address
	b = be.AppendUint32(be.AppendUint16(b, uint16(sub.inside.VRF())), sub.inside.Address())
	b = be.AppendUint16(be.AppendUint32(b, a.number), uint16(a.blockSize))
	for n := sub.newest; n != 0; n = a.blocks[n-1].next {
		k, rested := &a.blocks[n-1], int64(0)
		if k.used == [spaces]uint16{} {
			rested = min(max(t.second-k.lastUsed, 0), restSeconds+1)
		}
		first, _ := a.portsOf(n)
		b = be.AppendUint16(be.AppendUint64(be.AppendUint16(b, uint16(first)), uint64(k.since)), uint16(rested))
	}
	return b
}

// blockImporter implements [control.Importer]. Its references are a worker above a subscriber's number.
type blockImporter struct {
	translators []*translator
	steering    *track.Steering
	imported    map[uint64]bool
	blocks      []savedBlock
}

type savedBlock struct {
	n               uint16
	since, lastUsed int64
}

func importBlocks(running *control.Running, e *dataplane.Engine, seed [32]byte) control.Importer {
	if p := control.Shared[pool](running); p == nil || p.settings.blockSize == 0 {
		return nil
	}
	m := &blockImporter{steering: track.NewSteering(&dataplane.Setup{Seed: seed, Workers: e.Workers()}, running), imported: map[uint64]bool{}}
	e.VisitAll(func(w *dataplane.Worker) {
		t, _ := dataplane.Kept[*translator](w, translatorName)
		m.translators = append(m.translators, t)
	})
	return m
}

func (m *blockImporter) Add(r *control.SavedRecord) (ref uint64, ok bool) {
	fields := record.NewReader(r.Data)
	var vrf vector.VRF
	if r.Version > 1 {
		vrf = vector.VRF(fields.Uint16())
	}
	inside, outside, size := vector.NewEndpoint(fields.Uint32(), 0).In(vrf), fields.Uint32(), int(fields.Uint16())
	t := m.translators[m.steering.Subscriber(inside)]
	e := t.find(outside)
	if inside == 0 || !t.hasVRF(vrf) || e == nil || !e.dynamic || e.ports.blockSize != size || !m.readBlocks(&fields, r, size) {
		return 0, false
	}
	owner := t.findSubscriber(inside, func(slot uint16) bool { return slot == e.slot })
	if m.imported[t.ref(owner)] {
		return 0, false
	}
	for _, k := range m.blocks {
		if e.ports.hasBlock(k.n) && (owner == 0 || !t.owns(owner, k.n)) {
			return 0, false
		}
	}
	if owner == 0 {
		if owner = t.readmit(inside, e.slot); owner == 0 {
			return 0, false
		}
	}
	for _, k := range m.blocks {
		t.restoreBlock(owner, k)
	}
	m.imported[t.ref(owner)] = true
	return t.ref(owner), true
}

func (m *blockImporter) readBlocks(fields *record.Reader, r *control.SavedRecord, size int) bool {
	second := r.Now / int64(time.Second)
	for m.blocks = m.blocks[:0]; fields.More(); {
		first, since, rested := int(fields.Uint16())-firstPort, int64(fields.Uint64()), int64(fields.Uint16())+r.Age
		if first < 0 || first%size != 0 || first+size > dynamicPorts {
			return false
		} else if r.Stale { // it may have been used again since
			rested = r.Silence
		}
		m.blocks = append(m.blocks, savedBlock{uint16(first/size + 1), since, second - rested})
	}
	return fields.Sound() && len(m.blocks) > 0
}

func (m *blockImporter) Remove(ref uint64) {
	delete(m.imported, ref)
	m.translators[ref>>32].dropIdleBlocks(uint32(ref))
}

func (t *translator) ref(owner uint32) uint64 { return uint64(t.worker)<<32 | uint64(owner) }
