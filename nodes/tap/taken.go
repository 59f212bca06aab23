package tap

import (
	"cmp"
	"fmt"

	"weft/dataplane/control"
)

// taken is the taps that one build uses, by their names in Linux.
type taken map[string]*Device

// Take returns the tap of a name, and makes it if Linux has none. It stays open for as long as every
// build takes it, whatever for, or Linux has an address on it.
func Take(b *control.Build, name string) (*Device, error) {
	d := takenBefore(b)[name]
	if d == nil || d.gone() {
		var err error
		if d, err = open(b, name); err != nil {
			return nil, fmt.Errorf("%s: %w", Claim(name), err)
		}
		b.OnAbort(d.close)
	}
	takenNow(b)[name] = d
	b.OnCommit(d.resume)
	return d, nil
}

// WasOpen reports whether the previous build had the tap of a name open, in use or not.
func WasOpen(b *control.Build, name string) bool { return takenBefore(b)[name] != nil }

func takenBefore(b *control.Build) taken { return *cmp.Or(control.Shared[taken](b.Previous), &taken{}) }

func takenNow(b *control.Build) taken {
	if control.Shared[taken](b.Running) == nil {
		control.Share(b, &taken{})
	}
	return *control.Shared[taken](b.Running)
}

// release closes the taps that the build turns out not to take, once it is committed. Those with
// addresses stay, since only Linux knows what a rollback would have to put back.
func release(b *control.Build) error {
	before, now, closing, log := takenBefore(b), takenNow(b), b.Closing, b.Log
	b.OnCommit(func() {
		for name, d := range before {
			switch {
			case now[name] == d:
			case closing:
				d.close()
			case d.ours && now[name] == nil && d.addressed():
				if now[name] = d; !d.idle {
					log.Info("a tap stays with its addresses, until `ip link delete`", "device", name)
					d.rest()
				}
			default:
				_ = d.SetLasting(false) // it may be gone already
				d.close()
			}
		}
	})
	return nil
}
