package nat

import (
	"weft/nodes/ip"
	"weft/vector"
	"weft/vector/index"
)

// mappingID says where a mapping is: its slot, its space and its port. That of a dynamic port is never 0.
type mappingID uint32

func newMappingID(slot uint16, s space, port uint16) mappingID {
	return mappingID(slot)<<18 | mappingID(s)<<16 | mappingID(port)
}

func (id mappingID) slot() uint16 { return uint16(id >> 18) }
func (id mappingID) space() space { return space(id >> 16 & 3) }
func (id mappingID) port() uint16 { return uint16(id) }

// mappings finds a worker's mappings by their inside endpoint.
type mappings struct {
	hasher vector.Hasher
	byEnd  *mappingIndex
}

// mappingIndex is as large as the flow table, since every mapping has a flow.
type mappingIndex struct{ index.Index }

// Release implements [dataplane.State].
func (x *mappingIndex) Release() { x.Free() }

func (m *mappings) hash(inside vector.Endpoint, s space) uint64 {
	return m.hasher.Pair(uint64(inside), uint64(s))
}

func (p *pool) insideOf(id mappingID) vector.Endpoint {
	return p.slots[id.slot()].mapping(id.space(), id.port()).inside()
}

// moveMappings switches to an index of another size.
func (t *translator) moveMappings(to *mappingIndex) {
	if t.byEnd != nil && t.byEnd != to {
		for id := range t.byEnd.All {
			to.Add(to.Home(t.hash(t.insideOf(mappingID(id)), mappingID(id).space())), id)
		}
	}
	t.byEnd = to
}

// findMapping passes over one whose port a static mapping or the host has since taken.
func (t *translator) findMapping(inside vector.Endpoint, s space, slot uint16) mappingID {
	for candidate := range t.byEnd.Candidates(t.byEnd.Home(t.hash(inside, s))) {
		id := mappingID(candidate)
		if id == newMappingID(slot, s, id.port()) && t.insideOf(id) == inside && !t.slots[slot].external.spokenFor(id.port(), s) {
			return id
		}
	}
	return 0
}

// newMapping takes a port for a subscriber. The caller must give it a flow.
func (t *translator) newMapping(inside vector.Endpoint, s space, owner uint32, now int64) (id mappingID, why ip.Refusal) {
	sub := t.subscriber(owner)
	if int(sub.ports[s]) >= t.portQuota {
		return 0, ip.OverQuota
	}
	var port int
	from, hash := &t.slots[sub.slot], t.hash(inside, s)
	// The index has used the top of the hash, and the ports of one bucket should not be neighbours.
	if why = ip.NoTranslation; from.blockSize == 0 {
		port = from.claimPort(s, from.external.bars(s), firstPort, ports, hash<<24, inside.Port())
	} else {
		port, why = t.portInBlock(owner, s, hash<<24, inside.Port(), now)
	}
	if port < 0 {
		return 0, why
	}
	sub.ports[s]++
	id = newMappingID(sub.slot, s, uint16(port))
	t.byEnd.Add(t.byEnd.Home(hash), uint32(id))
	return id, 0
}

func (t *translator) deleteMapping(inside vector.Endpoint, id mappingID, sub *subscriber, second int64) {
	a := t.slots[id.slot()].address
	t.byEnd.Delete(t.byEnd.Home(t.hash(inside, id.space())), uint32(id))
	a.release(id.space(), id.port())
	if sub.ports[id.space()]--; a.blockSize > 0 {
		t.leaveBlock(id, second)
	}
}
