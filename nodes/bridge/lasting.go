package bridge

import (
	"encoding/binary"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/record"
)

// lastingStations is for a takeover, after which all traffic would otherwise be flooded at once.
func lastingStations() control.Lasting {
	return control.Lasting{
		Name: "bridge stations", Version: 1, Fleeting: true,
		Table: func(w *dataplane.Worker) control.LastingTable {
			if l, ok := dataplane.Kept[*learner](w, learnerName); ok {
				return saved{l, sightingAt(w.Now())}
			}
			return nil
		},
		Import: func(r *control.Running, e *dataplane.Engine, _ [32]byte) (m control.Importer) {
			visit(e, func(l *learner, _ sighting) { m = &importer{l, r.Config, map[key]int{}} })
			return m
		},
	}
}

// saved implements [control.LastingTable].
type saved struct {
	*learner
	now sighting
}

func (s saved) Slots() (used, limit int) {
	return int(s.size.Load()) * ways, len(s.buckets.Items) * ways
}
func (s saved) Watches() *record.Watches { return &s.watches }

func (s saved) AppendRecord(b []byte, at uint32) []byte {
	e := s.get(slot(at))
	if e.key == 0 || e.static || !s.topology.current(e.key, e.sighting, s.now) {
		return b
	}
	mac := e.key.mac()
	b = binary.BigEndian.AppendUint32(append(b, mac[:]...), uint32(s.topology.ports.At(e.port()).bridge.id))
	return record.AppendName(binary.BigEndian.AppendUint32(b, e.idle(s.now)), (*s.topology.links.ByID.At(e.port())).Name)
}

// importer implements [control.Importer]. Its references are keys.
type importer struct {
	*learner
	config *control.Config
	// A station that has changed slots may be added under the new one before it is removed under the old.
	extra map[key]int
}

func (m *importer) Add(r *control.SavedRecord) (ref uint64, ok bool) {
	fields := record.NewReader(r.Data)
	mac, d, idle := fields.Bytes(len(vector.MAC{})), m.topology.domains[int(fields.Uint32())], fields.Uint32()
	port, err := iface.Find(m.config, string(fields.Name()))
	if err != nil || d == nil || !fields.Sound() || !isStation(vector.MAC(mac)) {
		return 0, false
	}
	k, seen := d.key(vector.MAC(mac)), sightingAt(r.Now-(int64(idle)+r.Age)*int64(time.Second)).on(port.ID)
	_, _, known := m.find(k)
	if ok = m.topology.current(k, seen, sightingAt(r.Now)) && m.learn(k, seen); ok && known {
		m.extra[k]++
	}
	return uint64(k), ok
}

func (m *importer) Remove(ref uint64) {
	if m.extra[key(ref)] > 0 {
		m.extra[key(ref)]--
	} else if at, _, found := m.find(key(ref)); found {
		m.remove(at)
	}
}
