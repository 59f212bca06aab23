// Package xconnect joins interfaces as a wire would.
package xconnect

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Cross-connects"} }
