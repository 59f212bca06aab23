package conntrack

// Identity tells a flow from the others that have had, or will have, its entry.
type Identity struct {
	key   Key
	first int64
}

// Identity returns that of a live flow, which is never the zero value.
func (t *Table) Identity(id ID) Identity { return Identity{t.Flow(id).key, t.details.Items[id].first} }
