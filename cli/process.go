package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// processCommand is how a daemon starts one of [control.Feature.Processes].
func processCommand(features Features) *cobra.Command {
	return &cobra.Command{
		Use:    "process NAME",
		Short:  "Work for the daemon that gave this command",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			for _, f := range features() {
				if run := f.Processes[args[0]]; run != nil {
					return run()
				}
			}
			return fmt.Errorf("no feature of this build has a process named %q", args[0])
		},
	}
}
