package kit

import "weft/dataplane/control"

// WithNode starts [Routing] with a feature, and puts one of its types of node, given with its
// arguments, on the way of forwarded packets: as node4 before ip4-rewrite, and as node6 before
// ip6-rewrite. Any further lines of configuration come first. A panic in the node fails the test.
func WithNode(t T, feature control.Feature, node string, config ...string) *Router {
	t.Helper()
	script := Routing
	for _, line := range config {
		script += line + "\n"
	}
	for _, version := range []string{"4", "6"} {
		script += "graph add node" + version + " " + node + "\ngraph insert node" + version + " before ip" + version + "-rewrite\n"
	}
	r := New(t, script, Options{Features: []control.Feature{feature}})
	t.Cleanup(r.wantNoPanic)
	return r
}

func (r *Router) wantNoPanic() {
	if n := r.Drops()["node panicked"]; n > 0 {
		r.t.Errorf("a node panicked, and lost %d packets", n)
	}
}
