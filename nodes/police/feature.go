// Package police limits rates by dropping.
package police

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Policers"} }
