package afpacket

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"weft/dataplane"
	"weft/nodes/afpacket/offload"
	"weft/nodes/iface"
	"weft/vector"
)

const shortestFrame = 60

// transmitter sends a vector with one sendmmsg, straight from the pool. A transmit ring would copy
// as much, and could not say which frames were refused.
type transmitter struct {
	messages [vector.Size]message
	parts    [vector.Size][3]unix.Iovec // an empty header, the frame, and padding
	zeros    [shortestFrame]byte
}

// message is struct mmsghdr.
type message struct {
	unix.Msghdr
	_ uint32
}

func (s *socket) transmit(b *dataplane.Batch, rows []dataplane.Row) {
	whole := b.Spare[:0]
	for _, r := range rows {
		if frame := b.Frame(r); b.Cut[r] > 0 || len(frame) < vector.EthernetLen {
			b.Next[r] = iface.Unfit
		} else {
			s.describe(len(whole), frame)
			whole = append(whole, r)
		}
	}
	for at := 0; at < len(whole); {
		sent, _, err := unix.RawSyscall6(unix.SYS_SENDMMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.messages[at])), uintptr(len(whole)-at), 0, 0, 0)
		switch err {
		case 0:
			for _, r := range whole[at:][:sent] {
				b.Next[r] = iface.Sent
				b.Buffers.Free(b.Buffer[r])
			}
			at += int(sent)
		case unix.EMSGSIZE, unix.EINVAL:
			b.Next[whole[at]] = iface.Unfit
			at++
		case unix.ENOBUFS: // the device's queue has dropped this one, and may take the next
			at++
		default:
			return
		}
	}
}

func (t *transmitter) describe(i int, frame []byte) {
	parts, m := &t.parts[i], &t.messages[i]
	parts[0].Base, parts[1].Base, parts[2].Base = &t.zeros[0], &frame[0], &t.zeros[0]
	parts[0].SetLen(offload.HeaderLen)
	parts[1].SetLen(len(frame))
	parts[2].SetLen(max(shortestFrame-len(frame), 0))
	m.Iov = &parts[0]
	m.SetIovlen(len(parts))
}
