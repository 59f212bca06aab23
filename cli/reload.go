package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"strings"

	"weft/dataplane/control"
)

// reloadOn applies the start-up file at each signal.
func reloadOn(ctx context.Context, signals <-chan os.Signal, system *control.System, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		script := control.Script{Text: strings.NewReader("config apply"), Who: "SIGHUP"}
		if err := system.Execute(ctx, script, control.Output{Writer: io.Discard}); err != nil {
			log.Error("SIGHUP changed nothing", "cause", err)
		} else {
			log.Info("applied", "file", system.StartupFile, "revision", system.Latest().Number)
		}
	}
}
