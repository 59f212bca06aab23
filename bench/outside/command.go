// Package outside measures running dataplanes as a tester on a wire would: by what they do with the
// packets of a generator in another process.
package outside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"weft/bench/outside/generator"
	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/memif/protocol"
	"weft/test/lab"
)

// The command, and the hidden ones under it by which it starts its own processes.
const commandName, generateRole, mirrorRole = "bench-wire", "generate", "mirror"

// bench is one run of the command.
type bench struct {
	vpp                      string
	trial                    time.Duration
	steps, churnSteps, tries int
	ringSize, bufferSize     int
	routes, flows            int
	rate                     float64
	cpus                     []int

	binary    string
	placement placement
	began     time.Time
	progress  io.Writer
	report    report
}

// longTrial is the time of one that is at a fixed rate.
func (b *bench) longTrial() time.Duration { return 4 * b.trial }

const help = `Measure a running weft from outside, with a paced generator on another core.

Parts (all by default):
  rate   over memif, the highest loss-free rate for 64-byte, IMIX and 1500-byte packets
  churn  over memif, the same and latency while the control plane lists flows and loads routes
  veth   over AF_XDP, rate, CPU per packet and latency beside Linux; it needs root
  watch  over memif, what an open page and a scrape of the metrics cost

The subjects "mirror" and "wire" do no routing, and so show what the generator can do.
No packet leaves shared memory, or the network namespaces that the command makes.`

// Command returns the bench-wire subcommand.
func Command() *cobra.Command {
	b, asJSON := &bench{}, false
	c := &cobra.Command{
		Use: commandName + " [rate] [churn] [veth] [watch]", Short: "Measure loss-free rate and latency from outside, over memif and veth", Long: help,
		ValidArgs: []string{"rate", "churn", "veth", "watch"}, Args: cobra.OnlyValidArgs,
		RunE: func(c *cobra.Command, parts []string) error {
			if len(parts) == 0 {
				parts = c.ValidArgs
			}
			if err := b.prepare(parts); err != nil {
				return err
			}
			b.progress = c.ErrOrStderr()
			err := b.run(c.Context(), parts)
			return errors.Join(err, control.Output{Writer: c.OutOrStdout(), JSON: asJSON}.Print(command.Document(b.report, b.report.write)))
		},
	}
	f := c.Flags()
	f.StringVar(&b.vpp, "vpp", "", "also measure the VPP that is installed under this `prefix`")
	f.BoolVar(&asJSON, "json", false, "print JSON")
	f.IntSliceVar(&b.cpus, "cpus", nil, "`list` of the CPUs of the generator, the worker and, if there is a third, the control plane")
	f.DurationVar(&b.trial, "trial", 500*time.Millisecond, "length of a trial in a search; one at a fixed rate is four times as long")
	f.IntVar(&b.steps, "steps", 8, "steps of a search for a loss-free rate")
	f.IntVar(&b.tries, "tries", 3, "trials that must all lose packets for a step to fail, except under churn")
	f.IntVar(&b.churnSteps, "churn-steps", 7, "steps of the search under churn, each of which loads the routes")
	f.IntVar(&b.ringSize, "ring-size", 4096, "slots in the memif ring to the dataplane; the ring back has twice as many")
	f.IntVar(&b.bufferSize, "buffer-size", 0, "least `bytes` in a slot (default: what the longest packet needs)")
	f.IntVar(&b.routes, "routes", 1_000_000, "routes to load under churn")
	f.IntVar(&b.flows, "flows", 10_000, "flows to list under churn")
	f.Float64Var(&b.rate, "rate", 1, "`Mpps` at which latency is measured under churn")
	c.AddCommand(&cobra.Command{
		Use: generateRole, Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return generator.Serve(c.Context(), os.Stdin, os.Stdout) },
	}, &cobra.Command{
		Use: mirrorRole + " SOCKET", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			return generator.Mirror(c.Context(), args[0], func() { fmt.Println("{}") })
		},
	})
	return c
}

func bounded[T int | float64 | time.Duration](flag string, value, low, high T) error {
	if value >= low && value <= high {
		return nil
	}
	return fmt.Errorf("--%s must be from %v to %v", flag, low, high)
}

// prepare finds whatever would stop the run before it takes any time.
func (b *bench) prepare(parts []string) (err error) {
	if err := errors.Join(
		bounded("trial", b.trial, time.Millisecond, time.Minute), bounded("steps", b.steps, 1, 20),
		bounded("tries", b.tries, 1, 10), bounded("churn-steps", b.churnSteps, 1, 20),
		bounded("ring-size", b.ringSize, 256, protocol.MaxRingSize/2), bounded("buffer-size", b.bufferSize, 0, 16384),
		bounded("routes", b.routes, 1, generator.MaxRoutes-baseRoutes), bounded("flows", b.flows, 1, 1_000_000),
		bounded("rate", b.rate, 0.001, 100),
	); err != nil {
		return err
	}
	if bits.OnesCount(uint(b.ringSize)) != 1 {
		return errors.New("--ring-size must be a power of two")
	}
	if slices.Contains(parts, "veth") {
		host, err := lab.NewHost()
		if err != nil {
			return fmt.Errorf("the part veth needs root, unlike `weft %s rate churn`: %w", commandName, err)
		}
		_ = host.Close()
	}
	if b.placement, err = place(b.cpus); err != nil {
		return err
	}
	b.binary, err = os.Executable()
	return err
}

func (b *bench) run(ctx context.Context, parts []string) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// The programs that give commands are started from here, and must not disturb the worker.
	if err := confine(os.Getpid(), b.placement.Control); err != nil {
		return err
	}
	b.began = time.Now()
	measure := map[string]func(context.Context, *report) error{"rate": b.measureRates, "churn": b.measureChurn, "veth": b.measureVeth, "watch": b.measureWatching}
	for _, part := range parts {
		if err := measure[part](ctx, &b.report); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return nil
}
