package graph_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"weft/nodes/graph"
	"weft/test/kit"
)

func TestPreviewShowsWhatApplyingGives(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{})
	const edits = "graph add tally count\ngraph insert tally before ip4-lookup on lan"
	nodes, revision := r.Engine.Nodes(), r.Latest().Number
	out, err := r.JSON(`graph preview "` + strings.ReplaceAll(edits, "\n", `" "`) + `"`)
	var preview struct {
		Revision int
		Diff     string
		Graph    []graph.Row
	}
	if err != nil || json.Unmarshal([]byte(out), &preview) != nil {
		t.Fatal(out, err)
	}
	if !slices.Equal(nodes, r.Engine.Nodes()) || r.Latest().Number != revision || preview.Revision != revision {
		t.Error("the preview changed something")
	}
	if !strings.Contains(preview.Diff, "+"+strings.ReplaceAll(edits, "\n", "\n+")) {
		t.Errorf("the diff is %q", preview.Diff)
	}
	r.Run(edits)
	if applied := kit.Rows[graph.Row](r, "show graph"); !slices.EqualFunc(applied, preview.Graph, func(a, b graph.Row) bool {
		return a.Node == b.Node && a.Added == b.Added && a.Edited == b.Edited && maps.Equal(a.Sent, b.Sent)
	}) {
		t.Errorf("applied: %+v\npreviewed: %+v", applied, preview.Graph)
	}
	for line, cause := range map[string]string{
		`"delete interface lan"`:                     "not a graph command",
		`graph add x count`:                          "not a graph command",
		`"graph add x count\ndelete interface lan"`:  `unexpected "delete"`,
		`"graph revive tally"`:                       "not configuration",
		`"graph replace ip4-input with ip4-rewrite"`: "would skip",
	} {
		if _, err := r.Try("graph preview " + line); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", line, err, cause)
		}
	}
}
