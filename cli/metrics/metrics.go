// Package metrics offers to Prometheus the tables that features export. It knows no feature.
package metrics

import (
	"log/slog"
	"net/http"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"weft/dataplane/control"
)

// maxScrapes is how many may be in progress at once.
const maxScrapes = 4

// Handler answers scrapes. Nothing that it reads stops the world.
func Handler(system *control.System, log *slog.Logger, more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	pauses := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/sched/pauses/total/`)}
	registry.MustRegister(
		&tables{system: system, log: log},
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(pauses)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	registry.MustRegister(append(ofSystem(system), more...)...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes,
		ErrorHandling:       promhttp.ContinueOnError, // one plugin's mistake must not hide the rest
		ErrorLog:            slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}

func ofSystem(system *control.System) []prometheus.Collector {
	gauge := func(name, help string, labels prometheus.Labels, value func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "weft", Name: name, Help: help, ConstLabels: labels}, value)
	}
	build := prometheus.Labels{"version": "(devel)", "go": runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		build["version"] = info.Main.Version
	}
	return []prometheus.Collector{
		gauge("build_info", "Always 1.", build, func() float64 { return 1 }),
		gauge("workers", "Number of workers.", nil, func() float64 { return float64(system.Engine.Workers()) }),
		gauge("worker_stuck", "1 while a worker does not come back from a node.", nil, func() float64 { return oneIf(system.Engine.Stuck() != nil) }),
		gauge("config_revision", "Number of the running revision.", nil, func() float64 { return float64(system.Latest().Number) }),
		gauge("config_unconfirmed", "1 while the running revision awaits confirmation.", nil, func() float64 { return oneIf(system.Unconfirmed() != nil) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "weft_worker_visit_seconds_total", Help: "Time that workers have spent answering commands, scrapes and pages.",
		}, func() float64 { return system.Engine.Visited().Seconds() }),
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
