package tap

import (
	"cmp"
	"fmt"

	"weft/dataplane/control"
)

// taken is the taps that one build uses, by their names in Linux.
type taken map[string]*Device

// Take returns the tap of a name, and makes it if Linux has none. It stays open for as long as every
// build takes it, whatever for.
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
	return d, nil
}

func takenBefore(b *control.Build) taken { return *cmp.Or(control.Shared[taken](b.Previous), &taken{}) }

func takenNow(b *control.Build) taken {
	if control.Shared[taken](b.Running) == nil {
		control.Share(b, &taken{})
	}
	return *control.Shared[taken](b.Running)
}

// release closes the taps that the build turns out not to take, once it is committed.
func release(b *control.Build) error {
	before, now, closing := takenBefore(b), takenNow(b), b.Closing
	b.OnCommit(func() {
		for name, d := range before {
			if now[name] == d {
				continue
			} else if !closing {
				_ = d.SetLasting(false) // it may be gone already
			}
			d.close()
		}
	})
	return nil
}
