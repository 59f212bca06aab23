package cli

import (
	"github.com/spf13/cobra"

	"weft/nodes/afpacket"
	"weft/nodes/afxdp"
)

func detachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "detach LINUX-IF",
		Short: "Give Linux back a device that a daemon left closed",
		Long: "Give Linux back a device that a daemon left closed when it ended. Linux then gets all its traffic,\n" +
			"and no firewall of weft's guards that. A device that a daemon is using is refused.",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := afxdp.Detach(args[0]); err != nil {
				return err
			}
			return afpacket.Detach(args[0])
		},
	}
}
