package wiretap

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"weft/cli/command"
	"weft/nodes/capture/pcap"
	"weft/nodes/iface"
	"weft/nodes/trace/decode"
	"weft/vector"
)

func (s *session) nameOf(i vector.Interface) string {
	return cmp.Or(iface.Name(s.call.System.Running().Config, i), "-")
}

func (c *copied) comment() string {
	if c.reason != "" {
		return c.node + ": dropped: " + c.reason
	}
	return c.node
}

// file gives pcapng.
func (s *session) file() command.Result {
	return command.Result{
		JSON: func(io.Writer) error { return errors.New("pcapng has no JSON form; leave out one of the two") },
		Text: func(w io.Writer) error {
			out := pcap.NewAnnotator(w)
			return s.stream(func(copies []copied, lost uint64) error {
				for i := range copies {
					c := &copies[i]
					out.Write(pcap.Annotated{
						Interface: s.nameOf(c.at), Time: c.time, Frame: c.frame, Length: c.length, Flags: uint32(c.direction), Comment: c.comment(),
					})
				}
				return out.Flush(lost)
			})
		},
	}
}

type row struct {
	Time      time.Time `json:"time"`
	Interface string    `json:"interface"`
	Node      string    `json:"node"`
	Reason    string    `json:"reason"`
	Frame     string    `json:"frame"`
	Lost      uint64    `json:"lost_before"` // copies, since the row before
}

// listing gives a line, or an element of an array, for each packet.
func (s *session) listing() command.Result {
	each := func(use func(row) error, flush func() error) error {
		var unreported uint64
		return s.stream(func(copies []copied, lost uint64) error {
			for _, c := range copies {
				frame := decode.Headers(c.frame, int(c.length)).String()
				if err := use(row{time.Unix(0, c.time).UTC(), s.nameOf(c.at), c.node, c.reason, frame, unreported}); err != nil {
					return err
				}
				unreported = 0
			}
			unreported += lost
			return flush()
		})
	}
	return command.Result{
		JSON: func(w io.Writer) error {
			var failure error
			err := command.Table(func(yield func(row) bool) {
				failure = each(func(r row) error {
					if !yield(r) {
						return io.ErrClosedPipe
					}
					return nil
				}, func() error { return nil })
			}).JSON(w)
			return cmp.Or(err, failure)
		},
		Text: func(w io.Writer) error {
			out := bufio.NewWriter(w)
			return each(func(r row) error {
				if r.Lost > 0 {
					fmt.Fprintln(out, r.Lost, "copies were lost here")
				}
				place := command.Printable((&copied{node: r.Node, reason: r.Reason}).comment())
				_, err := fmt.Fprintf(out, "%s %s [%s] %s\n", r.Time.Format("15:04:05.000000"), r.Interface, place, r.Frame)
				return err
			}, out.Flush)
		},
	}
}
