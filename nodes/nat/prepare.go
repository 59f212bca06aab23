package nat

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/vector"
)

// Prepare implements [track.Translator]. It goes over the rows in passes, each of which finds in the
// cache what the one before asked for. Its guesses may be wrong, and change nothing.
func (t *translator) Prepare(b *dataplane.Batch, rows []dataplane.Row) {
	var hashes [vector.Size]uint64
	var tags [vector.Size]uint8
	var lines, owners [vector.Size]uint32
	for i, r := range rows {
		inside := t.tracker.Endpoint(r, vector.Source)
		hashes[i] = t.hash(inside, spaceOf(b.Proto[r]))
		home := t.byAddress.Home(t.subscriberHash(inside))
		lines[i], owners[i], tags[i] = t.byEnd.Home(hashes[i]).Bucket, home.Bucket, home.Tag
	}
	vector.Prefetch(t.byAddress.Items, owners[:len(rows)])
	vector.Prefetch(t.byEnd.Items, lines[:len(rows)])
	for i := range rows {
		owners[i] = t.byAddress.Items[owners[i]].Likely(tags[i])
	}
	t.all.Prefetch(owners[:len(rows)])
	for i, r := range rows {
		if sub, s := t.subscriber(owners[i]), spaceOf(b.Proto[r]); sub.inside != 0 && s < spaces {
			a := t.slots[sub.slot].address
			port := firstPort + vector.Scale(hashes[i]<<24, dynamicPorts)
			vector.Prefetch(a.taken[s][:], []uint32{port / 64})
			vector.Prefetch(a.mappings[s][:], []uint32{port, port + 2}) // it goes on to one that is free and of the right parity
		}
	}
}

// PrepareUnbound implements [track.Translator].
func (t *translator) PrepareUnbound(ending []conntrack.Binding) {
	var lines, owners [vector.Size]uint32
	for i, b := range ending {
		if lines[i] = t.byEnd.Home(t.hash(b.Inside, spaceOf(b.Proto))).Bucket; b.Owner < hostOwner {
			owners[i] = b.Owner
		}
	}
	t.all.Prefetch(owners[:len(ending)])
	vector.Prefetch(t.byEnd.Items, lines[:len(ending)])
	for i, b := range ending {
		if owners[i] != 0 {
			a, s, port := t.slots[t.subscriber(owners[i]).slot].address, spaceOf(b.Proto), uint32(b.Outside.Port())
			vector.Prefetch(a.mappings[s][:], []uint32{port})
			vector.Prefetch(a.taken[s][:], []uint32{port / 64})
		}
	}
}
