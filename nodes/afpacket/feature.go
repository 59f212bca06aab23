// Package afpacket is interfaces on Linux devices where XDP cannot go.
package afpacket

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "AF_PACKET"} }
