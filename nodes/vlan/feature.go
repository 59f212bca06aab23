// Package vlan is 802.1Q and QinQ sub-interfaces.
package vlan

import "weft/dataplane/control"

// Feature returns the feature.
func Feature() control.Feature { return control.Feature{Name: "VLANs"} }
