package capture

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

// Auto, as the interface of an input, gives each packet the interface that leads to its source.
const Auto = "auto"

// Binding ties a file to an interface.
type Binding struct{ Interface, Path string }

// Replay runs a system over captures, on the captures' clock. It stands in for every device.
type Replay struct {
	Inputs, Outputs []Binding
	// CheckMACs drops frames for a MAC other than that of the interface.
	CheckMACs bool
	// Offline says what features may touch.
	Offline control.Offline

	pool    *vector.Pool
	sorter  sorter
	inputs  []input
	outputs vector.PerInterface[*output]
	opened  []*output
	now     int64
	due     bool // a vector is to be read
	paced   bool // a vector has packets of one time only
	ordered bool // its packets' times did not go back
}

type input struct {
	*source
	in vector.Interface // iface.Nowhere for Auto
}

// Feature returns what puts the replay in place of devices. It must come first in the list.
func (r *Replay) Feature() control.Feature {
	f := iface.StandIn(func(i *iface.Interface) iface.Fake { return standIn{r, i.ID} })
	devices := f.Build
	f.Build = func(b *control.Build) error {
		control.Share(b, &r.Offline)
		return devices(b)
	}
	return f
}

// Open opens the files for a configured system, and changes none of them.
func (r *Replay) Open(running *control.Running) error {
	r.sorter = newSorter(running)
	for _, binding := range r.Inputs {
		in := iface.Nowhere
		if !strings.EqualFold(binding.Interface, Auto) {
			i, err := iface.Find(running.Config, binding.Interface)
			if err != nil {
				return err
			}
			in = i.ID
		} else if len(iface.All(running.Config)) == 0 {
			return errors.New("the configuration has no interface")
		}
		s, err := openSource(binding.Path)
		if err != nil {
			return err
		}
		r.inputs = append(r.inputs, input{s, in})
	}
	for n, binding := range r.Outputs {
		i, err := iface.Find(running.Config, binding.Interface)
		if err != nil {
			return err
		}
		if i.Virtual() {
			return fmt.Errorf("%s has no device to write from; name the interface that carries its frames", i.Name)
		} else if *r.outputs.At(i.ID) != nil {
			return fmt.Errorf("interface %s has two outputs", i.Name)
		}
		for _, other := range slices.Concat(r.Inputs, r.Outputs[:n]) {
			if sameFile(filepath.Clean(binding.Path), filepath.Clean(other.Path)) {
				return fmt.Errorf("%s is an output, and is used again", binding.Path)
			}
		}
		s, err := openSink(binding.Path)
		if err != nil {
			return err
		}
		*r.outputs.At(i.ID) = &output{sink: s}
		r.opened = append(r.opened, *r.outputs.At(i.ID))
	}
	return nil
}

// Run replays every packet, stepping all workers on this thread. An input that is damaged or cut
// short gives the packets that it has, and then an error.
func (r *Replay) Run(ctx context.Context, engine *dataplane.Engine) error {
	r.pool, r.paced = engine.Pool(), engine.Paced()
	nanoseconds := slices.ContainsFunc(r.inputs, func(in input) bool { return in.Nanoseconds })
	for _, out := range r.opened {
		out.start(nanoseconds)
	}
	for next := r.earliest(); next != nil && ctx.Err() == nil; next = r.earliest() {
		engine.SettleAlarms(next.next.Time)
		if next.next.Time/int64(time.Second) > r.now/int64(time.Second) {
			engine.Settle(next.next.Time) // timers first, as they would have run in the meantime
		}
		r.now, r.due = max(r.now, next.next.Time), true
		engine.Settle(r.now)
		r.commit()
	}
	engine.SettleAlarms(math.MaxInt64) // for packets that are still to be sent
	r.commit()
	faults := []error{context.Cause(ctx)}
	for _, in := range r.inputs {
		faults = append(faults, in.failure())
	}
	for _, out := range r.opened {
		faults = append(faults, out.Flush())
	}
	return errors.Join(faults...)
}

func (r *Replay) commit() {
	for _, out := range r.opened {
		out.commit(r.ordered)
	}
}

// Close closes the files.
func (r *Replay) Close() {
	for _, in := range r.inputs {
		_ = in.file.Close()
	}
	for _, out := range r.opened {
		_ = out.close() // Run has flushed it, and reported any failure
	}
}

// earliest returns the input whose packet is next, or nil at the end.
func (r *Replay) earliest() (first *input) {
	for i := range r.inputs {
		if in := &r.inputs[i]; in.err == nil && (first == nil || in.next.Time < first.next.Time) {
			first = in
		}
	}
	return first
}

// receive reads one vector. It stops at the end of a second, since timers tick by seconds, and each
// packet must find them as it would on its own.
func (r *Replay) receive(b *dataplane.Batch) {
	r.due, r.ordered = false, true
	end := r.now - r.now%int64(time.Second) + int64(time.Second)
	if r.paced {
		end = r.now + 1
	}
	current := alone
	for bytes, last := 0, int64(0); b.Room() > 0 && bytes < bytesPerVector; {
		next := r.earliest()
		if next == nil || next.next.Time >= end {
			return
		}
		in, group := r.sorter.sort(next)
		if b.Len() > 0 && (group != current || group == alone) {
			return
		}
		p, ok := next.take(r.pool, &b.Buffers)
		if !ok {
			return
		}
		p.In, current = in, group
		r.ordered, last = r.ordered && p.Time >= last, p.Time
		bytes += int(p.End + p.Cut - p.Start)
		b.Append(&p)
	}
}
