// Weft is a vector packet-processing dataplane.
package main

import (
	"weft/bench"
	"weft/cli"
	"weft/nodes"
)

func main() { cli.Main(nodes.Features, bench.Command(nodes.Features)) }
