package packets

// Marked returns a copy of an IP frame with a DSCP.
func Marked(frame []byte, dscp uint8) []byte {
	if frame[14]>>4 == 6 {
		return Patched(frame, 0, 6<<4|dscp>>2, dscp<<6)
	}
	return Patched(frame, 1, dscp<<2)
}
