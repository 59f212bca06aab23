package afpacket

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// barrier is a tc filter that drops all that a device receives, once packet sockets have seen it.
// The device keeps it when the process ends. It is classic BPF, which takes no CAP_BPF. Its value is
// the filter's class, which tells a later process what to undo, and whether the daemon still runs.
type barrier uint32

const (
	broughtUp barrier = 1 << iota
	madeQdisc
	owner // the rest is the low bits of the inode of one of the daemon's sockets

	barrierHandle = 0x77656674 // "weft"
)

func barrierPlace(link netlink.Link) netlink.FilterAttrs {
	return netlink.FilterAttrs{LinkIndex: link.Attrs().Index, Parent: netlink.HANDLE_MIN_INGRESS, Priority: 1, Handle: barrierHandle, Protocol: unix.ETH_P_ALL}
}

func qdiscOf(link netlink.Link) netlink.Qdisc {
	return &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_CLSACT}}
}

// barrierOf returns a device's barrier or 0, and its other filters.
func barrierOf(link netlink.Link) (found barrier, others []netlink.Filter, err error) {
	filters, err := netlink.FilterList(link, netlink.HANDLE_MIN_INGRESS)
	for _, f := range filters {
		if program, ok := f.(*netlink.BpfFilter); ok && program.Handle == barrierHandle {
			found = barrier(program.ClassId)
		} else {
			others = append(others, f)
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot list its tc filters: %w", err)
	}
	return found, others, err
}

func (b barrier) ownedBy(inode uint64) barrier { return b%owner | barrier(inode)*owner }

// vacant returns an error if the barrier's socket is still open.
func (b barrier) vacant(link netlink.Link) error {
	if b == 0 {
		return nil
	}
	sockets, err := os.ReadFile("/proc/thread-self/net/packet")
	if err != nil {
		return fmt.Errorf("cannot tell whether it is in use: %w", err)
	}
	const deviceColumn, inodeColumn = 4, 8
	for line := range strings.Lines(string(sockets)) {
		if columns := strings.Fields(line); len(columns) > inodeColumn && columns[deviceColumn] == strconv.Itoa(link.Attrs().Index) {
			if inode, err := strconv.ParseUint(columns[inodeColumn], 10, 64); err == nil && b.ownedBy(inode) == b {
				return errors.New("a daemon is using it; delete its interface there, or stop it first")
			}
		}
	}
	return nil
}

// raise adds the barrier, or replaces an earlier one between two packets.
func (b *barrier) raise(link netlink.Link) error {
	err := netlink.QdiscAdd(qdiscOf(link))
	if err == nil {
		*b |= madeQdisc
	}
	if err == nil || errors.Is(err, unix.EEXIST) {
		err = b.addFilter(barrierPlace(link))
	}
	switch {
	case errors.Is(err, unix.EPERM):
		return fmt.Errorf("cannot keep its traffic from Linux: %w; it needs CAP_NET_ADMIN", err)
	case err != nil:
		return fmt.Errorf("cannot keep its traffic from Linux, which takes the kernel's sch_ingress and cls_bpf: %w", err)
	}
	return nil
}

// addFilter makes its own request, since the library knows only eBPF.
func (b barrier) addFilter(at netlink.FilterAttrs) error {
	drop, err := binary.Append(nil, binary.NativeEndian, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: uint32(netlink.TC_ACT_SHOT)})
	if err != nil {
		return err
	}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_BPF_CLASSID, nl.Uint32Attr(uint32(b)))
	options.AddRtAttr(nl.TCA_BPF_OPS_LEN, nl.Uint16Attr(1))
	options.AddRtAttr(nl.TCA_BPF_OPS, drop)
	options.AddRtAttr(nl.TCA_BPF_FLAGS, nl.Uint32Attr(nl.TCA_BPF_FLAG_ACT_DIRECT))
	request := nl.NewNetlinkRequest(unix.RTM_NEWTFILTER, unix.NLM_F_CREATE|unix.NLM_F_REPLACE|unix.NLM_F_ACK)
	request.AddData(&nl.TcMsg{Ifindex: int32(at.LinkIndex), Handle: at.Handle, Parent: at.Parent, Info: netlink.MakeHandle(at.Priority, nl.Swap16(at.Protocol))})
	request.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated("bpf")))
	request.AddData(options)
	_, err = request.Execute(unix.NETLINK_ROUTE, 0)
	return err
}

// lower gives the device back as it was.
func (b barrier) lower(link netlink.Link) error {
	if used, _ := addressesOf(link); b&broughtUp != 0 && len(used) == 0 { // first, so that Linux sees none of the traffic
		_ = netlink.LinkSetDown(link) // it may yet be deleted
	}
	present, others, err := barrierOf(link)
	egress, errEgress := netlink.FilterList(link, netlink.HANDLE_MIN_EGRESS)
	switch err = cmp.Or(err, errEgress); {
	case err != nil:
		return err
	case b&madeQdisc != 0 && len(others)+len(egress) == 0:
		if err = netlink.QdiscDel(qdiscOf(link)); present == 0 {
			return nil // somebody else has been quicker
		}
	case present != 0:
		err = netlink.FilterDel(&netlink.BpfFilter{FilterAttrs: barrierPlace(link), Fd: -1})
	}
	if err != nil {
		return fmt.Errorf("cannot take the tc filter off: %w", err)
	}
	return nil
}
