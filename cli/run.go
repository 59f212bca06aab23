package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"weft/cli/socket"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

const defaultBuffers = 32768

type daemon struct {
	socket, group, cpus, stateDir string
	workers, buffers              int
}

func runCommand(features Features) *cobra.Command {
	var d daemon
	c := &cobra.Command{
		Use:   "run [CONFIG]",
		Short: "Run the daemon, in the foreground",
		Long: "Run the daemon, in the foreground, until SIGTERM or SIGINT. SIGHUP applies CONFIG again.\n" +
			"AF_XDP interfaces need CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF and CAP_IPC_LOCK.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(c *cobra.Command, args []string) error {
			if !c.Flags().Changed("workers") {
				d.workers = 0
			} else if err := checkWorkers(d.workers); err != nil {
				return err
			}
			return d.run(features(), args)
		},
	}
	c.Flags().StringVar(&d.socket, "socket", socket.DefaultPath, "`path` of the control socket")
	c.Flags().StringVar(&d.group, "group", "", "let this `group` use the control socket too, with the daemon's powers")
	c.Flags().IntVar(&d.workers, "workers", 1, "number of workers; with --cpus, one for each")
	c.Flags().StringVar(&d.cpus, "cpus", "", "`list` of CPUs for the workers, as in 2,4-7 (default: the last ones allowed)")
	c.Flags().StringVar(&d.stateDir, "state-dir", "", "`directory` for what must outlast the daemon: the log of NAT port blocks")
	c.Flags().IntVar(&d.buffers, "buffers", 0, "number of 2 kB packet buffers (default 32768, and 512 for each worker)")
	return c
}

func (d *daemon) run(features []control.Feature, config []string) (err error) {
	ctx, log := untilSignal(), slog.New(slog.NewTextHandler(os.Stderr, nil))
	signal.Ignore(syscall.SIGPIPE) // a lost log must not stop the traffic
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	cpus, err := placeWorkers(d.workers, d.cpus, log)
	if err != nil {
		return err
	}
	// Workers keep their processors, so the rest of the program needs some of its own. Setting the
	// number also stops the runtime from changing it, which would halt the workers.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), len(cpus)+2))

	listener, err := socket.Reserve(d.socket, d.group)
	if err != nil {
		return err
	}
	defer listener.Close()
	pool, err := d.newPool(len(cpus))
	if err != nil {
		return err
	}
	options := dataplane.Options{Pool: pool, Workers: len(cpus), Log: log}
	_, _ = rand.Read(options.Seed[:]) // it cannot fail
	system, err := control.NewSystem(features, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	system.StateDir = d.stateDir
	if err := system.Engine.Start(cpus); err != nil {
		return err
	}
	for _, path := range config {
		err := withScript(path, func(s control.Script) error {
			system.StartupFile, system.StartupDir = s.Name, s.Dir
			return system.Execute(ctx, s, control.Output{Writer: io.Discard})
		})
		if err != nil {
			return err
		}
	}
	go reloadOn(ctx, hangups, system, log)
	log.Info("running", "socket", d.socket, "cpus", cpus)
	return listener.Serve(ctx, system, log)
}

func (d *daemon) newPool(workers int) (*vector.Pool, error) {
	cached := workers * vector.CacheSize
	if d.buffers == 0 {
		d.buffers = defaultBuffers + cached
	}
	if least := cached + 4096; d.buffers < least {
		return nil, fmt.Errorf("--buffers must be at least %d for %d workers", least, workers)
	}
	return vector.NewPool(d.buffers)
}

func checkWorkers(n int) error {
	if n < 1 || n > dataplane.MaxWorkers {
		return fmt.Errorf("--workers must be from 1 to %d", dataplane.MaxWorkers)
	}
	return nil
}
