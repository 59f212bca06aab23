package protocol

import "golang.org/x/sys/cpu"

//go:noescape
func copyAVX2(to []byte, toPositions []uint32, from []byte, fromPositions, lengths []uint32)

// Copy copies packets of the given lengths, between positions that the caller has checked.
func Copy(to []byte, toPositions []uint32, from []byte, fromPositions, lengths []uint32) {
	if cpu.X86.HasAVX2 {
		copyAVX2(to, toPositions[:len(lengths)], from, fromPositions[:len(lengths)], lengths)
	} else {
		copyPortable(to, toPositions, from, fromPositions, lengths)
	}
}
