// Library is a weft with one more feature compiled in. It can stand in any module that requires weft.
package main

import (
	"weft/cli"
	"weft/dataplane/control"
	"weft/examples/quota"
	"weft/nodes"
)

func main() {
	cli.Main(func() []control.Feature { return append(nodes.Features(), quota.Feature()) })
}
