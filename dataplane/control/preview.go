package control

import (
	"errors"

	"weft/dataplane"
)

// Preview is what a script's changes would make of the running system.
type Preview struct {
	Revision      int // that it started from
	Before, After *Config
	Nodes         []dataplane.NodeStats // without counts
}

// Preview takes a script's changes as far as a sound graph, and then undoes them as if they had
// failed. Features do build, so it is not for changes that open devices.
func (s *System) Preview(script Script) (r Preview, err error) {
	defer func() { s.logPanic(err) }()
	s.changing.Lock()
	defer s.changing.Unlock()
	r.Revision, r.Before = s.Latest().Number, s.Running().Config
	changes := &reading{dir: script.Dir}
	changes.begin(r.Before)
	if err := errors.Join(s.Unconfirmed(), changes.read(script)); err != nil {
		return r, err
	} else if len(changes.actions) > 0 {
		return r, changes.actions[0].position.Wrap(errors.New("this command is not configuration"))
	}
	r.After = changes.tx.Config
	return r, s.build(r.After, func(b *Build) (err error) {
		r.Nodes, err = b.Graph.Shape()
		return err
	})
}
