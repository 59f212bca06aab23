//go:build !amd64

package bridge

import "weft/dataplane"

type expected struct{}

func (*input) locate(*dataplane.Batch, []dataplane.Row)                       {}
func (*input) sieve(_ *dataplane.Batch, rows []dataplane.Row) []dataplane.Row { return rows }
