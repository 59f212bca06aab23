package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/capture"
	"weft/nodes/explain"
)

// compare replays the captures under two configurations, and lists what differs.
func (r *replay) compare(ctx context.Context, features Features, config string, out control.Output) error {
	if config == "" || len(r.outs) > 0 || len(r.after) > 0 || r.stateDir != "" || r.trace != "" {
		return errors.New("--against needs a configuration to compare with and --in, and goes with none of --out, -e, --trace and --state-dir")
	}
	var surveys [2]*explain.Survey
	for i, path := range [...]string{config, r.against} {
		run := &capture.Replay{Inputs: r.Inputs, CheckMACs: r.CheckMACs}
		run.Offline.Check = true // a comparison makes no files
		err := offline(run, features(), dataplane.Options{Workers: r.workers, VectorSize: r.vectorSize}, "", func(s *control.System) (err error) {
			if err := r.configure(ctx, s, path); err != nil {
				return err
			}
			defer run.Close()
			if err := run.Open(s.Running()); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			} else if surveys[i], err = explain.NewSurvey(s); err != nil {
				return err
			}
			return errors.Join(run.Run(ctx, s.Engine), surveys[i].Finish())
		})
		if err != nil {
			return err
		}
	}
	changes := surveys[0].Changes(surveys[1])
	if err := out.Print(command.Table(slices.Values(changes))); err != nil || len(changes) == 0 {
		return err
	}
	return fmt.Errorf("flows that would change: %d", len(changes))
}
