package metrics_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	runtimemetrics "runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/cli/metrics"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/test/kit"
)

func scraper(r *kit.Router) func() string {
	handler := metrics.Handler(r.System, slog.New(slog.DiscardHandler))
	return func() string {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		return answer.Body.String()
	}
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("there is no line %s", line)
		}
	}
}

func exporting[T any](name string, rows func(*control.Call) []T) control.Feature {
	return control.Feature{Name: name, Exports: []control.Export{{Name: name, Command: "show " + name}}, Commands: []control.Command{{
		Syntax: "show " + name,
		Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
			return command.Table(slices.Values(rows(c))), nil
		},
	}}}
}

type row struct {
	Name  string        `json:"name" metric:"label"`
	Hits  int           `json:"hits" metric:"counter"`
	Age   time.Duration `json:"age" metric:"gauge,age_seconds"`
	Other int           `json:"other"`
}

func TestOwnTables(t *testing.T) {
	r := kit.New(t, kit.Routing+"firewall add permit proto udp name dns", kit.Options{Workers: 2})
	r.Send("lan", nil, kit.Families()[0].Outbound().UDP(nil))
	text := scraper(r)()
	wantLines(t, text, `weft_interface_rx_packets_total{interface="lan"} 2`, `weft_interface_up{interface="wan"} 1`, "weft_packets_sent_total 1",
		`weft_node_drops_total{node="ethernet-input",reason="frame too short"} 1`, `weft_node_packets_total{node="ip6-input"} 0`,
		`weft_firewall_rule_packets_total{action="permit",rule="dns"} 1`, `weft_queue_depth{queue="from worker 1",worker="0"} 0`)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "weft_export_complete") && !strings.HasSuffix(line, " 1\n") {
			t.Error(line)
		}
	}
}

func TestFaultyExportsHideNoOthers(t *testing.T) {
	type wrong struct {
		Text string `metric:"gauge"`
	}
	r := kit.New(t, "", kit.Options{Features: []control.Feature{
		exporting("good", func(*control.Call) []row { return []row{{"a\"\n\xff", 3, 1500 * time.Millisecond, 9}} }),
		exporting("twice", func(*control.Call) []row { return make([]row, 2) }),
		exporting("wrong", func(*control.Call) []wrong { return nil }),
		exporting("panics", func(*control.Call) []row { panic("on purpose") }),
		exporting("endless", func(*control.Call) (rows []row) {
			for i := range 20_000 {
				rows = append(rows, row{Name: fmt.Sprint(i)})
			}
			return rows
		}),
		{Name: "acts", Exports: []control.Export{{Name: "acts", Command: "clear errors"}}},
	}})
	text := scraper(r)()
	wantLines(t, text, `weft_good_hits_total{name="a\"\n�"} 3`, `weft_good_age_seconds{name="a\"\n�"} 1.5`, `weft_export_complete{command="show good"} 1`)
	for _, faulty := range []string{"show twice", "show wrong", "show panics", "show endless", "clear errors"} {
		wantLines(t, text, `weft_export_complete{command="`+faulty+`"} 0`)
	}
	if n := strings.Count(text, "\nweft_endless_hits_total"); n != 10_000 || strings.Contains(text, "weft_good_other") {
		t.Errorf("%d rows were exported, or a field without a tag", n)
	}
}

func TestCostlyTableRests(t *testing.T) {
	reads := 0
	r := kit.New(t, "", kit.Options{Features: []control.Feature{exporting("costly", func(c *control.Call) []row {
		reads++
		c.System.Engine.VisitAll(func(*dataplane.Worker) { time.Sleep(60 * time.Millisecond) })
		return []row{{Hits: reads}}
	})}})
	if err := r.Engine.Start([]int{firstCPU(t)}); err != nil {
		t.Fatal(err)
	}
	defer r.Engine.Stop()
	scrape := scraper(r)
	scrape()
	scrape()
	wantLines(t, scrape(), `weft_costly_hits_total{name=""} 2`)
}

func TestScrapesDoNotStopTheWorld(t *testing.T) {
	stops := func() (n uint64) {
		sample := []runtimemetrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
		runtimemetrics.Read(sample)
		for _, count := range sample[0].Value.Float64Histogram().Counts {
			n += count
		}
		return n
	}
	scrape := scraper(kit.New(t, kit.Routing, kit.Options{}))
	before := stops()
	if text := scrape(); stops() != before || !strings.Contains(text, "go_sched_pauses_total_gc_seconds_bucket") {
		t.Errorf("the world stopped %d times, or the pauses are missing", stops()-before)
	}
}

func firstCPU(t *testing.T) (cpu int) {
	t.Helper()
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for !allowed.IsSet(cpu) {
		cpu++
	}
	return cpu
}
