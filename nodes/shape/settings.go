package shape

import (
	"fmt"
	"io"
	"maps"
	"time"

	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/police/meter"
	"weft/vector"
)

// MaxShapers is the most interfaces that can have a shaper.
const MaxShapers = 1024

const (
	usualQueue, longestQueue = 50 * time.Millisecond, 10 * time.Second
	usualBurst               = time.Millisecond
	maxOverhead              = 256
)

type definition struct {
	rate     meter.Rate
	burst    meter.Burst
	queue    time.Duration // that a full queue takes to send
	overhead int
	classes  classMap
}

func (d *definition) effectiveBurst() meter.Burst {
	if d.burst == (meter.Burst{}) {
		return d.rate.In(usualBurst, 1)
	}
	return d.burst
}

// Settings is the shaper of each interface that has one.
type Settings struct {
	shapers map[vector.Interface]definition
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings { return &Settings{maps.Clone(s.shapers)} }

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	usual := usualClasses()
	for _, i := range iface.All(c) {
		d, ok := s.shapers[i.ID]
		if !ok {
			continue
		}
		fmt.Fprint(w, "shaper set ", i.Name, " ", meter.Words(d.rate, d.burst))
		if d.queue != usualQueue {
			fmt.Fprint(w, " queue ", d.queue)
		}
		if d.overhead != 0 {
			fmt.Fprint(w, " overhead ", d.overhead)
		}
		fmt.Fprintln(w)
		for dscp, class := range d.classes {
			if class != usual[dscp] {
				fmt.Fprintln(w, "shaper map", i.Name, "dscp", dscpName(dscp), "class", class)
			}
		}
	}
}

// ForgetInterface implements [iface.User].
func (*Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	delete(control.Edit[*Settings](tx).shapers, i.ID)
	return nil
}
