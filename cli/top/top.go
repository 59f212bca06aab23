// Package top is `weft top`: rates, live in the terminal.
package top

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"weft/cli/command"
	"weft/cli/socket"
)

type watcher struct {
	client *socket.Client
	every  time.Duration
	count  int
}

// Command returns `weft top`.
func Command() *cobra.Command {
	var path string
	var w watcher
	c := &cobra.Command{
		Use:   "top",
		Short: "Show the rates of interfaces, nodes and drops, live; q leaves",
		Args:  cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if w.every < 100*time.Millisecond || w.count < 0 {
				return errors.New("--every must be at least 100ms, and --count cannot be negative")
			}
			w.client = socket.NewClient(path)
			ctx, stop := signal.NotifyContext(c.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			first, err := read(ctx, w.client)
			if err != nil {
				return err
			} else if w.count == 0 && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
				return w.onScreen(ctx, first)
			}
			return w.watch(ctx, first, func(view func(rows int) string, err error) error {
				if err == nil {
					_, err = fmt.Fprintln(c.OutOrStdout(), view(0))
				}
				return err
			})
		},
	}
	c.Flags().StringVar(&path, "socket", socket.DefaultPath, "`path` of the control socket")
	c.Flags().DurationVar(&w.every, "every", time.Second, "`time` between readings")
	c.Flags().IntVar(&w.count, "count", 0, "print this `number` of readings as plain text, and end")
	return c
}

// watch shows each reading against the one before. A view takes the rows that it must fit in, or 0.
func (w *watcher) watch(ctx context.Context, last *reading, show func(view func(rows int) string, err error) error) error {
	ticker := time.NewTicker(w.every)
	defer ticker.Stop()
	for shown := 0; w.count == 0 || shown < w.count; shown++ {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		now, err := read(ctx, w.client)
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if failure := show(func(rows int) string { return render(last, now, rows) }, err); failure != nil {
			return failure
		} else if err == nil {
			last = now
		}
	}
	return nil
}

// onScreen outlasts a restart of the daemon, and leaves the terminal as it was.
func (w *watcher) onScreen(ctx context.Context, first *reading) error {
	saved, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return err
	}
	const enter, leave = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l" // another screen, no cursor, no wrapping
	fmt.Print(enter)
	defer func() {
		fmt.Print(leave)
		_ = term.Restore(int(os.Stdin.Fd()), saved) // it fails only if the terminal has gone
	}()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	go func() {
		defer quit()
		for key := make([]byte, 1); !strings.ContainsAny(string(key), "qQ\x03\x04"); {
			if _, err := os.Stdin.Read(key); err != nil {
				return
			}
		}
	}()
	show := func(view func(rows int) string, err error) error {
		_, height, _ := term.GetSize(int(os.Stdout.Fd()))
		text := command.Printable(fmt.Sprint(err))
		if err == nil {
			text = view(height)
		}
		_, err = io.WriteString(os.Stdout, "\x1b[H"+strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\x1b[K\r\n")+"\x1b[J")
		return err
	}
	if err := show(func(rows int) string { return render(first, first, rows) }, nil); err != nil {
		return err
	}
	return w.watch(ctx, first, show)
}
