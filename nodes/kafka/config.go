package kafka

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"slices"
	"sync"

	"weft/dataplane/control"
	"weft/nodes/kafka/spool"
)

const (
	// maxRevisions may wait to be compared. Past that, the changes of two are sent as those of the later.
	maxRevisions = 100
	// partBytes bounds a record, but for its last edit.
	partBytes = 16 << 10
)

// configFeed sends revisions. That is done aside, since printing a million routes takes a while.
type configFeed struct {
	working sync.WaitGroup

	mu    sync.Mutex
	queue []revision // the first is being sent

	// The text that was last sent, with its key. If the topic has lost any record since, the next is sent whole.
	told, toldAs []byte
	toldTo       *topic
	losses       uint64
}

type revision struct {
	control.Revision
	topic *topic // nil once the feed is off
	key   []byte
}

// configRecord is one part of a revision.
type configRecord struct {
	ID string `json:"id"`
	control.Revision
	// Whole says that the edits start from an empty text.
	Whole bool   `json:"whole"`
	Part  int    `json:"part"`
	Parts int    `json:"parts"`
	Edits []edit `json:"edits"`
}

func revised(running *control.Running, r control.Revision) {
	s := control.Shared[service](running)
	if s == nil || s.replaying {
		return
	}
	next, f := revision{Revision: r, key: s.key("config")}, &s.changes
	if name := s.settings().configTopic; name != "" {
		next.topic = s.topic(name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == maxRevisions {
		if skipped := f.queue[maxRevisions-1].topic; skipped != nil {
			skipped.lost.Add(1)
		}
		f.queue[maxRevisions-1] = next
	} else if f.queue = append(f.queue, next); len(f.queue) == 1 {
		f.working.Go(func() { f.work(next) })
	}
}

func (f *configFeed) work(r revision) {
	for more := true; more; {
		f.send(r)
		f.mu.Lock()
		if f.queue = slices.Delete(f.queue, 0, 1); len(f.queue) > 0 {
			r = f.queue[0]
		} else {
			more = false
		}
		f.mu.Unlock()
	}
}

func (f *configFeed) send(r revision) {
	before, whole := f.told, r.topic != f.toldTo || !bytes.Equal(r.key, f.toldAs) || r.topic != nil && r.topic.losses() != f.losses
	if f.told, f.toldTo, f.toldAs = nil, r.topic, r.key; r.topic == nil {
		return
	} else if f.losses = r.topic.losses(); whole {
		before = nil
	}
	var text bytes.Buffer
	_ = r.Config.WriteConcealed(&text) // a buffer does not fail
	f.told = text.Bytes()
	parts := divide(editsBetween(before, f.told))
	for i, edits := range parts {
		record := spool.Record{Key: r.key}
		_, _ = rand.Read(record.ID[:]) // it cannot fail, nor can the encoding
		record.Value, _ = json.Marshal(configRecord{hex.EncodeToString(record.ID[:]), r.Revision, whole, i + 1, len(parts), edits})
		r.topic.add(&record)
	}
	_ = r.topic.flush() // it is logged, and tried again
}

// divide returns at least one part.
func divide(edits []edit) (parts [][]edit) {
	const perEdit = len(`{"op":"remove","line":1000000,"text":""},`)
	part, size := []edit{}, 0
	for _, e := range edits {
		if size > partBytes {
			parts, part, size = append(parts, part), nil, 0
		}
		part, size = append(part, e), size+perEdit+len(e.Text)
	}
	return append(parts, part)
}
