//go:build !amd64

package forward

import "weft/dataplane"

func sieve4(*dataplane.Batch, []dataplane.Row, []adjacency, uint32, uint32) int { return 0 }
