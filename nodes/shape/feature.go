// Package shape limits rates by queueing.
package shape

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Shaping"} }
