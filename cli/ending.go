package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"weft/dataplane/control"
)

// closePatience is far more than giving devices back takes.
const closePatience = 10 * time.Second

// closeOrLeave closes a system, but does not wait for ever for a slow node. The kernel clears up the rest.
func closeOrLeave(system *control.System) error {
	closed := make(chan error, 1)
	go func() { closed <- system.Close() }()
	select {
	case err := <-closed:
		return err
	case <-time.After(closePatience):
		return errors.New("a node has not finished its work; leaving without it")
	}
}

// exitIfStuck ends the process when it is told to stop while a worker cannot.
func exitIfStuck(ctx context.Context, system *control.System, log *slog.Logger) {
	context.AfterFunc(ctx, func() {
		if err := system.Engine.Stuck(); err != nil {
			log.Error("cannot stop in order, so this counts as a kill", "cause", err)
			os.Exit(1)
		}
	})
}
