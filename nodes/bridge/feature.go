// Package bridge is bridge domains.
package bridge

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Bridging"} }
