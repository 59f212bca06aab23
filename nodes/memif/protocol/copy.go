package protocol

// copyPortable says what [Copy] does, and runs where there is no assembly.
func copyPortable(to []byte, toPositions []uint32, from []byte, fromPositions, lengths []uint32) {
	for i, length := range lengths {
		copy(to[toPositions[i]:][:length], from[fromPositions[i]:])
	}
}
