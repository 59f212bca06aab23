package track_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"weft/dataplane"
	"weft/dataplane/control"
	"weft/nodes/track"
	"weft/test/kit"
)

// The values themselves are tested in examples/quota.
func TestPerFlowValuesHoldNoPointers(t *testing.T) {
	r := kit.New(t, kit.Routing, kit.Options{Features: []control.Feature{{Name: "user", Build: func(b *control.Build) error {
		if track.Need(b).Routed {
			b.Graph.Add(dataplane.Spec{Name: "user", Edges: []dataplane.Target{dataplane.Consume()}, New: func(s *dataplane.Setup) (dataplane.Node, error) {
				_, err := track.NewPerFlow[struct{ peers [2]netip.Addr }](s, b.Running, "peers")
				return dataplane.Node{}, err
			}})
		}
		return nil
	}}}})
	if _, err := r.Try("firewall add permit from lan"); !strings.Contains(fmt.Sprint(err), "holds pointers") {
		t.Error(err)
	}
}
