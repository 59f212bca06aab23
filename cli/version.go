package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"weft/cli/command"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			v := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			if info, ok := debug.ReadBuildInfo(); ok {
				v.Version = info.Main.Version
			}
			return output(c, asJSON).Print(command.Document(v, func(w io.Writer) error {
				_, err := fmt.Fprintln(w, "weft", v.Version, v.Go, v.Platform)
				return err
			}))
		},
	}
	addJSONFlag(c, &asJSON)
	return c
}
