//go:build !amd64

package protocol

// Copy copies packets of the given lengths, between positions that the caller has checked.
func Copy(to []byte, toPositions []uint32, from []byte, fromPositions, lengths []uint32) {
	copyPortable(to, toPositions, from, fromPositions, lengths)
}
