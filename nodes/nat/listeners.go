package nat

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"weft/vector"
)

// KernelListeners asks for those of this network namespace, by sock_diag(7). Sockets of IPv6 are
// among them, since they may take IPv4 too.
func KernelListeners() (all []Listener, err error) {
	// An unconnected UDP socket counts as closed.
	for proto, state := range map[uint8]int{vector.ProtoTCP: unix.BPF_TCP_LISTEN, vector.ProtoUDP: unix.BPF_TCP_CLOSE} {
		for _, family := range [...]uint8{unix.AF_INET, unix.AF_INET6} {
			query := make([]byte, 56) // struct inet_diag_req_v2
			query[0], query[1] = family, proto
			binary.NativeEndian.PutUint32(query[4:], 1<<state)
			request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
			request.AddRawData(query)
			answers, failure := request.Execute(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY)
			err = errors.Join(err, failure)
			for _, m := range answers { // each a struct inet_diag_msg
				addr := netip.AddrFrom16([16]byte(m[8:])).Unmap()
				if family == unix.AF_INET {
					addr = netip.AddrFrom4([4]byte(m[8:]))
				}
				all = append(all, Listener{netip.AddrPortFrom(addr, binary.BigEndian.Uint16(m[4:])), proto})
			}
		}
	}
	return all, err
}
