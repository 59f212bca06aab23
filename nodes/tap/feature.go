// Package tap is interfaces on Linux tap devices.
package tap

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Tap"} }
