// Package vxlan is VXLAN tunnels.
package vxlan

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "VXLAN"} }
