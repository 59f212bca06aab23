package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"weft/cli/socket"
	"weft/dataplane/control"
	"weft/nodes/capture/pcap"
)

func captureCommand() *cobra.Command {
	var path string
	var files rotation
	c := &cobra.Command{
		Use:   "capture [interface IFACE] [rx | tx] [node NODE] [drops] [reason TEXT] [count N] [for TIME] [snaplen N] [FILTER]",
		Short: "Copy packets out of the daemon, as pcapng with the node and reason attached to each",
		Example: "  weft capture interface wan port 53 | tshark -r -\n" +
			"  weft capture drops -w drops.pcapng --rotate-mb 100 --keep 10",
		RunE: func(c *cobra.Command, words []string) error {
			if files.megabytes < 0 || files.keep < 0 || files.megabytes > 0 && files.name == "" || files.keep > 0 && files.megabytes == 0 {
				return errors.New("--keep needs --rotate-mb, which needs --write, and neither can be negative")
			}
			ctx, line, out := untilSignal(), "capture pcapng ", output(c, false)
			relay := &pcap.Relay{Next: files.next}
			_, onTerminal := out.Writer.(terminal)
			if files.stdout = out.Writer; files.name == "" && onTerminal {
				line = "capture "
			} else {
				out.Writer = relay
			}
			err := socket.NewClient(path).Execute(ctx, control.Script{Text: strings.NewReader(line + joinWords(words))}, out)
			if ctx.Err() != nil {
				err = nil
			}
			if files.begun > 0 && (err == nil || relay.Packets > 0) {
				fmt.Fprintf(c.ErrOrStderr(), "%d packets captured, %d copies lost\n", relay.Packets, relay.Lost)
			}
			return errors.Join(err, files.close())
		},
	}
	c.Flags().StringVar(&path, "socket", socket.DefaultPath, "`path` of the control socket")
	c.Flags().StringVarP(&files.name, "write", "w", "", "write to this `file`, which must not exist, in place of standard output")
	c.Flags().Int64Var(&files.megabytes, "rotate-mb", 0, "start another file, numbered, after so many megabytes")
	c.Flags().IntVar(&files.keep, "keep", 0, "delete all but the latest `N` of this run's files")
	return c
}

// rotation is the files of one capture.
type rotation struct {
	name      string
	megabytes int64
	keep      int
	stdout    io.Writer

	begun int
	open  [2]*os.File // the relay may still write to the one before
}

// next is [pcap.Relay.Next].
func (r *rotation) next(written int64) (_ io.Writer, err error) {
	if r.begun > 0 && (r.megabytes == 0 || written < r.megabytes*1e6) {
		return nil, nil
	} else if r.begun++; r.name == "" || r.name == "-" {
		r.megabytes = 0
		return r.stdout, nil
	}
	if r.keep > 0 && r.begun > r.keep {
		_ = os.Remove(r.numbered(r.begun - r.keep)) // it may have been moved away
	}
	if r.open[1] != nil {
		err = r.open[1].Close()
	}
	file, failure := os.OpenFile(r.numbered(r.begun), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	r.open = [2]*os.File{file, r.open[0]}
	return file, errors.Join(err, failure)
}

func (r *rotation) numbered(n int) string {
	if r.megabytes == 0 {
		return r.name
	}
	extension := filepath.Ext(r.name)
	return fmt.Sprintf("%s-%05d%s", strings.TrimSuffix(r.name, extension), n, extension)
}

func (r *rotation) close() (err error) {
	for _, file := range r.open {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	return err
}
