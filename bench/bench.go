// Package bench measures the real graph, built from ordinary commands, on generated packets, alone
// or beside VPP.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Command returns the bench subcommand.
func Command(features func() []control.Feature) *cobra.Command {
	s := settings{features: features}
	var asJSON bool
	var profile, chartPath string
	c := &cobra.Command{
		Use:   "bench [SCENARIO...]",
		Short: "Measure the cost per packet on one core, in memory",
		Long: "Measure the cost per packet on one core, in memory. It fails unless every packet comes out right.\n" +
			"With no scenario it runs those that have a target, and `all` adds the rest but for those marked *.\n\nScenarios:\n",
		RunE: func(c *cobra.Command, names []string) error {
			scenarios, err := choose(names)
			switch {
			case err != nil:
				return err
			case s.rounds < 1 || s.rounds > 1000 || s.packets < 2:
				return errors.New("--rounds must be from 1 to 1000, and --packets at least 2")
			case chartPath != "" && s.vpp == "":
				return errors.New("--chart needs --vpp")
			case profile != "":
				stop, err := startProfile(profile)
				if err != nil {
					return err
				}
				defer stop()
			}
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop)
			results, err := s.measureAll(ctx, scenarios, c.ErrOrStderr())
			if err == nil && chartPath != "" {
				err = os.WriteFile(chartPath, chart(results), 0o644)
			}
			if len(results) == 0 {
				return err
			}
			return errors.Join(err, control.Output{Writer: c.OutOrStdout(), JSON: asJSON}.Print(s.table(results)))
		},
	}
	for _, scenario := range Scenarios() {
		if scenario.large {
			scenario.Name += " *"
		}
		c.Long += fmt.Sprintf("  %-15s %s\n", scenario.Name, scenario.Help)
	}
	c.Flags().Uint64Var(&s.seed, "seed", 1, "seed of the routes, rules and packets")
	c.Flags().IntVar(&s.rounds, "rounds", 9, "number of timed rounds, of which the median is reported")
	c.Flags().IntVar(&s.packets, "packets", 2_048_000, "packets in a round")
	c.Flags().StringVar(&s.vpp, "vpp", "", "give the VPP that is installed under this `prefix` every other round; it needs root")
	c.Flags().StringVar(&chartPath, "chart", "", "draw the ratios to VPP in this SVG `file`")
	c.Flags().StringVar(&profile, "profile", "", "write a CPU profile to this `file`")
	c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return c
}

func choose(names []string) (chosen []Scenario, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(Scenarios(), func(s Scenario) bool { return s.Target == 0 }), nil
	}
	for _, name := range names {
		named := slices.DeleteFunc(Scenarios(), func(s Scenario) bool {
			return !strings.EqualFold(s.Name, name) && (s.large || !strings.EqualFold(name, "all"))
		})
		if len(named) == 0 {
			return nil, fmt.Errorf("there is no scenario %q; `weft bench --help` lists them", name)
		}
		chosen = append(chosen, named...)
	}
	return chosen, nil
}

func (s settings) measureAll(ctx context.Context, scenarios []Scenario, progress io.Writer) (results []Comparison, err error) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		progress = io.Discard
	}
	const erase = "\r\x1b[K"
	defer fmt.Fprint(progress, erase)
	for i, scenario := range scenarios {
		s.progress = func(step string) {
			fmt.Fprintf(progress, "%s%d/%d %s: %s", erase, i+1, len(scenarios), scenario.Name, step)
		}
		result, err := s.measure(ctx, scenario)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
}

func (s settings) table(results []Comparison) command.Result {
	if s.vpp != "" {
		return command.Table(slices.Values(results))
	}
	var ours []Result
	for _, c := range results {
		ours = append(ours, c.ours)
	}
	return command.Table(slices.Values(ours))
}

func startProfile(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() {
		pprof.StopCPUProfile()
		_ = file.Close()
	}, pprof.StartCPUProfile(file)
}
