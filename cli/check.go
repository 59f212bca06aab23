package cli

import (
	"github.com/spf13/cobra"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/capture"
)

func checkCommand(features Features) *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "check CONFIG",
		Short: "Validate a configuration, without privileges or devices",
		Args:  cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			err := offline(&capture.Replay{Offline: control.Offline{Check: true}}, features(), dataplane.Options{}, "", func(s *control.System) error { return withScript(args[0], s.Load) })
			if err != nil {
				return err
			}
			return output(c, asJSON).Print(command.Done())
		},
	}
	addJSONFlag(c, &asJSON)
	return c
}
