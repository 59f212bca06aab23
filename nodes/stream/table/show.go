package table

import (
	"slices"

	"weft/cli/command"
	"weft/dataplane/control"
)

func showTables(c *control.Call, _ *command.Args) (command.Result, error) {
	type row struct {
		Name     string `json:"name" metric:"label,table"`
		File     string `json:"file"`
		Prefixes int    `json:"prefixes" metric:"gauge" help:"Prefixes in the table."`
		Loads    int    `json:"loads" metric:"counter" help:"Times that its file has been taken."`
		Refusals int    `json:"refusals" metric:"counter" help:"Times that its file has been refused."`
		Failure  string `json:"failure"`
	}
	var rows []row
	for _, d := range control.Read[*settings](c.Config).tables {
		f := (*control.Shared[files](c.Running))[d.name]
		f.mu.Lock()
		r := row{d.name, d.path, len(f.table.current.Load().prefixes), f.loads, f.refusals, ""}
		if f.failure != nil {
			r.Failure = f.failure.Error()
		}
		f.mu.Unlock()
		rows = append(rows, r)
	}
	return command.Table(slices.Values(rows)), nil
}

func showTable(c *control.Call, a *command.Args) (command.Result, error) {
	type row struct {
		Prefix string   `json:"prefix"`
		Cells  []string `json:"cells"`
	}
	f, err := fileOf(c, a)
	if err != nil {
		return command.Result{}, err
	}
	v := f.table.current.Load()
	members := v.prefixes
	if address := a.Get("address"); address != nil {
		members = nil
		for i, p := range v.prefixes { // of those that hold it, the longest is last
			if p.Contains(address.Addr()) {
				members = v.prefixes[i : i+1]
			}
		}
	}
	return command.Table(func(yield func(row) bool) {
		for _, p := range members {
			if !yield(row{p.String(), f.table.cells(v, p.row)}) {
				return
			}
		}
	}), nil
}
