package track

import (
	"weft/conntrack"
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// Realm says on which side of a NAT an interface lies.
type Realm uint8

// The realms.
const (
	Neither Realm = iota
	Inside
	Outside
)

// Boundary is the realms of all interfaces. A new one makes every flow be judged again.
type Boundary struct{ vector.PerInterface[Realm] }

// Enters reports whether a path leads from outside to inside, or to the router.
func (b *Boundary) Enters(p conntrack.Path) bool {
	return b != nil && *b.At(p.In) == Outside && (*b.At(p.Out) == Inside || p.Out == vector.Local)
}

// Crosses reports whether a path enters, or its mirror does.
func (b *Boundary) Crosses(p conntrack.Path) bool { return b.Enters(p) || b.Enters(p.Mirror()) }

// Leaves reports whether a path leads from inside to outside.
func (b *Boundary) Leaves(p conntrack.Path) bool {
	return b != nil && *b.At(p.In) == Inside && *b.At(p.Out) == Outside
}

// Region returns the addresses that are inside.
func (b *Boundary) Region(router *ip.Router) ip.Region {
	return router.Beyond(func(i vector.Interface) bool { return *b.At(i) == Inside })
}

// Translator is one worker's NAT, which gives flows their outside endpoints.
type Translator interface {
	// Prepare starts loading what binding the rows will need.
	Prepare(b *dataplane.Batch, rows []dataplane.Row)
	// Bind binds the flow that row r has just opened, if it needs that, or says why it cannot.
	Bind(b *dataplane.Batch, r dataplane.Row, id conntrack.ID) (why ip.Refusal, ok bool)
	// PrepareUnbound starts loading what ending the bindings will need.
	PrepareUnbound([]conntrack.Binding)
	// Unbound is [conntrack.Table.Unbound].
	Unbound(b conntrack.Binding, second int64)
	// Holds reports whether a flow is still translated as it should be, if it takes a path.
	Holds(id conntrack.ID, path conntrack.Path) bool
	// Static reports whether an outside endpoint has a static mapping.
	Static(outside vector.Endpoint, proto uint8) bool
}
