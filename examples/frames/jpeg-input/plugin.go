// This plugin takes JPEG frames from TCP connections. Each becomes a packet that holds the frame's
// name, with the decoded picture, which no buffer could hold, in the column "image".
package main

import (
	"cmp"
	"image"
	"net/netip"
	"slices"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

// The edges, and so what can become of a frame.
const (
	decoded dataplane.Edge = iota
	corrupt
	tooManyBytes
	tooManyPixels
)

// Feature is what weft looks for in a plugin.
func Feature() control.Feature {
	return control.Feature{
		Name: "jpeg-input",
		Nodes: []control.NodeType{{
			Syntax: "jpeg-input <port:number> [address <address>] [max-bytes <bytes:number>] [max-pixels <pixels:number>]",
			Help:   "Takes JPEG frames from TCP, by default on 127.0.0.1 and of up to 8 MiB and 4096 x 4096 pixels. Port 0 is any that is free.",
			Make:   spec,
		}},
		Build: func(b *control.Build) error {
			control.Share(b, &[]listening{})
			return nil
		},
		Commands: []control.Command{{
			Syntax: "show jpeg-input",
			Help:   "List where frames are taken.",
			Run: func(c *control.Call, _ *command.Args) (command.Result, error) {
				rows := slices.Clone(*control.Shared[[]listening](c.Running))
				for i, row := range rows {
					rows[i].Address = *row.server.address.Load()
				}
				return command.Table(slices.Values(rows)), nil
			},
		}},
	}
}

type listening struct {
	Node    string `json:"node"`
	Address string `json:"address"`
	server  *server
}

func spec(b *control.Build, a *command.Args) (dataplane.Spec, error) {
	port, err := a.Get("port").Within(0, 65535)
	host := netip.MustParseAddr(cmp.Or(a.Text("address"), "127.0.0.1"))
	address := netip.AddrPortFrom(host, uint16(port)).String()
	most := &limits{
		bytes:  cmp.Or(a.Get("bytes"), &command.Value{Low: 8 << 20}).Number(),
		pixels: cmp.Or(a.Get("pixels"), &command.Value{Low: 4096 * 4096}).Number(),
	}
	return dataplane.Spec{
		Kind: dataplane.Input, Patient: true,
		Edges: []dataplane.Target{
			decoded: dataplane.Onward(), corrupt: dataplane.Drop("corrupt frame"),
			tooManyBytes: dataplane.Drop("too many bytes"), tooManyPixels: dataplane.Drop("too many pixels"),
		},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			if s.Worker != 0 { // one worker keeps the frames in order
				return dataplane.Node{Poll: func(*dataplane.Batch) {}}, nil
			}
			// Kept, so that connections outlast every change of the graph.
			server, err := dataplane.Keep(s, s.Name()+" at "+address, func() (*server, error) { return listen(s, address, most) })
			if err != nil {
				return dataplane.Node{}, err
			}
			all := control.Shared[[]listening](b.Running)
			*all = append(*all, listening{s.Name(), "", server})
			add := adder(dataplane.NewColumn[*image.RGBA](s, "image"))
			return dataplane.Node{
				Start: func() { server.limits.Store(most) },
				Poll:  func(b *dataplane.Batch) { server.frames.Poll(b, add) },
			}, nil
		},
	}, err
}

// adder returns what makes a packet of a frame.
func adder(images *dataplane.Column[*image.RGBA]) func(*dataplane.Batch, *frame) bool {
	return func(b *dataplane.Batch, f *frame) bool {
		p, ok := b.Buffers.Alloc(len(f.name))
		if ok {
			copy(b.Bytes(p.Start, p.End), f.name)
			p.Time, b.Next[b.Len()] = b.Now, f.fate
			b.Append(&p)
			*images.Of(p.Buffer) = f.image
		}
		return ok
	}
}

func main() {}
