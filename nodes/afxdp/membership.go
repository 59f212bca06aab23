package afxdp

import "golang.org/x/sys/unix"

// Membership opens a device's MAC filter through a packet socket, so that the kernel closes it again
// however the daemon ends.
type Membership struct {
	socket, device int
	promiscuous    bool
}

// Join lets all multicasts in, for neighbour discovery.
func (m *Membership) Join(socket, device int) error {
	*m = Membership{socket: socket, device: device}
	return m.change(unix.PACKET_ADD_MEMBERSHIP, unix.PACKET_MR_ALLMULTI)
}

// SetPromiscuous implements [iface.Filtering].
func (m *Membership) SetPromiscuous(on bool) error {
	if on == m.promiscuous {
		return nil
	}
	action := unix.PACKET_DROP_MEMBERSHIP
	if m.promiscuous = on; on {
		action = unix.PACKET_ADD_MEMBERSHIP
	}
	return m.change(action, unix.PACKET_MR_PROMISC)
}

func (m *Membership) change(action int, mode uint16) error {
	return unix.SetsockoptPacketMreq(m.socket, unix.SOL_PACKET, action, &unix.PacketMreq{Ifindex: int32(m.device), Type: mode})
}
