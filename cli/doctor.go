package cli

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"weft/cli/command"
	"weft/nodes/afxdp"
	"weft/vector"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	c := &cobra.Command{
		Use:   "doctor LINUX-IF",
		Short: "Say what would stop AF_XDP on a device, and how to mend it",
		Args:  cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			findings := afxdp.Examine(args[0], defaultBuffers*vector.FrameSize)
			err := output(c, asJSON).Print(command.Document(findings, func(w io.Writer) error {
				out := bufio.NewWriter(w)
				for _, f := range findings {
					fmt.Fprintf(out, "%-8s %s\n", f.Level, command.Printable(f.Detail))
					if f.Remedy != "" {
						fmt.Fprintf(out, "%-8s to mend it: %s\n", "", command.Printable(f.Remedy))
					}
				}
				return out.Flush()
			}))
			if slices.ContainsFunc(findings, func(f afxdp.Finding) bool { return f.Level == afxdp.Stops }) {
				return fmt.Errorf("weft cannot attach to %s as it is", command.Quote(args[0]))
			}
			return err
		},
	}
	addJSONFlag(c, &asJSON)
	return c
}
