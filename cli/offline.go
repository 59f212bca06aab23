package cli

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/capture"
	"weft/vector"
)

// offline runs a system whose devices are a replay's. Without a state directory it has a scratch one.
func offline(r *capture.Replay, features []control.Feature, o dataplane.Options, stateDir string, use func(*control.System) error) (err error) {
	if o.Pool, err = vector.NewPrivatePool(dataplane.SpillSize + (o.Workers+1)*vector.CacheSize); err != nil {
		return err
	}
	system, err := control.NewSystem(slices.Insert(features, 0, r.Feature()), o)
	if err != nil {
		return err
	}
	if system.StateDir = stateDir; stateDir == "" { // it is made only if a feature needs it
		system.StateDir = filepath.Join(os.TempDir(), "weft-replay-"+rand.Text())
		defer func() { _ = os.RemoveAll(system.StateDir) }()
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	return use(system)
}
