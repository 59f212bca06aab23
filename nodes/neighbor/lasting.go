package neighbor

import (
	"net/netip"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
	"weft/vector/record"
)

const savedName = "learned neighbors"

// lastingNeighbors is for a takeover, in which a busy link would overrun the room for held packets.
func lastingNeighbors() control.Lasting {
	return control.Lasting{
		Name: "neighbors", Version: 1, Fleeting: true,
		Table: func(w *dataplane.Worker) control.LastingTable {
			if saved, ok := dataplane.Kept[*savedNeighbors](w, savedName); ok {
				return saved
			}
			return nil
		},
		Import: func(r *control.Running, _ *dataplane.Engine, _ [32]byte) control.Importer {
			m := importer{learned: Running(r).learned, links: map[string]*iface.Link{}}
			for _, link := range iface.Running(r).All {
				m.links[link.Name] = link
			}
			return m
		},
	}
}

// savedNeighbors implements [control.LastingTable], on the worker that owns the cache.
type savedNeighbors struct {
	dataplane.Collected
	*Directory
}

func (s *savedNeighbors) Slots() (used, limit int) { return capacity, capacity }
func (s *savedNeighbors) Watches() *record.Watches { return &s.learned.watches }

func (s *savedNeighbors) AppendRecord(b []byte, slot uint32) []byte {
	e := &s.learned.entries[slot]
	if e.state == free || e.state == failed || !station(e.mac) || !s.current(int(slot)) {
		return b
	}
	addr := e.addr.As16()
	return record.AppendName(append(append(b, addr[:]...), e.mac[:]...), s.link(e.id).Name)
}

// importer implements [control.Importer]. Its references are numbers of entries.
type importer struct {
	learned *cache
	links   map[string]*iface.Link
}

// Add makes the neighbour stale: it is used at once, and asked whether it is still there.
func (m importer) Add(r *control.SavedRecord) (ref uint64, ok bool) {
	fields := record.NewReader(r.Data)
	bytes, mac, link := fields.Bytes(16), fields.Bytes(len(vector.MAC{})), m.links[string(fields.Name())]
	if link == nil || !fields.Sound() || !station(vector.MAC(mac)) {
		return 0, false
	}
	addr := netip.AddrFrom16([16]byte(bytes)).Unmap()
	if index, _ := m.learned.find(keyOf(link.Epoch, addr)); index >= 0 {
		return 0, false
	}
	m.learned.learn(link, addr, vector.MAC(mac), question, r.Now)
	index, _ := m.learned.find(keyOf(link.Epoch, addr))
	return uint64(index), index >= 0
}

func (m importer) Remove(ref uint64) { m.learned.remove(int(ref)) }
