package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"weft/cli/command"
	"weft/dataplane/control"
)

const (
	// maxRows bounds the labels of one table.
	maxRows = 10_000
	// A table that keeps workers busy for longer than cheap is not read again until restFactor times as
	// long has passed, so it takes no more than 0.1% of their time.
	cheap, restFactor, longestRest = time.Millisecond, 1000, time.Minute
	// One that is slow to make, wherever the time goes, rests too.
	quick, slowRestFactor = 250 * time.Millisecond, 20
	// patience is how long a scrape waits for workers. One that has just got stuck never answers.
	patience = 5 * time.Second
)

// tables collects whatever the running features export, so it cannot describe its metrics in advance.
type tables struct {
	system *control.System
	log    *slog.Logger

	reading sync.Mutex
	last    map[control.Export]*table
}

type table struct {
	metrics    []prometheus.Metric
	err        error
	cost, took time.Duration // of workers, and in all
	rests      time.Time     // until
}

func (*tables) Describe(chan<- *prometheus.Desc) {}

func (t *tables) Collect(out chan<- prometheus.Metric) {
	if t.system.Engine.Stuck() != nil {
		return
	}
	done := make(chan []prometheus.Metric, 1)
	go func() { done <- t.readAll() }()
	select {
	case metrics := <-done:
		for _, m := range metrics {
			out <- m
		}
	case <-time.After(patience):
	}
}

func (t *tables) readAll() (metrics []prometheus.Metric) {
	t.reading.Lock()
	defer t.reading.Unlock()
	complete := prometheus.NewDesc("weft_export_complete", "1 if all of the command's table is among the metrics; the log says why not.", []string{"command"}, nil)
	now := map[control.Export]*table{}
	for _, f := range t.system.Language().Features() {
		for _, e := range f.Exports {
			now[e] = t.refresh(e, cmp.Or(t.last[e], &table{}))
			metrics = append(metrics, now[e].metrics...)
			metrics = append(metrics, prometheus.MustNewConstMetric(complete, prometheus.GaugeValue, oneIf(now[e].err == nil), strings.ToValidUTF8(e.Command, "?")))
		}
	}
	t.last = now
	return metrics
}

func (t *tables) refresh(e control.Export, last *table) *table {
	if time.Now().Before(last.rests) {
		return last
	}
	engine, fresh := t.system.Engine, &table{}
	before, began := engine.Visited(), time.Now()
	fresh.err = t.system.Look(context.Background(), e.Command, func(r command.Result) (err error) {
		fresh.metrics, err = convert(e, r)
		return err
	})
	fresh.cost, fresh.took = (engine.Visited()-before)/time.Duration(engine.Workers()), time.Since(began)
	// Once may be bad luck with the scheduler.
	if cost, took := min(fresh.cost, last.cost), min(fresh.took, last.took); cost > cheap || took > quick {
		fresh.rests = time.Now().Add(min(max(cost*restFactor, took*slowRestFactor), longestRest))
	}
	if fresh.err != nil && last.err == nil {
		t.log.Warn("metrics are missing", "command", e.Command, "cause", fresh.err)
	}
	return fresh
}

// convert returns the metrics of a table, or as many as there are before a fault.
func convert(e control.Export, result command.Result) (metrics []prometheus.Metric, err error) {
	if result.Readings == nil {
		return nil, errors.New("the command prints no table")
	}
	readings, err := result.Readings()
	if err != nil {
		return nil, err
	}
	descs, kinds := make([]*prometheus.Desc, len(readings.Columns)), make([]prometheus.ValueType, len(readings.Columns))
	for i, c := range readings.Columns {
		name := prometheus.BuildFQName("weft", e.Name, c.Name)
		if kinds[i] = prometheus.GaugeValue; c.Counter {
			name, kinds[i] = name+"_total", prometheus.CounterValue
		}
		descs[i] = prometheus.NewDesc(name, cmp.Or(c.Help, fmt.Sprintf("The column %s of `%s`.", c.Name, e.Command)), readings.Labels, nil)
	}
	seen := map[string]bool{}
	for labels, values := range readings.Rows {
		key := strings.Join(labels, "\xff")
		if len(seen) == maxRows {
			return metrics, fmt.Errorf("only the first %d rows are exported", maxRows)
		} else if seen[key] {
			return metrics, fmt.Errorf("two rows have the labels %q", labels)
		}
		seen[key] = true
		for i, value := range values {
			m, err := prometheus.NewConstMetric(descs[i], kinds[i], value, labels...)
			if err != nil {
				return metrics, err
			}
			metrics = append(metrics, m)
		}
	}
	return metrics, nil
}
