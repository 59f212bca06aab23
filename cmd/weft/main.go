// Weft is a vector packet-processing dataplane.
package main

import (
	"weft/bench"
	"weft/bench/outside"
	"weft/cli"
	"weft/nodes"
)

func main() { cli.Main(nodes.Features, bench.Command(nodes.Features), outside.Command()) }
