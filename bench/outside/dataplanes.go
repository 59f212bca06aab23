package outside

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"weft/bench/outside/generator"
	"weft/bench/vpp"
	"weft/test/lab"
)

// The router's addresses.
const lanAddress, wanAddress = "10.0.0.1/8", "198.18.0.1/24"

// routing sets up two interfaces, in words that weft and VPP share.
func routing(lan, wan string) string {
	return fmt.Sprintf(`set interface mac address %[1]s %[3]v
set interface mac address %[2]s %[4]v
set interface ip address %[1]s %[5]s
set interface ip address %[2]s %[6]s
set interface state %[1]s up
set interface state %[2]s up
set ip neighbor %[2]s %[7]s %[8]v static
`, lan, wan, generator.MAC(generator.LanMAC), generator.MAC(generator.WanMAC), lanAddress, wanAddress,
		generator.Gateway, generator.MAC(generator.GatewayMAC))
}

// dataplanes names those that are compared.
func (b *bench) dataplanes() []string {
	if b.vpp == "" {
		return []string{weftName}
	}
	return []string{weftName, vppName}
}

func (b *bench) startDataplane(ctx context.Context, s *subject, config string) error {
	if s.name == vppName {
		return b.startVPP(ctx, s, config)
	}
	return b.startWeft(ctx, s, config)
}

func (b *bench) startWeft(ctx context.Context, s *subject, config string) error {
	flags := []string{"--cpus", fmt.Sprint(s.Worker)}
	if s.host == nil {
		flags = append(flags, "--http", "127.0.0.1:0")
	}
	d, err := lab.NewDaemon(b.binary, s.dir, config, flags...)
	if err != nil {
		return err
	}
	d.Env = append(os.Environ(), "GODEBUG=gctrace=1,"+os.Getenv("GODEBUG"))
	d.SysProcAttr.Pdeathsig = syscall.SIGKILL // a paused process heeds no other
	err = d.Start(ctx, s.host)
	if d.Process != nil {
		s.onClose(func() { _ = d.Stop(syscall.SIGKILL) }) // which it reports
	}
	if err != nil {
		return err
	}
	s.pid, s.collections = d.Process.Pid, func() int { return strings.Count("\n"+d.Log(), "\ngc ") }
	s.log = d.Log
	s.ctl = func(ctx context.Context, line string) (string, error) { return d.Ctl(ctx, line) }
	if s.Control == s.Worker { // otherwise its control plane belongs where it was started
		return confine(s.pid, s.Worker)
	}
	return nil
}

// startVPP has the main thread forward if there is only one CPU for it and a worker.
func (b *bench) startVPP(ctx context.Context, s *subject, config string) error {
	options := vpp.Options{Prefix: b.vpp, CPU: s.Control, Within: func(start func() error) error {
		return within(s.host, func() error { // on a thread that ends with VPP
			if err := unix.SchedSetaffinity(0, cpuSet(s.Control, s.Worker)); err != nil {
				return err
			}
			return start()
		})
	}}
	if s.Control != s.Worker {
		options.Workers = []int{s.Worker}
	}
	p, err := vpp.Start(ctx, options)
	if err != nil {
		return err
	}
	s.onClose(p.Stop)
	s.pid, s.ctl = p.PID, p.Ctl
	if !p.HugePages {
		b.warn("VPP ran without huge pages for its heap, since too few were free.")
	}
	_, err = p.Exec(ctx, config)
	return err
}
