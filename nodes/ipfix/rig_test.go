package ipfix_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"weft/dataplane/control"
	"weft/test/kit"
)

// fields is a record by the numbers of its elements. Of an IPv6 address it has the low half.
type fields map[uint16]uint64

// session decodes the messages of one transport session, and checks their framing and sequence.
type session struct {
	t         *testing.T
	templates map[uint16][]uint16 // pairs of an element and its length
	sequence  uint32
	described int // how often the first template has come
	longest   int
	records   []fields
}

func (s *session) read(data []byte) {
	s.t.Helper()
	for be := binary.BigEndian; len(data) > 0; {
		length := int(be.Uint16(data[2:]))
		if be.Uint16(data) != 10 || be.Uint32(data[8:]) != s.sequence {
			s.t.Fatalf("a message starts % x, and its sequence number should be %d", data[:16], s.sequence)
		}
		for sets := data[16:length]; len(sets) > 0; sets = sets[be.Uint16(sets[2:]):] {
			s.readSet(be.Uint16(sets), sets[4:be.Uint16(sets[2:])])
		}
		data, s.longest = data[length:], max(s.longest, length)
	}
}

func (s *session) readSet(id uint16, set []byte) {
	take := func(n uint16) (v uint64) {
		for _, b := range set[:n] {
			v = v<<8 | uint64(b)
		}
		set = set[n:]
		return v
	}
	for len(set) > 0 && id < 256 {
		template, count := uint16(take(2)), take(2)
		if take(2 * (id - 2)); s.templates == nil { // options have a count of scopes
			s.templates = map[uint16][]uint16{}
		}
		if s.templates[template] = nil; template == 256 {
			s.described++
		}
		for range 2 * count {
			s.templates[template] = append(s.templates[template], uint16(take(2)))
		}
	}
	for template := s.templates[id]; len(set) > 0; s.sequence++ {
		if template == nil {
			s.t.Fatalf("set %d has no template", id)
		}
		r := fields{}
		for i := 0; i < len(template); i += 2 {
			length := template[i+1]
			if length == 65535 {
				length = uint16(take(1))
			}
			r[template[i]] = take(length)
		}
		if _, name := r[82]; !name {
			s.records = append(s.records, r)
		}
	}
}

// rig is a replay that exports to a file.
type rig struct {
	*kit.Router
	session
	path string
	done int
}

func newRouter(t *testing.T, config string, workers int, o control.Offline) *kit.Router {
	t.Helper()
	return kit.New(t, kit.Routing+"set conntrack limit 1000\n"+config, kit.Options{Workers: workers, StateDir: t.TempDir(), Early: []control.Feature{{
		Name: "Offline", Build: func(b *control.Build) error { control.Share(b, &o); return nil },
	}}})
}

func newRig(t *testing.T, config string, workers int) *rig {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.ipfix")
	return &rig{Router: newRouter(t, "ipfix add out file "+path+"\n"+config, workers, control.Offline{}), session: session{t: t}, path: path}
}

// fresh returns the records that have been written since the last call.
func (r *rig) fresh() []fields {
	r.t.Helper()
	data, err := os.ReadFile(r.path)
	must(r.t, err)
	r.records = nil
	r.read(data[r.done:])
	r.done = len(data)
	return r.records
}

// want checks the fresh records, by the elements that are given.
func (r *rig) want(want ...fields) {
	r.t.Helper()
	got := r.fresh()
	if len(got) != len(want) {
		r.t.Fatalf("the records are %v, want %v", got, want)
	}
	for i := range want {
		for element, value := range want[i] {
			if have, ok := got[i][element]; !ok || have != value {
				r.t.Errorf("element %d of record %d should be %d: %v", element, i, value, got[i])
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
