package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"weft/dataplane/control"
)

type logging struct{ format, level string }

func (l *logging) addFlags(c *cobra.Command) {
	c.Flags().StringVar(&l.format, "log-format", "text", "`format` of the log: text or json")
	c.Flags().StringVar(&l.level, "log-level", "info", "least `level` that is logged: debug, info, warn or error")
}

// with gives a daemon its log. In JSON, the error that ends it is a record like any other.
func (l *logging) with(run func(*slog.Logger) error) error {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return fmt.Errorf("--log-level must be debug, info, warn or error, not %q", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch l.format {
	case "text":
		return run(slog.New(slog.NewTextHandler(os.Stderr, options)))
	case "json":
		log := slog.New(slog.NewJSONHandler(os.Stderr, options))
		if err := run(log); err != nil {
			log.Error("ended", "cause", err)
			os.Exit(1)
		}
		return nil
	}
	return fmt.Errorf("--log-format must be text or json, not %q", l.format)
}

func logRevisions(log *slog.Logger) func(control.Revision) {
	return func(r control.Revision) { log.Info("configured", "revision", r.Number, "who", r.Who, "what", r.What) }
}
