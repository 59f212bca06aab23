package vector

// A sieve does a node's work for ordinary packets, mostly eight neighbouring rows at a time, and returns
// the rows that it left. The node's own loop takes those, and could have taken them all: it is the
// sieve's portable twin, and runs alone where there is no assembly.

// group is how many rows a sieve takes at once.
const group = 8

// SieveEthernet takes whole frames that have the given destination and type. It sets their L3, and
// stores edge in their rows of next.
func SieveEthernet[E ~uint16](v *Vector, rows []Row, header *Ethernet, next *[Size]E, edge E, space *[Size]Row) []Row {
	if !HaveSieves() || len(rows) < group {
		return rows
	}
	var pattern [16]byte
	copy(pattern[:], header[:])
	return space[:sieveEthernet(v, rows, space, &pattern, Words(next), uint16(edge))]
}

// SieveIP4 takes sound, whole IPv4 packets with no options, from a host's address, in a unicast
// frame. It trims them to their IP length, and sets their L4 and Proto.
func (v *Vector) SieveIP4(rows []Row, space *[Size]Row) []Row {
	if !HaveSieves() || len(rows) < group {
		return rows
	}
	return space[:sieveIP4(v, rows, space)]
}

// SieveTranslate does [Vector.Translate] for whole TCP and UDP packets with no IP options whose new
// endpoint is not 0. It leaves SYNs, reassembled packets, UDP without a checksum and, if it is the
// source that changes, packets that could be fragmented on their way.
func (v *Vector) SieveTranslate(rows []Row, side Side, to *[Size]Endpoint, space *[Size]Row) []Row {
	if HaveSieves() && len(rows) >= group {
		rows = space[:translateGroups(v, rows, space, to, side)]
	}
	if !HaveSieves() || len(rows) == 0 {
		return rows
	}
	return space[:sieveTranslate(v, rows, space, to, side)]
}

// SieveOuts takes leading rows whose hop leads out of an interface, which is neither the first nor
// the last that can be. It sets their Out, and returns the rest.
func (v *Vector) SieveOuts(rows []Row, byHop []Interface) []Row {
	if !HaveSieves() || len(rows) < group {
		return rows
	}
	return rows[outGroups(v, rows, byHop):]
}

// SieveAllowed takes leading rows that leave by such an interface, and by the one that they are
// allowed. It clears their Arg, makes their [Six] flag their edge, and returns the rest.
func SieveAllowed[E ~uint16](v *Vector, rows []Row, allowed *[Size]Interface, next *[Size]E) []Row {
	if !HaveSieves() || len(rows) < group {
		return rows
	}
	return rows[passGroups(v, rows, allowed, Words(next)):]
}

// Tally counts the leading rows whose column holds value, and adds up their lengths on the wire.
func Tally[T ~uint16](v *Vector, rows []Row, column *[Size]T, value T) (n int, bytes uint64) {
	if HaveSieves() && len(rows) >= group {
		n, bytes = tallyGroups(v, rows, Words(column), uint16(value))
	}
	for ; n < len(rows) && column[rows[n]] == value; n++ {
		r := rows[n]
		bytes += uint64(v.End[r] + v.Cut[r] - v.Start[r])
	}
	return n, bytes
}
