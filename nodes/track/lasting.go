package track

import (
	"slices"

	"weft/conntrack"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
	"weft/vector/record"
)

// Rebinder is implemented by a [Translator] whose flows can outlast the process.
type Rebinder interface {
	// Rebind takes the outside endpoint that a saved flow had, if that is still its to have.
	Rebind(*conntrack.Binding) bool
}

// SavedFlows names the kind of state whose records start with a [conntrack.Saved].
const SavedFlows = "flows"

func lastingFlows() control.Lasting {
	return control.Lasting{Name: SavedFlows, Version: 2, Import: importFlows, Table: func(w *dataplane.Worker) control.LastingTable {
		t, ok := dataplane.Kept[*Tracker](w, trackerName)
		if !ok {
			return nil
		}
		t.Table.Advance(w.Now())
		return (*savedFlows)(t)
	}}
}

// savedFlows implements [control.LastingTable].
type savedFlows Tracker

func (t *savedFlows) Slots() (used, limit int) { return t.Table.Highest() + 1, t.Table.Limit() + 1 }
func (t *savedFlows) Watches() *record.Watches { return t.Table.Watches() }

// nowhere stands for [iface.Nowhere]. No interface can have that name, nor the empty one of the router.
const nowhere = "-"

func (t *savedFlows) AppendRecord(b []byte, slot uint32) []byte {
	saved, ok := t.Table.AppendSaved(b, conntrack.ID(slot))
	if !ok {
		return b
	}
	path := t.Table.Flow(conntrack.ID(slot)).Paths[conntrack.Original]
	for _, id := range [...]vector.Interface{path.In, path.Out} {
		switch link := *t.links.ByID.At(id); {
		case id == vector.Local:
			saved = record.AppendName(saved, "")
		case id == iface.Nowhere:
			saved = record.AppendName(saved, nowhere)
		case link == nil: // it has been deleted
			return b
		default:
			saved = record.AppendName(saved, link.Name)
		}
	}
	return saved
}

// flowImporter implements [control.Importer]. Its references are a worker above the number of a flow.
type flowImporter struct {
	trackers   []*Tracker
	rebind     []func(*conntrack.Binding) bool
	steering   *Steering
	interfaces map[string]vector.Interface
	router     *ip.Router
	vrfs       []vector.VRF
	saved      conntrack.Saved
}

func importFlows(running *control.Running, e *dataplane.Engine, seed [32]byte) control.Importer {
	m := &flowImporter{
		steering:   NewSteering(&dataplane.Setup{Seed: seed, Workers: e.Workers()}, running),
		interfaces: map[string]vector.Interface{"": vector.Local, nowhere: iface.Nowhere},
		router:     ip.Running(running), vrfs: ip.VRFs(running.Config),
	}
	e.VisitAll(func(w *dataplane.Worker) {
		if t, ok := dataplane.Kept[*Tracker](w, trackerName); ok {
			rebind := func(*conntrack.Binding) bool { return false }
			if nat, ok := t.Translator.(Rebinder); ok {
				rebind = nat.Rebind
			}
			m.trackers, m.rebind = append(m.trackers, t), append(m.rebind, rebind)
		}
	})
	if len(m.trackers) == 0 {
		return nil
	}
	for _, i := range iface.All(running.Config) {
		m.interfaces[i.Name] = i.ID
	}
	return m
}

func (m *flowImporter) Add(r *control.SavedRecord) (ref uint64, ok bool) {
	fields, s := record.NewReader(r.Data), &m.saved
	sound := s.Read(&fields)
	in, haveIn := m.interfaces[string(fields.Name())]
	out, haveOut := m.interfaces[string(fields.Name())]
	if !sound || !haveIn || !haveOut || !fields.Sound() || !m.inPlace(in, s.VRFs[0]) || !m.inPlace(out, s.VRFs[1]) {
		return 0, false
	}
	s.Path = conntrack.Path{In: in, Out: out}
	worker := m.owner(s)
	table := m.trackers[worker].Table
	table.Advance(r.Now)
	id := table.Restore(s, conntrack.Lapse{Age: r.Age, Stale: r.Stale, Silence: r.Silence}, m.rebind[worker])
	return uint64(worker)<<32 | uint64(id), id != 0
}

// inPlace reports whether an end of a flow is still in its VRF.
func (m *flowImporter) inPlace(i vector.Interface, vrf vector.VRF) bool {
	_, exists := slices.BinarySearch(m.vrfs, vrf)
	boundary := m.steering.boundary
	return exists && (i == vector.Local || i == iface.Nowhere || m.router.VRF(i) == vrf || boundary != nil && *boundary.At(i) == Outside)
}

func (m *flowImporter) owner(s *conntrack.Saved) int {
	// Not by the routes, since the link to the inside may have yet to come up.
	if b, translated := s.Binding(); translated && b.Owner < conntrack.HostOwner {
		return m.steering.Subscriber(b.Inside)
	}
	src, dst := s.Src.Addr().As16(), s.Dst.Addr().As16()
	if s.Src.Addr().Is4() {
		return m.steering.between(s.VRFs[0], src[12:], dst[12:])
	}
	return m.steering.between(s.VRFs[0], src[:], dst[:])
}

func (m *flowImporter) Remove(ref uint64) { m.trackers[ref>>32].Table.Remove(conntrack.ID(ref)) }
