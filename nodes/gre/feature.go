// Package gre is GRE tunnels.
package gre

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "GRE"} }
