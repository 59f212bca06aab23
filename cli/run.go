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
	"weft/cli/web"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

const defaultBuffers = 32768

type daemon struct {
	socket, group, cpus, stateDir string
	workers, buffers              int
	takeover                      bool
	http                          web.Options
}

func runCommand(features Features) *cobra.Command {
	var d daemon
	var logs logging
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
			return logs.with(func(log *slog.Logger) error { return d.run(features(), args, log) })
		},
	}
	c.Flags().StringVar(&d.socket, "socket", socket.DefaultPath, "`path` of the control socket")
	c.Flags().StringVar(&d.group, "group", "", "let this `group` use the control socket too, with the daemon's powers")
	c.Flags().IntVar(&d.workers, "workers", 1, "number of workers; with --cpus, one for each")
	c.Flags().StringVar(&d.cpus, "cpus", "", "`list` of CPUs for the workers, as in 2,4-7 (default: the last ones allowed)")
	c.Flags().StringVar(&d.stateDir, "state-dir", "", "`directory` for what must outlast the daemon: flows, NAT mappings, port blocks and their log")
	c.Flags().BoolVar(&d.takeover, "takeover", false, "replace the daemon at --socket and lose no packet; without CONFIG, keep its configuration")
	c.Flags().IntVar(&d.buffers, "buffers", 0, "number of 2 kB packet buffers (default 32768, and 512 for each worker)")
	addHTTPFlags(c, &d.http)
	logs.addFlags(c)
	return c
}

func (d *daemon) run(features []control.Feature, config []string, log *slog.Logger) (err error) {
	ctx := untilSignal()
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
	defer collectRarely()()

	var o origin
	defer o.close()
	if d.takeover {
		err = d.inherit(ctx, &o, features, len(cpus), len(config) == 0, log)
	} else {
		err = d.startAfresh(&o, features, len(cpus), log)
	}
	if err == nil {
		err = d.listenHTTP(&o)
	}
	if err != nil {
		return err
	}
	options := dataplane.Options{Pool: o.pool, Workers: len(cpus), PathSeed: pathSeed(d.socket), Log: log}
	_, _ = rand.Read(options.Seed[:]) // it cannot fail
	system, err := control.NewSystem(o.features(features), options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, closeOrLeave(system)) }()
	exitIfStuck(ctx, system, log)
	system.StateDir, system.Revised = d.stateDir, logRevisions(log)
	o.prepareHTTP(system, log)
	start := func() error { return system.Engine.Start(cpus) }
	if err := start(); err != nil {
		return err
	}
	if o.hasState() { // starting has shown that the workers can be pinned, which must not fail later
		system.Engine.Stop()
	}
	load := func(s control.Script) error { return system.Execute(ctx, s, control.Output{Writer: io.Discard}) }
	if len(config) > 0 {
		err = withScript(config[0], func(s control.Script) error {
			system.StartupFile, system.StartupDir = s.Name, s.Dir
			return load(s)
		})
	} else if d.takeover {
		system.StartupFile, system.StartupDir = o.predecessor.StartupFile, o.predecessor.StartupDir
		err = load(o.predecessor.Running())
	}
	if err == nil && d.takeover && len(config) > 0 && system.Latest().Number == 0 { // it may be half written
		err = fmt.Errorf("cannot take over: %s has no configuration in it", config[0])
	}
	if err == nil && o.hasState() {
		err = o.resume(system, start, log)
	}
	if err != nil {
		return err
	}
	go reloadOn(ctx, hangups, system, log)
	log.Info("running", "socket", d.socket, "cpus", cpus)
	return o.serve(ctx, system, start, log)
}

func (d *daemon) newPool(workers int) (*vector.Pool, error) {
	if d.buffers == 0 {
		d.buffers = defaultBuffers + workers*vector.CacheSize
	}
	if err := d.checkBuffers(workers); err != nil {
		return nil, err
	}
	return vector.NewPool(d.buffers)
}

func (d *daemon) checkBuffers(workers int) error {
	if least := workers*vector.CacheSize + 4096; d.buffers < least {
		return fmt.Errorf("--buffers must be at least %d for %d workers", least, workers)
	}
	return nil
}

func checkWorkers(n int) error {
	if n < 1 || n > dataplane.MaxWorkers {
		return fmt.Errorf("--workers must be from 1 to %d", dataplane.MaxWorkers)
	}
	return nil
}
