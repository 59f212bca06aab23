package tap

import (
	"slices"

	"weft/nodes/stream/table"
	"weft/vector"
)

// Join looks an address up in a table, whose columns are so many fields from the first on.
type Join struct {
	Table             *table.Table
	On, First, Fields int
}

// joiner is a join on one worker. It comes before events are summed, so a tray has an entry for each
// customer, however many addresses those have.
type joiner struct {
	finder  *table.Finder
	address [2]*Column
	columns []*Column
	events  [2][vector.Size]vector.Row
}

// wantJoins leaves out those whose fields the stream does not use.
func (t *Tap) wantJoins() {
	for _, j := range t.plan.Joins {
		var columns []*Column
		for _, field := range t.fields[j.First:][:j.Fields] {
			columns = append(columns, field[0])
		}
		if slices.ContainsFunc(columns, func(c *Column) bool { return c != nil }) {
			t.joins = append(t.joins, &joiner{finder: j.Table.NewFinder(), address: t.want(j.On), columns: columns})
		}
	}
}

func (j *joiner) apply(tags []uint64) {
	var fours, sixes uint64
	for i, tag := range tags {
		j.events[0][uint8(fours)], j.events[1][uint8(sixes)] = vector.Row(i), vector.Row(i)
		fours, sixes = fours+tag/tagIP&^tag&1, sixes+tag&tagSix
	}
	j.finder.Find(len(tags), j.address, [2][]vector.Row{j.events[0][:fours], j.events[1][:sixes]}, j.columns)
}

// tableOf returns the table that a field comes from, or nil.
func (p *Plan) tableOf(field int) *table.Table {
	for _, j := range p.Joins {
		if field >= j.First && field < j.First+j.Fields {
			return j.Table
		}
	}
	return nil
}
