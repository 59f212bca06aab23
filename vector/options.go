package vector

// Kinds of TCP option.
const (
	OptionEnd           = 0
	OptionPad           = 1
	OptionMSS           = 2
	OptionScale         = 3
	OptionSACKPermitted = 4
	OptionSACK          = 5
)

// FindTCPOption returns where the data of the first option of a kind starts and ends. A malformed
// option ends the list.
func FindTCPOption(list []byte, kind uint8) (from, to int, found bool) {
	for at := 0; at+2 <= len(list) && list[at] != OptionEnd; {
		if list[at] == OptionPad {
			at++
			continue
		}
		end := at + int(list[at+1])
		if end < at+2 || end > len(list) {
			break
		}
		if list[at] == kind {
			return at + 2, end, true
		}
		at = end
	}
	return 0, 0, false
}

// TCPOptions returns the captured options of the segment in row r, whose header is whole.
func (v *Vector) TCPOptions(r Row) []byte {
	return v.Bytes(v.L4[r]+TCPLen, min(v.L4[r]+v.TCP(r).HeaderLen(), v.End[r]))
}
