package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft/cli/command"
	"weft/cli/shell"
	"weft/cli/socket"
	"weft/dataplane/control"
)

func ctlCommand() *cobra.Command {
	var path string
	var asJSON bool
	c := &cobra.Command{
		Use:   "ctl [COMMAND...]",
		Short: "Give the daemon one command, a script on standard input, or an interactive shell",
		Long: "Give the daemon one command, a script on standard input, or an interactive shell.\n" +
			"`weft ctl help [WORD...]` lists the daemon's commands, and a line that ends in ? says what can follow.",
		RunE: func(c *cobra.Command, words []string) error {
			client, out := socket.NewClient(path), output(c, asJSON)
			dir, _ := os.Getwd() // without one, the daemon's own is used
			switch {
			case len(words) > 0:
				line := joinWords(words)
				if start, asks := strings.CutSuffix(line, "?"); asks {
					return shell.Explain(c.Context(), client, start, out)
				}
				if topic, asks := shell.AsksForHelp(line); asks {
					return shell.Help(c.Context(), client, topic, out)
				}
				return client.Execute(c.Context(), control.Script{Text: strings.NewReader(line), Dir: dir}, out)
			case term.IsTerminal(int(os.Stdin.Fd())):
				return shell.Run(client, dir, out)
			}
			return client.Execute(c.Context(), control.Script{Name: "stdin", Text: os.Stdin, Dir: dir}, out)
		},
	}
	c.Flags().StringVar(&path, "socket", socket.DefaultPath, "`path` of the control socket")
	addJSONFlag(c, &asJSON)
	return c
}

// joinWords takes one argument as a whole line. Of several, each stays one word, whatever is in it.
func joinWords(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return command.Join(words)
}
