package stream

import (
	"encoding/binary"
	"slices"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/stream/row"
	"weft/vector/record"
)

// All streams are saved as one snapshot, so that they agree with each other. It leaves through worker
// 0 in pieces, each of which starts with the snapshot's number, its own, and how many there are.
const (
	shelfName             = "stream snapshot"
	pieceBytes, maxPieces = 64 << 10, 1 << 18
	// While traffic flows, snapshots take at most this share of the hub's time, and so many bytes a second.
	savingShare, savingRate = 50, 1 << 20
)

func lasting() control.Lasting {
	return control.Lasting{
		Name: "streams", Version: 1,
		Prepare: func(r *control.Running) {
			if h := control.Shared[hub](r); h != nil {
				h.shelve()
			}
		},
		Table: func(w *dataplane.Worker) control.LastingTable {
			if s, ok := dataplane.Kept[*shelf](w, shelfName); ok {
				return s
			}
			return nil
		},
		Import: func(r *control.Running, _ *dataplane.Engine, _ [32]byte) control.Importer {
			h := control.Shared[hub](r)
			if h == nil {
				return nil
			}
			h.mu.Lock()
			defer h.mu.Unlock()
			h.awaiting = control.Shared[control.Succession](r) != nil
			return &importer{hub: h, handedOver: h.awaiting}
		},
		Arrived: func(r *control.Running) {
			if h := control.Shared[hub](r); h != nil {
				h.resume()
			}
		},
	}
}

// shelf implements [control.LastingTable].
type shelf struct {
	dataplane.Collected
	snapshot []byte
	number   uint32
	watches  record.Watches
}

func (s *shelf) pieces() int              { return min((len(s.snapshot)+pieceBytes-1)/pieceBytes, maxPieces) }
func (s *shelf) Slots() (used, limit int) { return s.pieces(), maxPieces }
func (s *shelf) Watches() *record.Watches { return &s.watches }

func (s *shelf) AppendRecord(b []byte, slot uint32) []byte {
	if int(slot) >= s.pieces() {
		return b
	}
	for _, n := range [...]uint32{s.number, slot, uint32(s.pieces())} {
		b = binary.BigEndian.AppendUint32(b, n)
	}
	piece := s.snapshot[int(slot)*pieceBytes:]
	return append(b, piece[:min(len(piece), pieceBytes)]...)
}

// saving is what the hub knows of its snapshots.
type saving struct {
	next     time.Time
	activity uint64 // events and rows, at the latest
	// final is set if that was taken after the workers had stopped. The windows are then another process's to close.
	final   bool
	arrived *arrival // and has yet to be loaded
	// awaiting is set until a predecessor has handed its windows over. Events stay in the trays meanwhile.
	awaiting bool
}

// resume ends the wait for a predecessor's windows. If none have come, those that are open lack their start.
func (h *hub) resume() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.awaiting && h.arrived == nil {
		h.collect(h.engine.Visit, false)
		h.spoilSources(row.Dawn, h.now)
	}
	h.awaiting = false
}

// shelve takes a snapshot, if the workers have stopped or it is time for one.
func (h *hub) shelve() {
	h.mu.Lock()
	defer h.mu.Unlock()
	began, stopped := time.Now(), !h.engine.Threaded()
	if h.awaiting || !stopped && began.Before(h.next) {
		return
	}
	wasFinal := h.final
	h.final = stopped
	h.cycle(h.engine.Visit, true)
	activity := uint64(len(h.streams))
	for _, s := range h.streams {
		activity += s.counts.Events + s.counts.Rows
	}
	if activity == h.activity && (!stopped || wasFinal) { // a successor may be halfway through reading that one
		return
	}
	snapshot := h.save()
	h.engine.Visit(0, func(w *dataplane.Worker) {
		if s, ok := dataplane.Kept[*shelf](w, shelfName); ok {
			before := s.pieces()
			s.snapshot, s.number = snapshot, s.number+1
			for slot := range max(before, s.pieces()) {
				s.watches.Changed(uint32(slot))
			}
		}
	})
	h.activity = activity
	h.next = began.Add(max(savingShare*time.Since(began), time.Duration(len(snapshot))*(time.Second/savingRate), time.Second/2))
}

// arrival is a snapshot on its way in.
type arrival struct {
	number  uint32
	pieces  [][]byte
	missing int
	stale   bool
	now     int64
}

// importer implements [control.Importer]. It keeps the latest whole snapshot, and leaves reading that
// to the hub, since packets are waiting.
type importer struct {
	hub        *hub
	partial    *arrival
	handedOver bool // so the last snapshot has every event
}

func (m *importer) Add(r *control.SavedRecord) (uint64, bool) {
	fields := record.NewReader(r.Data)
	number, piece, pieces := fields.Uint32(), int(fields.Uint32()), int(fields.Uint32())
	if !fields.Sound() || piece >= pieces || pieces > maxPieces {
		return 0, false
	} else if m.partial == nil || m.partial.number != number || len(m.partial.pieces) != pieces {
		m.partial = &arrival{number, make([][]byte, pieces), pieces, r.Stale && !m.handedOver, r.Now}
	}
	if a := m.partial; a.pieces[piece] == nil && fields.More() {
		if a.pieces[piece], a.missing = slices.Clone(fields.Rest()), a.missing-1; a.missing == 0 {
			m.hub.mu.Lock()
			defer m.hub.mu.Unlock()
			m.hub.arrived = a
		}
	}
	return 0, true
}

func (*importer) Remove(uint64) {}
