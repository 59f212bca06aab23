//go:build !amd64

package ip

import "weft/dataplane"

func sieveChoices4(_ *dataplane.Batch, rows []dataplane.Row, _ *Router) []dataplane.Row { return rows }
