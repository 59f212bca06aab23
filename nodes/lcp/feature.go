// Package lcp pairs interfaces with Linux devices.
package lcp

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "Pairing with Linux"} }
