package firewall

import (
	"slices"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/sets"
	"weft/nodes/track"
)

// filtersOn returns the filters as one worker sees them, and its timed members if any rule uses those.
func (p *policy) filtersOn(s *dataplane.Setup, running *control.Running) (filters []filter, used *sets.Members, err error) {
	members, err := sets.Attach(s, running)
	if members == nil || err != nil {
		return p.filters, nil, err
	}
	filters = slices.Clone(p.filters)
	for i, r := range p.settings.rules {
		for condition, name := range r.sets {
			if name != "" && sets.TimedSet(running, name) != nil {
				filters[i][condition], used = members.With(running, name), members
			}
		}
	}
	return filters, used, nil
}

// review is what a worker's flows are being judged under. A new policy starts another generation
// at once. Timed members may come by the thousand, so they start one only now and then.
type review struct {
	dataplane.Collected
	policy    uint32
	changes   uint64
	notBefore int64
}

// flowsReviewed is how many flows timed members may have judged again in a second, on each worker.
const flowsReviewed = 200_000

func (v *review) start(t *track.Tracker, p *policy) {
	if v.policy != p.generation || t.Generation == 0 {
		v.policy = p.generation
		t.Generation++
	}
}

func (v *review) tick(b *dataplane.Batch, t *track.Tracker, members *sets.Members) {
	switch members.Advance(b.Now); {
	case members.Changes == v.changes:
	case b.Now < v.notBefore:
		b.WakeAt(v.notBefore)
	default:
		v.changes, v.notBefore = members.Changes, b.Now+int64(time.Second)*int64(1+t.Table.Len()/flowsReviewed)
		t.Generation++
	}
}
