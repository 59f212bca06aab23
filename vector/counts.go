package vector

// Count is packets and their bytes on the wire.
type Count struct{ Packets, Bytes uint64 }

// Account is where an interface's packets are counted, with a word that says how its node treats them.
type Account struct {
	*Count
	Class uint64
}

// TallyAlike counts the leading rows whose interfaces are of a class, each in its own account. It
// is for interfaces that are interleaved, and returns how many rows it took.
func TallyAlike(v *Vector, rows []Row, column *[Size]Interface, accounts *PerInterface[Account], class uint64) (n int) {
	if HaveSieves() && len(rows) >= group {
		n = tallyAlikeGroups(v, rows, column, accounts, class)
	}
	for i, r := range rows[n:] {
		a := accounts.At(column[r])
		if a.Class != class {
			return n + i
		}
		a.Packets++
		a.Bytes += uint64(v.End[r] + v.Cut[r] - v.Start[r])
	}
	return len(rows)
}
