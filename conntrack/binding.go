package conntrack

import "weft/vector"

// Binding is how an IPv4 flow is translated. Its key has the inside endpoint, as rules see it.
type Binding struct {
	Inside, Outside vector.Endpoint // the inside one has its VRF
	Proto           uint8
	Inbound         bool   // its first packet went to the inside endpoint
	Owner           uint32 // the translator's own
}

// HostOwner is the least Owner of a flow whose inside end is the router itself.
const HostOwner = 1 << 31

// Bind makes a flow, which has just been opened, a translated one.
func (t *Table) Bind(id ID, b Binding) {
	f := t.Flow(id)
	t.expendable[0].set(id, false)
	f.flags |= translated
	if b.Inbound != f.has(flipped) {
		f.flags |= greaterInside
	}
	f.address, f.port, t.owners.Items[id] = b.Outside.Address(), b.Outside.Port(), b.Owner
	t.refresh(f, false)
	t.grade(id, f)
}

// Binding returns how a flow is translated, if it is.
func (t *Table) Binding(id ID) (b Binding, ok bool) {
	f := t.Flow(id)
	if !f.has(translated) {
		return b, false
	}
	return Binding{
		Inside: t.endpoint(f.key, f.insideEnd()), Outside: vector.NewEndpoint(f.address, f.port),
		Proto: f.key.proto(), Inbound: f.has(greaterInside) != f.has(flipped), Owner: t.owners.Items[id],
	}, true
}

func (f *Flow) insideEnd() uint8 { return uint8(f.flags & greaterInside / greaterInside) }

// Outside returns the endpoint that is to replace the source of row r, if that is the inside
// endpoint of a translated flow, and 0 otherwise.
func (t *Table) Outside(l *Lookup, r vector.Row) vector.Endpoint {
	f := t.Flow(l.Flow[r])
	// An error goes against the packet that it quotes.
	if (l.flip[r] == f.insideEnd()) == (l.Role[r] == Error) {
		return 0
	}
	return vector.NewEndpoint(f.address, f.port)
}

// Review removes the translated flows that fail a test, among a bounded number of entries. Its
// cursor works as that of Scan.
func (t *Table) Review(cursor ID, entries int, holds func(Binding) bool) (next ID) {
	last, next := t.stretch(cursor, entries)
	for id := cursor + 1; id <= last; id++ {
		if b, ok := t.Binding(id); ok && !holds(b) {
			t.finish(id, Revoked)
		}
	}
	return next
}
