// Package bench measures the real graph, built from ordinary commands, on generated packets.
package bench

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft/cli/command"
	"weft/dataplane/control"
)

// Scenario is a named workload.
type Scenario struct {
	Name, Help string
	workload   func(*rand.Rand) workload
	timing     func(*run, settings) []float64 // of the rounds; the steady state if nil
	onRequest  bool                           // it runs only if it is named
	brief      bool                           // its point is the loading, so few packets follow
}

// Scenarios lists them all.
func Scenarios() []Scenario {
	const stateful = "firewall add permit from lan src 10.0.0.0/8\n"
	const carrier = "nat44 add address 198.19.0.0/24\nset conntrack limit 10000000\n"
	const gateway = "nat44 add address 198.19.0.1 - 198.19.0.64\nset interface nat44 in lan out wan\n"
	return []Scenario{
		{Name: "ip4-1k", Help: "1,000 routes", workload: routing(1000, false)},
		{Name: "ip4-1m", Help: "1M routes of Internet-like lengths, random destinations", workload: routing(1_000_000, false)},
		{Name: "ip6-200k", Help: "200k IPv6 routes", workload: routing(200_000, true)},
		{Name: "acl-10", Help: "10 stateless 5-tuple rules", workload: accessList(10)},
		{Name: "acl-1k", Help: "1,000 stateless 5-tuple rules", workload: accessList(1000)},
		{Name: "acl-10k", Help: "10,000 stateless 5-tuple rules", workload: accessList(10_000)},
		{Name: "blocklist-1m", Help: "one rule with a set of 1M prefixes, which no packet is in", workload: blocklist(1_000_000)},
		{Name: "firewall-10k", Help: "10k established UDP flows", workload: flows(10_000, stateful)},
		{Name: "firewall-1m", Help: "1M established UDP flows", workload: flows(1_000_000, stateful)},
		{Name: "nat-10k", Help: "10k established UDP flows through a NAT", workload: translated(flows(10_000, gateway))},
		{Name: "nat-1m", Help: "1M established UDP flows through a NAT", workload: translated(flows(1_000_000, gateway))},
		{Name: "nat-10m", Help: "10M established UDP flows through a NAT; see memory_mb", workload: translated(flows(10_000_000, gateway+carrier)), onRequest: true},
		{Name: "nat-new", Help: "every packet opens a flow through a NAT, up to 1M", workload: translated(flows(1_000_000, gateway)), timing: (*run).timeOpening},
		{Name: "nat-expire", Help: "1M translated flows expire at once; the cost is per flow, and see longest_step_us", workload: translated(flows(1_000_000, gateway)), timing: (*run).timeExpiry},
		{Name: "routes-load", Help: "1M `ip route add` lines; see load_seconds and memory_mb", workload: routing(1_000_000, false), brief: true},
	}
}

// Command returns the bench subcommand.
func Command(features func() []control.Feature) *cobra.Command {
	s := settings{features: features}
	var asJSON bool
	var profile string
	c := &cobra.Command{
		Use:   "bench [SCENARIO...]",
		Short: "Measure the cost per packet on one core, in memory",
		Long:  "Measure the cost per packet on one core, in memory. It fails unless every packet comes out right.\n\nScenarios:\n",
		RunE: func(c *cobra.Command, names []string) error {
			scenarios, err := choose(names)
			if err != nil {
				return err
			}
			if s.rounds < 1 || s.rounds > 1000 || s.packets < 1 {
				return errors.New("--rounds must be from 1 to 1000, and --packets at least 1")
			}
			if profile != "" {
				stop, err := startProfile(profile)
				if err != nil {
					return err
				}
				defer stop()
			}
			results, err := s.measureAll(scenarios, c.ErrOrStderr())
			return errors.Join(err, control.Output{Writer: c.OutOrStdout(), JSON: asJSON}.Print(command.Table(slices.Values(results))))
		},
	}
	for _, scenario := range Scenarios() {
		c.Long += fmt.Sprintf("  %-14s %s\n", scenario.Name, scenario.Help)
	}
	c.Flags().Uint64Var(&s.seed, "seed", 1, "seed of the routes, rules and packets")
	c.Flags().IntVar(&s.rounds, "rounds", 9, "number of timed rounds, of which the median is reported")
	c.Flags().IntVar(&s.packets, "packets", 2_048_000, "packets in a round")
	c.Flags().StringVar(&profile, "profile", "", "write a CPU profile to this `file`")
	c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return c
}

func choose(names []string) (chosen []Scenario, err error) {
	all := Scenarios()
	if len(names) == 0 {
		return slices.DeleteFunc(all, func(s Scenario) bool { return s.onRequest }), nil
	}
	for _, name := range names {
		i := slices.IndexFunc(all, func(s Scenario) bool { return strings.EqualFold(s.Name, name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; `weft bench --help` lists them", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (s settings) measureAll(scenarios []Scenario, progress io.Writer) (results []Result, err error) {
	for i, scenario := range scenarios {
		if term.IsTerminal(int(os.Stderr.Fd())) {
			fmt.Fprintf(progress, "%d/%d %s\n", i+1, len(scenarios), scenario.Name)
		}
		own := s
		if scenario.brief {
			own.rounds = 1
		}
		result, err := own.measure(scenario)
		if err != nil {
			return results, err
		}
		results = append(results, result)
	}
	return results, nil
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
