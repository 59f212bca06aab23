package control

import (
	"weft/dataplane"
	"weft/vector/record"
)

// Lasting declares a kind of state that outlasts the process. Package state saves it and hands it over.
type Lasting struct {
	// Name is what its records are filed under. It must never change.
	Name string
	// Version is that of the records that are written. The importer must read all earlier ones too.
	Version uint16
	// Fleeting state passes to a successor, but is not worth keeping in a file.
	Fleeting bool
	// Prepare, if set, is called before each round of records is read, and not on a worker.
	Prepare func(*Running)
	// Table returns a worker's part, or nil if it has none. It runs on the worker.
	Table func(*dataplane.Worker) LastingTable
	// Import returns nil if the configuration has no place for the state. Kinds are imported in the
	// order of their features, while the workers are stopped and the configuration stands still.
	Import func(r *Running, e *dataplane.Engine, seed [32]byte) Importer
	// Arrived, if set, marks state that no packet needs. A successor gets it only once its workers run,
	// so its importer must leave those alone. Arrived is then called, also if nothing has come.
	Arrived func(*Running)
}

// MaxRecord is the most bytes that a record may have.
const MaxRecord = 96 << 10

// LastingTable is one worker's numbered slots, each of which is empty or makes one record.
type LastingTable interface {
	// Slots returns a number that all slots in use are below, and one that they always will be.
	Slots() (used, limit int)
	// Watches must be told of each change that matters, and must be the same for the table's life.
	Watches() *record.Watches
	// AppendRecord appends the record of a slot, or nothing. A record holds no address, hash or
	// number that means something only to this process, and counts lifetimes from the worker's time.
	AppendRecord(b []byte, slot uint32) []byte
}

// Importer puts records into the workers' tables, each where this process will look for it.
type Importer interface {
	// Add returns its own name for what it has made, or false if the record has no place or has expired.
	Add(*SavedRecord) (ref uint64, ok bool)
	// Remove undoes an Add, since the record has been replaced or has gone.
	Remove(ref uint64)
}

// SavedRecord is a record on its way in.
type SavedRecord struct {
	Data    []byte
	Version uint16
	// Now is the workers' time, in nanoseconds.
	Now int64
	// Age is the seconds since the record was made.
	Age int64
	// Stale is set if traffic went on after that. Silence is then the seconds since the entry was last known to exist.
	Stale   bool
	Silence int64
}

// Succession is shared with every build of a daemon that is still taking another's place. Until that
// one has ended, whatever it has not handed over must be left alone.
type Succession struct{}

// Freeze calls do while no change of the configuration can begin.
func (s *System) Freeze(do func() error) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	return do()
}

// Refresh is [Build.Refresh].
func (s *System) Refresh() { s.refresh() }

// Importer starts importing a kind of state.
func (s *System) Importer(kind Lasting) Importer {
	return kind.Import(s.Running(), s.Engine, s.options.Seed)
}
