package e2e

import (
	"runtime"
	"slices"
	"testing"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	v := decode[struct{ Version, Go, Platform string }](t, weft(t, "version", "--json").succeeds())
	if v.Version == "" || v.Platform != runtime.GOOS+"/"+runtime.GOARCH {
		t.Errorf("got %+v", v)
	}
	wantText(t, weft(t, "version").succeeds(), "weft "+v.Version+" "+v.Go)
}

func TestUsageErrors(t *testing.T) {
	t.Parallel()
	for cause, args := range map[string][]string{
		`unknown command "frobnicate"`: {"frobnicate"},
		"unknown flag: --frobnicate":   {"version", "--frobnicate"},
		"usage: weft check CONFIG":     {"check"},
		"usage: weft doctor LINUX-IF":  {"doctor"},
		`no scenario "frobnicate"`:     {"bench", "frobnicate"},
	} {
		if out := weft(t, args...).fails(cause); out != "" {
			t.Errorf("%q printed %q", args, out)
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	if weft(t, "reference").succeeds() != string(read(t, "../../docs/reference.md")) {
		t.Error("docs/reference.md is out of date; run `make docs`")
	}
}

func TestBenchDeliversWithoutAllocating(t *testing.T) {
	t.Parallel()
	type row struct {
		Scenario  string
		Cost      float64  `json:"ns_per_packet"`
		Allocs    *float64 `json:"allocs_per_packet"`
		Delivered float64
	}
	scenarios := []string{"ip4-1k", "acl-1k", "firewall-10k"}
	if !testing.Short() {
		scenarios = append(scenarios, "ip6-200k")
	}
	// Many short rounds, since the runtime allocates in one that it interrupts, and the least counts.
	rows := decode[[]row](t, weft(t, slices.Concat([]string{"bench", "--json", "--packets", "2048", "--rounds", "51"}, scenarios)...).succeeds())
	if len(rows) != len(scenarios) {
		t.Fatalf("got %+v", rows)
	}
	for i, r := range rows {
		if r.Scenario != scenarios[i] || r.Cost <= 0 || r.Delivered != 1 || r.Allocs == nil {
			t.Errorf("got %+v", r)
		} else if *r.Allocs != 0 {
			t.Errorf("%s allocates %v times a packet", r.Scenario, *r.Allocs)
		}
	}
}
