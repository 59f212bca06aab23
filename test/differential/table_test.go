package differential

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// table asks Linux for single entries of its connection table, which the netlink package can only list whole.
type table struct {
	socket int
	buffer [4096]byte
}

func openTable() (*table, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	return &table{socket: socket}, err
}

func (t *table) close() { _ = unix.Close(t.socket) }

type entry struct {
	state    state  // by weft's name for it
	accepted uint64 // how many packets have moved it on
}

// find returns the entry of a conversation's TCP connection.
func (t *table) find(e ends) (entry, error) {
	if _, err := unix.Write(t.socket, lookupRequest(e)); err != nil {
		return entry{}, err
	}
	n, err := unix.Read(t.socket, t.buffer[:]) // the answer is queued before the write returns
	if err != nil {
		return entry{}, err
	}
	body := t.buffer[unix.NLMSG_HDRLEN:n]
	if nl.NativeEndian().Uint16(t.buffer[4:]) == unix.NLMSG_ERROR {
		if err := unix.Errno(-int32(nl.NativeEndian().Uint32(body))); !errors.Is(err, unix.ENOENT) {
			return entry{}, fmt.Errorf("asking conntrack: %w", err)
		}
		return entry{state: none}, nil
	}
	body = body[nl.SizeofNfgenmsg:]
	number := attribute(body, nl.CTA_PROTOINFO, nl.CTA_PROTOINFO_TCP, nl.CTA_PROTOINFO_TCP_STATE)
	out, back := attribute(body, nl.CTA_COUNTERS_ORIG, nl.CTA_COUNTERS_PACKETS), attribute(body, nl.CTA_COUNTERS_REPLY, nl.CTA_COUNTERS_PACKETS)
	if len(number) != 1 || len(out) != 8 || len(back) != 8 {
		return entry{}, fmt.Errorf("no TCP state or counters in % x", body)
	}
	states := [...]state{1: synSent, synReceived, established, finWait, halfClosed, lastAck, timeWait, closed, synBoth}
	return entry{states[number[0]], binary.BigEndian.Uint64(out) + binary.BigEndian.Uint64(back)}, nil
}

func lookupRequest(e ends) []byte {
	family, src, dst := uint8(unix.AF_INET), nl.CTA_IP_V4_SRC, nl.CTA_IP_V4_DST
	if e.Six() {
		family, src, dst = unix.AF_INET6, nl.CTA_IP_V6_SRC, nl.CTA_IP_V6_DST
	}
	tuple := nl.NewRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_ORIG, nil)
	addresses := tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_IP, nil)
	addresses.AddRtAttr(src, e.Src.Addr().AsSlice())
	addresses.AddRtAttr(dst, e.Dst.Addr().AsSlice())
	ports := tuple.AddRtAttr(unix.NLA_F_NESTED|nl.CTA_TUPLE_PROTO, nil)
	ports.AddRtAttr(nl.CTA_PROTO_NUM, []byte{unix.IPPROTO_TCP})
	ports.AddRtAttr(nl.CTA_PROTO_SRC_PORT, nl.BEUint16Attr(e.Src.Port()))
	ports.AddRtAttr(nl.CTA_PROTO_DST_PORT, nl.BEUint16Attr(e.Dst.Port()))

	request := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_CTNETLINK<<8|nl.IPCTNL_MSG_CT_GET, 0)
	request.AddData(&nl.Nfgenmsg{NfgenFamily: family})
	request.AddData(tuple)
	return request.Serialize()
}

// attribute follows a path of nested attributes. It returns nil if one is missing.
func attribute(data []byte, path ...uint16) []byte {
	if len(path) == 0 {
		return data
	}
	all, _ := nl.ParseRouteAttr(data)
	for _, a := range all {
		if a.Attr.Type&nl.NLA_TYPE_MASK == path[0] {
			return attribute(a.Value, path[1:]...)
		}
	}
	return nil
}
