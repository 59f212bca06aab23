package ip

import (
	"net/netip"

	"weft/vector/prefix"
)

// fixedRoutes are the ranges that no route can make forwardable (RFC 1812 §5.3.7, RFC 4291 §2.5).
func fixedRoutes() []prefix.Fixed {
	to := func(p string, kind HopKind) prefix.Fixed {
		return prefix.Fixed{Prefix: netip.MustParsePrefix(p), Number: uint32(kind)}
	}
	return []prefix.Fixed{
		to("0.0.0.0/8", Martian), to("127.0.0.0/8", Martian), to("224.0.0.0/4", Local), to("255.255.255.255/32", Local),
		to("::/127", Martian), to("::ffff:0:0/96", Martian), to("fe80::/10", LinkLocal), to("ff00::/8", Local),
	}
}

func everything(v Version) netip.Prefix {
	return netip.PrefixFrom([...]netip.Addr{netip.IPv4Unspecified(), netip.IPv6Unspecified()}[v], 0)
}
