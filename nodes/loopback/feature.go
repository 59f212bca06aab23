// Package loopback is interfaces that only hold addresses.
package loopback

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Loopbacks"} }
