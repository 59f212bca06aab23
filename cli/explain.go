package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/capture"
)

func explainCommand(features Features) *cobra.Command {
	var asJSON bool
	var r replay
	c := &cobra.Command{
		Use:   "explain CONFIG from IFACE PROTO SRC[:PORT] DST[:PORT]",
		Short: "Say what a configuration would do with a packet, without privileges or a daemon",
		Args:  cobra.MinimumNArgs(2),
		RunE: func(c *cobra.Command, args []string) error {
			return offline(&capture.Replay{Offline: control.Offline{Check: true}}, features(), dataplane.Options{}, "", func(s *control.System) error {
				if err := r.configure(c.Context(), s, args[0]); err != nil {
					return err
				}
				return s.Execute(c.Context(), control.Script{Text: strings.NewReader("explain " + joinWords(args[1:]))}, output(c, asJSON))
			})
		},
	}
	c.Flags().StringVar(&r.learned, "learned", "", "take what Linux has on paired interfaces from this `file`, as `show config learned` prints it")
	addJSONFlag(c, &asJSON)
	return c
}
