// Package plugin is the tools for plugins: `weft plugin new`, `weft plugin build` and --plugin-dir.
package plugin

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"weft/dataplane/control"
	"weft/nodes/plugins"
)

// Command returns `weft plugin`.
func Command() *cobra.Command {
	var source, output string
	create := &cobra.Command{
		Use:   "new NAME",
		Short: "Make a directory with a module for a plugin: a node, a command and a test",
		Args:  cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if err := scaffold(args[0], source); err != nil {
				return err
			}
			_, err := fmt.Fprintf(c.OutOrStdout(), "cd %s\ngo test\nweft plugin build\n", args[0])
			return err
		},
	}
	compile := &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build a plugin to match this binary, and print its path",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			path, err := build(c.Context(), cmp.Or(append(args, ".")...), source, output)
			if err == nil {
				_, err = fmt.Fprintln(c.OutOrStdout(), path)
			}
			return err
		},
	}
	compile.Flags().StringVarP(&output, "output", "o", "", "`file` to write (default: in DIR, its name with .so)")
	root := &cobra.Command{Use: "plugin (new | build)", Short: "Start or build a plugin", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	for _, c := range []*cobra.Command{create, compile} {
		c.Flags().StringVar(&source, "source", "", "`directory` of weft's source (default: where this binary was built)")
		root.AddCommand(c)
	}
	return root
}

// WithDir makes a command that has --plugin-dir, and whose features include that directory's.
func WithDir(features func() []control.Feature, command func(func() []control.Feature) *cobra.Command) *cobra.Command {
	var dir string
	var all []control.Feature
	c := command(func() []control.Feature { return all })
	c.Flags().StringVar(&dir, "plugin-dir", "", "load the .so files in this `directory` first")
	c.PreRunE = func(*cobra.Command, []string) (err error) {
		if all = features(); dir != "" {
			all, err = plugins.Install(all, dir)
		}
		return err
	}
	return c
}
