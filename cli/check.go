package cli

import (
	"github.com/spf13/cobra"

	"weft/cli/command"
	"weft/dataplane/control"
)

func checkCommand(features Features) *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "check CONFIG",
		Short: "Validate a configuration, without privileges or devices",
		Args:  cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			language, err := control.NewLanguage(features())
			if err != nil {
				return err
			}
			if err := withScript(args[0], language.Check); err != nil {
				return err
			}
			return output(c, asJSON).Print(command.Done())
		},
	}
	addJSONFlag(c, &asJSON)
	return c
}
