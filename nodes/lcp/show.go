package lcp

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
)

func showPairs(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Interface string `json:"interface"`
		Host      string `json:"host_if"`
		State     string `json:"state"`
		Addresses string `json:"addresses"`
	}
	var rows []row
	p := control.Shared[pairing](c.Running)
	for _, i := range iface.All(c.Config) {
		if p == nil || p.pairs[i.ID] == nil {
			continue
		}
		var addresses []string
		for _, a := range p.addresses {
			if a.on == i.ID {
				addresses = append(addresses, a.prefix.String())
			}
		}
		rows = append(rows, row{i.Name, p.pairs[i.ID].host, p.describe(p.pairs[i.ID]), strings.Join(addresses, " ")})
	}
	return command.Table(slices.Values(rows)), nil
}

func (p *pairing) describe(pair *pair) string {
	switch {
	case pair.problem != nil:
		return pair.problem.Error()
	case p.links[pair.link.ID].down:
		return "down in Linux"
	case !pair.link.Usable():
		return "no-carrier"
	case !routed(pair.link):
		return "does not route"
	}
	return "up"
}

func export(c *control.Call, _ *command.Args) (command.Result, error) {
	p := control.Shared[pairing](c.Running)
	write := func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10)
		if p != nil {
			p.write(c.Config, out)
			p.routesOf(control.Shared[ip.Learned](c.Running)).Write(c.Config, out)
		}
		return out.Flush()
	}
	return command.Result{Text: write, JSON: func(w io.Writer) error {
		var script strings.Builder
		if err := write(&script); err != nil {
			return err
		}
		return command.Table(strings.FieldsFuncSeq(script.String(), func(c rune) bool { return c == '\n' })).JSON(w)
	}}, nil
}

// routesOf leaves out what the picture has.
func (p *pairing) routesOf(learned *ip.Learned) *ip.Learned {
	edit := learned.Edit()
	for id := range p.pairs {
		edit.SetAddresses(id, nil)
	}
	for _, addr := range p.locals {
		edit.SetRoute(0, single(addr))
	}
	return edit.Seal()
}
