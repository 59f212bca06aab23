// Package control turns commands into running graphs. Configuration is a value: a transaction edits
// a copy, every feature prepares its part of a new plan from it, and one store makes it all live.
// Whatever fails before that store is undone, and no packet has seen it.
package control

import (
	"context"

	"weft/cli/command"
)

// Feature is one thing that weft can do: its settings, its commands and its nodes.
type Feature struct {
	Name string
	// Settings, if set, is the feature's part of an empty configuration.
	Settings Settings
	Commands []Command
	// Names gives, by the name or type of a value in a syntax, what the shell offers to complete it.
	Names map[string]func(*Call) []string
	// Build, if set, adds the nodes that a configuration needs. Features build in the order listed.
	Build func(*Build) error
	// Finish, if set, gives out whatever is still open at the end of a replay.
	Finish func(*Running) error
	// Lasting lists the state that is to survive a restart.
	Lasting []Lasting
	// Nodes are the types of node that it offers to `graph add`.
	Nodes []NodeType
	// Exports are the tables that it offers as metrics.
	Exports []Export
	// Revised, if set, is told of each new revision once it runs. No other change begins until it returns.
	Revised func(*Running, Revision)
	// Processes are run by `weft process NAME`, which is how a feature has work done outside the daemon.
	Processes map[string]func() error
	// Version tells apart features of one name, such as two builds of a plugin.
	Version string
	// Last puts it after all features that lack it, even those that are added later.
	Last bool
	// Core marks weft's own features, which cannot be replaced and whose nodes are [dataplane.Spec.Vital].
	Core bool
}

// Command declares one command. Parsing, help, completion and the reference derive from it. It has
// either Change or Run.
type Command struct {
	Syntax string // see package command
	Help   string
	// Change edits the configuration. It must touch nothing else, since the transaction may fail.
	Change func(*Tx, *command.Args) error
	// Run looks at the running system, or acts on it in a way that is not configuration.
	Run func(*Call, *command.Args) (command.Result, error)
	// Looks marks a Run that changes nothing, and so is open to the read role. A show or an explain needs no mark.
	Looks bool
	// Aloof marks a Run that visits no worker, and so works even while one is stuck.
	Aloof bool
	// Alone marks a Run that is a transaction of its own, and so must be its script's first command and only change.
	Alone bool
}

// Call is what a command's Run is given.
type Call struct {
	*Running
	Context context.Context
	System  *System
	// Who gave the command, and Dir is where their relative paths start.
	Who, Dir string
	// ReadOnly is set if they may only look, and so must be shown no secret.
	ReadOnly bool
}
