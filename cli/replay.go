package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/capture"
	"weft/nodes/iface"
	"weft/vector"
)

type replay struct {
	capture.Replay
	ins, outs, after    []string
	workers, vectorSize int
	trace               string
	ipfix               string
	against             string
	stateDir, learned   string
	asJSON, verify      bool
}

func replayCommand(features Features) *cobra.Command {
	var r replay
	c := &cobra.Command{
		Use:   "replay ([CONFIG] --in IFACE=FILE... | FILE...)",
		Short: "Run a configuration over captures, or just observe them, without privileges",
		RunE: func(c *cobra.Command, args []string) error {
			config, err := r.bind(args)
			if err != nil {
				return err
			}
			if r.against != "" {
				return r.compare(untilSignal(), features, config, output(c, r.asJSON))
			}
			return offline(&r.Replay, features(), dataplane.Options{Workers: r.workers, VectorSize: r.vectorSize}, r.stateDir,
				func(s *control.System) error { return r.run(untilSignal(), s, config, output(c, r.asJSON)) })
		},
	}
	f := c.Flags()
	f.StringArrayVar(&r.ins, "in", nil, "receive a capture, as `IFACE=FILE`; auto=FILE splits it by the route to each source")
	f.StringArrayVar(&r.outs, "out", nil, "write what an interface sends, as `IFACE=FILE`: pcapng if so named, else pcap")
	f.StringArrayVarP(&r.after, "exec", "e", nil, "run a `command` after the last packet, in place of the summary")
	f.StringVar(&r.against, "against", "", "list the flows that would fare differently under this `configuration`, and fail if there are any")
	f.StringVar(&r.ipfix, "ipfix", "", "write flow records and NAT events to this IPFIX `file`")
	f.IntVar(&r.workers, "workers", 1, "number of workers")
	f.IntVar(&r.vectorSize, "vector-size", vector.Size, "most packets in a vector")
	f.StringVar(&r.trace, "trace", "", "trace the first `N` packets, for -e 'show trace'; it takes all that follows 'trace add'")
	f.StringVar(&r.stateDir, "state-dir", "", "go on from the flows and port blocks in this `directory`, and leave them and their log there")
	f.StringVar(&r.learned, "learned", "", "for paired interfaces, a `file` that holds the daemon's 'show config learned'")
	f.BoolVar(&r.CheckMACs, "check-macs", false, "drop frames that are not for their interface's MAC")
	f.BoolVar(&r.verify, "verify-checksums", false, "drop packets whose TCP, UDP or ICMP checksum is wrong")
	f.BoolVar(&r.Offline.Overwrite, "overwrite", false, "let streams and IPFIX replace files that exist")
	f.BoolVar(&r.Offline.Connect, "connect", false, "let exports reach the collectors and brokers that the configuration names")
	addJSONFlag(c, &r.asJSON)
	return c
}

// bind sorts out the arguments, and returns the path of the configuration, if there is one.
func (r *replay) bind(args []string) (config string, err error) {
	if r.Inputs, err = bindings("--in", r.ins); err != nil {
		return "", err
	}
	if r.Outputs, err = bindings("--out", r.outs); err != nil {
		return "", err
	}
	switch {
	case len(args) == 0 && len(r.ins) == 0:
		return "", errors.New("give captures to observe, or a configuration and --in IFACE=FILE")
	case len(r.ins) == 0:
		for _, path := range args {
			r.Inputs = append(r.Inputs, capture.Binding{Interface: "monitor", Path: path})
		}
	case len(args) > 1:
		return "", errors.New("with --in, give one configuration, and each capture by its own --in")
	case len(args) == 1:
		config = args[0]
	}
	return config, checkWorkers(r.workers)
}

func bindings(flag string, values []string) (list []capture.Binding, err error) {
	for _, value := range values {
		name, path, _ := strings.Cut(value, "=")
		if name == "" || path == "" {
			return nil, fmt.Errorf("%s takes IFACE=FILE, not %q", flag, value)
		}
		list = append(list, capture.Binding{Interface: name, Path: path})
	}
	return list, nil
}

func (r *replay) run(ctx context.Context, system *control.System, config string, out control.Output) error {
	var o origin
	defer o.close()
	if err := o.openDir(r.stateDir, system.Language().Features(), slog.Default()); err != nil {
		return err
	}
	if err := r.configure(ctx, system, config); err != nil {
		return err
	}
	dir, _ := os.Getwd() // without one, relative paths fail by themselves
	script := func(line string) control.Script { return control.Script{Text: strings.NewReader(line), Dir: dir} }
	for _, line := range r.after { // a typing error should not cost a whole run
		if err := system.Language().Spell(line); err != nil {
			return fmt.Errorf("-e %q: %w", line, err)
		}
	}
	defer r.Close()
	if err := r.Open(system.Running()); err != nil {
		if _, unreadable := errors.AsType[*fs.PathError](err); len(r.ins) == 0 && !unreadable {
			return fmt.Errorf("%w; to run a configuration, give each capture as --in IFACE=FILE", err)
		}
		return err
	}
	failure := r.runFrom(ctx, &o, system)
	if len(r.after) == 0 {
		return errors.Join(failure, summarize(ctx, system, out, config == ""))
	}
	for _, line := range r.after {
		if err := system.Execute(ctx, script(line), out); err != nil {
			return errors.Join(failure, fmt.Errorf("-e %q: %w", line, err))
		}
	}
	return failure
}

// runFrom restores and saves the state, if there is a directory for it, by the captures' clock.
func (r *replay) runFrom(ctx context.Context, o *origin, system *control.System) error {
	if o.dir == nil || r.Start() == 0 {
		return errors.Join(r.Run(ctx, system.Engine), system.Finish())
	}
	if err := o.saved.Restore(system, r.Start()); err != nil {
		return err
	}
	failure := errors.Join(r.Run(ctx, system.Engine), system.Finish())
	return errors.Join(failure, o.dir.NewSaver(system, system.Engine.Worker(0).Now).Finish())
}

func (r *replay) configure(ctx context.Context, system *control.System, config string) (err error) {
	load := func(s control.Script) error { return system.Execute(ctx, s, control.Output{Writer: io.Discard}) }
	if config == "" {
		err = system.Configure(r.observing())
	} else {
		err = withScript(config, load)
	}
	if err == nil && r.learned != "" {
		err = withScript(r.learned, load)
	}
	if err == nil {
		err = system.Running().Config.Replayable()
	}
	if err != nil {
		return err
	}
	var extra strings.Builder
	if r.ipfix != "" {
		path, err := filepath.Abs(r.ipfix)
		if _, missing := os.Lstat(path); missing == nil && !r.Offline.Overwrite {
			return fmt.Errorf("%s exists; give --overwrite, or move it away", r.ipfix)
		} else if err != nil {
			return err
		}
		fmt.Fprintln(&extra, "ipfix add replay file", command.Quote(path))
	}
	for _, i := range iface.All(system.Running().Config) {
		if r.verify {
			fmt.Fprintln(&extra, "set interface checksums", i.Name, "verify")
		}
	}
	if err := system.Configure(extra.String()); err != nil || r.trace == "" {
		return err
	}
	return system.Execute(ctx, control.Script{Text: strings.NewReader("trace add " + r.trace)}, control.Output{Writer: io.Discard})
}

// observing returns the configuration of a replay that is given none: each input is a monitor.
func (r *replay) observing() string {
	config, made := "set conntrack history on\nset conntrack limit 16000000\n", map[string]bool{}
	for i := range r.Inputs {
		name := &r.Inputs[i].Interface
		if strings.EqualFold(*name, capture.Auto) { // there are no routes to split by
			*name = "monitor"
		}
		if !made[*name] {
			config += fmt.Sprintf("create interface pcap name %[1]s\nset interface mode %[1]s monitor\nset interface state %[1]s up\n", command.Quote(*name))
		}
		made[*name] = true
	}
	return config
}
