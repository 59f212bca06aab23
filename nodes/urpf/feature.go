// Package urpf drops packets whose source has no route back.
package urpf

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Reverse-path checks"} }
