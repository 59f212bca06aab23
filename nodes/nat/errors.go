package nat

import (
	"weft/dataplane"
	"weft/nodes/ip"
	"weft/vector"
)

// Which ICMP errors may cross.

const unfitReason = "redirect, source quench, or error that quotes a damaged header"

func isError(b *dataplane.Batch, r dataplane.Row) bool {
	return b.Proto[r] == vector.ProtoICMP && b.ICMP(r).IsError(0)
}

// quotedHeader returns the IP header in an error whose quote has been parsed.
func quotedHeader(b *dataplane.Batch, r dataplane.Row) []byte {
	quote := b.Segment(r)[vector.ICMPLen:]
	return quote[:(*vector.IP4)(quote).HeaderLen()]
}

// mayCross applies RFC 5508 REQ-3a and REQ-10c. A redirect names a router of the other realm.
func mayCross(b *dataplane.Batch, r dataplane.Row) bool {
	kind := b.ICMP(r).Type()
	return kind != vector.ICMPRedirect && kind != vector.ICMPSourceQuench && vector.Sum(0).Add(quotedHeader(b, r)).Valid()
}

// quotesAddressIn reports whether row r is an error that quotes an address of a region. The quote need
// not be sound, since whoever gets it can read the addresses all the same.
func quotesAddressIn(region *ip.Region, b *dataplane.Batch, r dataplane.Row) bool {
	if !isError(b, r) || len(b.Segment(r)) < vector.ICMPLen+vector.IP4Len {
		return false
	}
	quote := (*vector.IP4)(b.Segment(r)[vector.ICMPLen:])
	return region.Has(b.VRF[r], quote.Address(vector.Source)) || region.Has(b.VRF[r], quote.Address(vector.Destination))
}
