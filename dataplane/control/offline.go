package control

import "errors"

// Offline is shared with every build of a replay or a check. Unless asked, its features must open no
// connection and alter no existing file that the configuration names. A check makes none either.
type Offline struct {
	Check              bool
	Connect, Overwrite bool // what the user has asked for
}

// Finish tells the features, in order, that no more packets will come. It is for a replay. Those that
// are [Feature.Last] go first, since they serve the others, as flow tracking does with its open flows.
func (s *System) Finish() (err error) {
	for _, last := range [...]bool{true, false} {
		for _, f := range s.Language().Features() {
			if f.Finish != nil && f.Last == last {
				err = errors.Join(err, f.Finish(s.Running()))
			}
		}
	}
	return err
}
