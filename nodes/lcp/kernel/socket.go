package kernel

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Messages are read here and not by the netlink library, which takes 5 s for a million routes and
// knows no nexthop objects.

var native = binary.NativeEndian

// socket is a routing socket, with room for the longest datagram that Linux sends.
type socket struct {
	fd     int
	buffer [64 << 10]byte
}

func openSocket(flags int, groups ...int) (*socket, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|flags, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
	for _, group := range groups {
		err = errors.Join(err, unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_ADD_MEMBERSHIP, group))
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return &socket{fd: fd}, nil
}

// setBacklog goes past the system's limit if it may. A small backlog only makes overruns likelier.
func (s *socket) setBacklog(bytes int) {
	if unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, bytes) != nil {
		_ = unix.SetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_RCVBUF, bytes)
	}
}

type message struct {
	kind, flags uint16
	body        []byte
}

// receive reads one datagram, and passes on each message in it.
func (s *socket) receive(use func(message)) error {
	n, err := unix.Read(s.fd, s.buffer[:])
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(s.fd, s.buffer[:])
	}
	if err != nil {
		return err
	}
	for data := s.buffer[:n]; len(data) >= unix.NLMSG_HDRLEN; {
		length := int(native.Uint32(data))
		if length < unix.NLMSG_HDRLEN || length > len(data) {
			return unix.EMSGSIZE
		}
		use(message{native.Uint16(data[4:]), native.Uint16(data[6:]), data[unix.NLMSG_HDRLEN:length]})
		data = after(data, length)
	}
	return nil
}

// dump lists all objects of a kind, whose header has the given length.
func (s *socket) dump(kind uint16, header int, use func(message)) (failure error) {
	request := make([]byte, unix.NLMSG_HDRLEN+header)
	native.PutUint32(request, uint32(len(request)))
	native.PutUint16(request[4:], kind)
	native.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	if _, err := unix.Write(s.fd, request); err != nil {
		return err
	}
	for done := false; !done; {
		err := s.receive(func(m message) {
			if m.flags&unix.NLM_F_DUMP_INTR != 0 && kind != unix.RTM_GETROUTE { // routes' own events make up for it
				failure = errInterrupted
			}
			if done = m.kind == unix.NLMSG_DONE || m.kind == unix.NLMSG_ERROR; !done {
				use(message{m.kind, unix.NLM_F_APPEND, m.body})
			} else if code := int32(number(m.body)); code < 0 {
				failure = unix.Errno(-code)
			}
		})
		if err != nil {
			return err
		}
	}
	return failure
}

var errInterrupted = errors.New("the list changed while it was read")

func after(data []byte, length int) []byte { return data[min((length+3)&^3, len(data)):] }

func attributes(data []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(data) >= unix.SizeofRtAttr {
			length := int(native.Uint16(data))
			if length < unix.SizeofRtAttr || length > len(data) || !yield(native.Uint16(data[2:])&^unix.NLA_F_NESTED, data[unix.SizeofRtAttr:length]) {
				return
			}
			data = after(data, length)
		}
	}
}

func number(value []byte) uint32 {
	if len(value) < 4 {
		return 0
	}
	return native.Uint32(value)
}

func address(value []byte) netip.Addr {
	addr, _ := netip.AddrFromSlice(value)
	return addr
}
