// This plugin writes each picture in the column "image" to a BMP file, with a row in frames.csv.
package main

import (
	"fmt"
	"image"
	"path/filepath"
	"time"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
	"weft/vector"
)

// Feature is what weft looks for in a plugin.
func Feature() control.Feature {
	return control.Feature{Name: "bmp-output", Nodes: []control.NodeType{{
		Syntax: "bmp-output <directory:file>",
		Help:   "Writes frames into a directory, as numbered BMP files and as rows of frames.csv. It overwrites nothing.",
		Make:   spec,
	}}}
}

func spec(b *control.Build, a *command.Args) (dataplane.Spec, error) {
	const written, noImage, failed dataplane.Edge = 0, 1, 2
	dir, log := a.Text("directory"), b.Log
	if !filepath.IsAbs(dir) {
		return dataplane.Spec{}, fmt.Errorf("%s is not an absolute path", dir)
	}
	return dataplane.Spec{
		Kind: dataplane.Output, Slow: dataplane.PushBack, Holds: 8,
		Edges: []dataplane.Target{written: dataplane.Consume(), noImage: dataplane.Drop("not a frame"), failed: dataplane.Drop("cannot write")},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			images := dataplane.NewColumn[*image.RGBA](s, "image")
			a, err := dataplane.Keep(s, s.Name()+" in "+dir, func() (*album, error) { return &album{dir: dir}, nil })
			var complained time.Time
			return dataplane.Node{Work: func(p *vector.Packet, name []byte) dataplane.Edge {
				picture := *images.Of(p.Buffer)
				if picture == nil {
					return noImage
				}
				*images.Of(p.Buffer) = nil // or it stays in memory until the buffer is used again
				err := a.add(string(name), picture)
				if err == nil {
					return written
				} else if time.Since(complained) > time.Minute {
					complained = time.Now()
					log.Error("cannot write a frame", "cause", err)
				}
				return failed
			}}, err
		},
	}, nil
}

func main() {}
