package outside

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"

	"weft/bench/outside/generator"
)

type watchRow struct {
	PerSecond int     `json:"readings_per_second"`
	Peak      float64 `json:"peak_mpps"`
	// Cost is the median of what each trial lost against the unwatched one before it.
	Cost     float64 `json:"cost_percent"`
	CostEach float64 `json:"cost_percent_at_one_per_second"`
}

// measureWatching floods a router while a page is open and its metrics are scraped. One reading a second
// is lost in the noise of most machines, so it also tries many times that.
func (b *bench) measureWatching(ctx context.Context, r *report) error {
	p := b.placement.atRest()
	s, err := b.startOnMemif(ctx, weftName, p, generator.Traffic{Flows: 1200, Lengths: []uint32{shortest}}, "firewall add permit from "+memifLan+"\n")
	if err != nil {
		return err
	}
	defer s.close()
	r.Watch = &table[watchRow]{Placement: p, Setup: b.memifRings() + "; 64-byte packets through a stateful firewall; a reading is the page's and a scrape"}
	paces := [...]int{0, 1, 20}
	var rates, costs [len(paces)][]float64
	for range b.steps {
		for i, pace := range paces {
			o, err := s.try(ctx, generator.Trial{Rate: unbounded, Duration: longestChurn}, func(ctx context.Context) error { return b.watch(ctx, s, pace) })
			if err != nil {
				return err
			}
			b.note("watch", s.name, "%d a second: %.2f Mpps", pace, mpps(o.Rate()))
			rates[i] = append(rates[i], o.Rate())
			costs[i] = append(costs[i], 100*(1-o.Rate()/rates[0][len(rates[0])-1]))
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	for i, pace := range paces {
		r.Watch.Rows = append(r.Watch.Rows, watchRow{pace, mpps(median(rates[i])), round(median(costs[i]), 100), round(median(costs[i])/float64(max(pace, 1)), 100)})
	}
	return nil
}

// watch reads at a pace for two trials' time.
func (b *bench) watch(ctx context.Context, s *subject, perSecond int) error {
	base, end := regexp.MustCompile(`http://[\d.:]+`).FindString(s.log()), time.Now().Add(2*b.trial)
	defer func() { time.Sleep(time.Until(end)) }()
	for next := time.Now(); perSecond > 0 && next.Before(end); next = next.Add(time.Second / time.Duration(perSecond)) {
		time.Sleep(time.Until(next))
		for _, path := range []string{"/api/v1/overview", "/metrics"} {
			if err := fetch(ctx, base+path); err != nil {
				return err
			}
		}
	}
	return nil
}

func fetch(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return err
}
