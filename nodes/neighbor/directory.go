package neighbor

import (
	"cmp"
	"math/bits"
	"net/netip"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

// Directory answers for the MACs of neighbours, on any worker.
type Directory struct {
	router  *ip.Router
	static  table
	learned *cache
	host    *Host
}

// Running returns the directory that a build has made.
func Running(r *control.Running) *Directory { return control.Shared[Directory](r) }

func newDirectory(b *control.Build) *Directory {
	hasher, statics := vector.NewHasher(b.Seed, "neighbors"), control.Read[*Settings](b.Config).static
	d := &Directory{router: ip.Running(b.Running), host: cmp.Or(control.Shared[Host](b.Running), &Host{})}
	if previous := Running(b.Previous); previous != nil {
		d.learned = previous.learned
	} else {
		d.learned = newCache(hasher)
	}
	d.static = table{hasher: hasher, slots: make([]slot, 2<<bits.Len(uint(len(statics)+len(d.host.Fixed))))}
	for n, mac := range statics {
		d.static.add(keyOf(d.link(n.id).Epoch, n.addr), mac)
	}
	for _, n := range d.host.Fixed { // a key that is there already is found first
		d.static.add(keyOf(d.link(n.Interface).Epoch, n.Addr), n.MAC)
	}
	return d
}

func (d *Directory) link(i vector.Interface) *iface.Link { return *d.router.Links.ByID.At(i) }

// current reports whether an entry of the cache was learned since its link last came up.
func (d *Directory) current(index int) bool {
	link := d.link(d.learned.entries[index].id)
	return link != nil && link.Epoch == d.learned.slots[index].link.Load()
}

// Version is never 0, and changes when answers of [Directory.Lookup] are to be asked for again. That
// happens every second, so that the directory sees which neighbours are in use.
func (d *Directory) Version() uint32 { return d.learned.version.Load() | 1 }

// Lookup returns the MAC of a neighbour, if it is known.
func (d *Directory) Lookup(link *iface.Link, addr netip.Addr) (vector.MAC, bool) {
	if link.Info.PointToPoint { // the header is taken off again
		return link.MAC, true
	}
	k := keyOf(link.Epoch, addr)
	if index, mac := d.static.find(k); index >= 0 {
		return vector.MACFromWord(mac), true
	}
	if link.Info.Simulated { // nobody is there to ask, so make one up
		bytes := addr.As16()
		return vector.MAC{2, 0xfd, bytes[12], bytes[13], bytes[14], bytes[15]}, true
	}
	index, mac := d.learned.find(k)
	if mac != 0 && !d.learned.slots[index].used.Load() {
		d.learned.slots[index].used.Store(true)
	}
	return vector.MACFromWord(mac), mac != 0
}
