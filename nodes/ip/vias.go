package ip

import (
	"encoding/binary"
	"maps"
	"slices"
)

// vias numbers the lists of paths in use. A million routes have few among them.
type vias struct {
	series  series
	paths   [][]Path // by index; each is sorted, and never changed
	users   []int
	indexes map[string]uint32
	spare   []uint32
	latest  uint32 // to be acquired; most routes are like the one before
}

func (t *vias) clone() vias {
	return vias{t.series, slices.Clone(t.paths), slices.Clone(t.users), maps.Clone(t.indexes), slices.Clone(t.spare), 0}
}

// of returns the paths of a number, which is of this series or else 0.
func (t *vias) of(n uint32) []Path {
	if n == 0 {
		return nil
	}
	_, index := seriesOf(n)
	return t.paths[index]
}

func appendKey(key []byte, paths []Path) []byte {
	for _, p := range paths {
		var byHost byte
		if p.ByHost {
			byHost = 1
		}
		gateway := p.Gateway.As16()
		key = append(append(key, gateway[:]...), byte(p.Kind), byHost)
		key = binary.LittleEndian.AppendUint64(key, uint64(p.Interface)<<48|uint64(p.VRF)<<32|uint64(p.Weight))
	}
	return key
}

// acquire returns the number of sorted paths, and whether they are new. For none it is 0.
func (t *vias) acquire(paths []Path) (n uint32, fresh bool) {
	if len(paths) == 0 {
		return 0, false
	}
	index := t.latest
	if len(t.paths) == 0 || !slices.Equal(t.paths[index], paths) {
		key := appendKey(make([]byte, 0, 128), paths)
		var known bool
		if index, known = t.indexes[string(key)]; !known {
			index, fresh = t.vacancy(), true
			t.paths[index], t.indexes[string(key)] = slices.Clone(paths), index
		}
	}
	t.users[index]++
	t.latest = index
	return t.series.number(index), fresh
}

func (t *vias) vacancy() (index uint32) {
	if len(t.spare) > 0 {
		index, t.spare = t.spare[0], t.spare[1:]
		return index
	}
	t.paths, t.users = append(t.paths, nil), append(t.users, 0)
	return uint32(len(t.paths) - 1)
}

func (t *vias) release(n uint32) {
	if n == 0 {
		return
	}
	_, index := seriesOf(n)
	if t.users[index]--; t.users[index] == 0 {
		delete(t.indexes, string(appendKey(nil, t.paths[index])))
		t.paths[index], t.spare = nil, append(t.spare, index)
	}
}

// find returns a path in use that meets a condition.
func (t *vias) find(wanted func(Path) bool) (Path, bool) {
	for _, paths := range t.paths {
		if i := slices.IndexFunc(paths, wanted); i >= 0 {
			return paths[i], true
		}
	}
	return Path{}, false
}
