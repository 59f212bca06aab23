// Package cli is the weft program: the daemon, and the tools around it.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"weft/cli/command"
	"weft/cli/plugin"
	"weft/cli/socket"
	"weft/cli/top"
	"weft/dataplane/control"
)

// Features returns the features of a build, anew for each system.
type Features = func() []control.Feature

// Main runs the program with the given features and further subcommands, and exits.
func Main(features Features, more ...*cobra.Command) {
	root := &cobra.Command{
		Use:           "weft",
		Short:         "weft routes and firewalls packets, a vector at a time",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(plugin.WithDir(features, runCommand), ctlCommand(), top.Command(), plugin.WithDir(features, checkCommand),
		plugin.WithDir(features, replayCommand), plugin.Command(), plugin.WithDir(features, explainCommand), captureCommand(), doctorCommand(), detachCommand(), versionCommand(), referenceCommand(features))
	root.AddCommand(processCommand(features))
	root.AddCommand(more...)
	for _, c := range root.Commands() {
		showUsage(c)
		for _, sub := range c.Commands() {
			showUsage(sub)
		}
	}
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, command.Printable(err.Error()))
		os.Exit(1)
	}
	os.Exit(0)
}

// showUsage makes a command that is given too few or too many arguments say which it takes.
func showUsage(c *cobra.Command) {
	if check := c.Args; check != nil {
		c.Args = func(c *cobra.Command, args []string) error {
			if err := check(c, args); err != nil {
				return fmt.Errorf("%w\nusage: %s %s", err, c.Parent().CommandPath(), c.Use)
			}
			return nil
		}
	}
}

// untilSignal returns a context that ends at the first interruption. A second one kills.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// withScript opens a file as a script.
func withScript(path string, use func(control.Script) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	return use(control.Script{Name: path, Text: file, Dir: dir, Stored: true, Who: socket.UserName(os.Getuid())})
}

func addJSONFlag(c *cobra.Command, asJSON *bool) {
	c.Flags().BoolVar(asJSON, "json", false, "print JSON, one document to a line")
}
