// This plugin swaps the red and green channels of the pictures in the column "image".
package main

import (
	"image"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// Feature is what weft looks for in a plugin.
func Feature() control.Feature {
	return control.Feature{Name: "swap-red-green", Nodes: []control.NodeType{{
		Syntax: "swap-red-green",
		Help:   "Swaps the red and green channels of each frame.",
		Make: func(*control.Build, *command.Args) (dataplane.Spec, error) {
			// It is slow, since a picture takes milliseconds, and devices cannot wait so long.
			return dataplane.Spec{Slow: dataplane.PushBack, Holds: 8, Edges: []dataplane.Target{dataplane.Onward()}, New: newNode}, nil
		},
	}}}
}

func newNode(s *dataplane.Setup) (dataplane.Node, error) {
	images := dataplane.NewColumn[*image.RGBA](s, "image")
	return dataplane.Node{Work: func(p *vector.Packet, _ []byte) dataplane.Edge {
		if picture := *images.Of(p.Buffer); picture != nil {
			for pixel := picture.Pix; len(pixel) >= 4; pixel = pixel[4:] {
				pixel[0], pixel[1] = pixel[1], pixel[0]
			}
		}
		return 0
	}}, nil
}

func main() {}
