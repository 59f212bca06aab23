// Package graph lets operators add nodes and change the ways between nodes. Edits are configuration:
// they are made again, in order, on each graph that the features build.
package graph

import (
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane"
	"weft/dataplane/control"
)

// Feature returns the feature. It comes after those that offer types of node.
func Feature() control.Feature {
	return control.Feature{
		Name: "Graph edits", Last: true, Settings: &Settings{}, Build: build, Nodes: ownTypes(),
		Names: map[string]func(*control.Call) []string{"node": nodeNames, "next": nodeNames, "old": nodeNames, "previous": nodeNames, "type": typeNames},
		Commands: []control.Command{{
			Syntax: "graph add <name> <type:words>",
			Help:   "Add a node of a type or a group, with its arguments. It gets no packets until an edit leads them to it.",
			Change: addNode,
		}, {
			Syntax: "graph change <node:name> <type:words>",
			Help:   "Give a node that you have added another type or other arguments, where it stands.",
			Change: changeNode,
		}, {
			Syntax: "graph insert <node:name> before <next:word> [from <previous:word>] [on <interface>]",
			Help:   "Put a node that you have added on the way to another: for all packets, or those from one node, or those that came in by an interface.",
			Change: insert,
		}, {
			Syntax: "graph rewire <node:word> [from <old:word>] to (drop | <next:word>)",
			Help:   "Lead a node's edges to one node, or else its onward edge, somewhere else.",
			Change: rewire,
		}, {
			Syntax: "graph replace <node:word> with <next:word>",
			Help:   "Send all packets for one node to another.",
			Change: replace,
		}, {
			Syntax: "graph remove <node:word>",
			Help:   "Delete a node that you have added, and close the gap. Of one of weft's own, drop the packets.",
			Change: remove,
		}, {
			Syntax: "graph reset <node:word>",
			Help:   "Undo the edits that insert, rewire, replace or remove a node.",
			Change: reset,
		}, {
			Syntax: "graph fault <node:name> (drop | pass)",
			Help:   "Say what becomes of a node's packets once it is taken out for panicking. The default is to drop them.",
			Change: setFault,
		}, {
			Syntax: "graph group <group:name> add <type:words>",
			Help:   "Add a member to the end of a group, which is then used as a type. $x in its arguments stands for what is given as x=VALUE.",
			Change: addMember,
		}, {
			Syntax: "graph group <group:name> del",
			Help:   "Delete a group.",
			Change: deleteGroup,
		}, {
			Syntax: "graph preview <commands:words>",
			Help:   "Check graph commands, each in double quotes, as one transaction, and show what they would change. It changes nothing.",
			Run:    preview,
		}, {
			Syntax: "graph revive <node:word>",
			Help:   "Put back a node that has been taken out for panicking.",
			Run:    revive,
		}, {
			Syntax: "show graph types",
			Help:   "List the types of node, and their arguments.",
			Run:    showTypes, Aloof: true,
		}},
	}
}

func nodeNames(c *control.Call) []string { return c.System.Engine.Nodes() }

func typeNames(c *control.Call) (names []string) {
	for _, m := range control.Read[*Settings](c.Config).members {
		names = append(names, m.name)
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, offered(c.Config)...))))
}

// offered returns the names of the types that features have.
func offered(c *control.Config) (names []string) {
	for _, f := range c.Language().Features() {
		for _, t := range f.Nodes {
			names = append(names, strings.ToLower(strings.Fields(t.Syntax)[0]))
		}
	}
	return names
}

// partOf returns a test for a node, or for the nodes of a group.
func partOf(name string) func(*dataplane.Spec) bool {
	return func(s *dataplane.Spec) bool { return s.Name == name || strings.HasPrefix(s.Name, name+"/") }
}

func revive(c *control.Call, a *command.Args) (command.Result, error) {
	if c.System.Engine.Revive(partOf(a.Text("node"))) == 0 {
		return command.Result{}, fmt.Errorf("no node %s has been taken out; `show graph` marks those that have", a.Text("node"))
	}
	return command.Done(), nil
}

func showTypes(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Type    string `json:"type"`
		Feature string `json:"feature"`
		Help    string `json:"help"`
	}
	var rows []row
	for _, f := range c.Config.Language().Features() {
		for _, t := range f.Nodes {
			rows = append(rows, row{command.Usage(t.Syntax), f.Name, t.Help})
		}
	}
	return command.Table(slices.Values(rows)), nil
}
