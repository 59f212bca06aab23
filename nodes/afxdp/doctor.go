package afxdp

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"weft/bpf"
)

// Level says how much a finding matters.
type Level string

// The levels.
const (
	Fine  Level = "ok"
	Warns Level = "warning"
	Stops Level = "problem"
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Examine says what would stop AF_XDP on a Linux device. It attaches nothing and changes nothing.
func Examine(name string, poolBytes uint64) []Finding {
	findings := examineProcess(poolBytes)
	h, err := findHost(name)
	if err != nil {
		return append(findings, Finding{"device", Stops, err.Error(), "ip link show"})
	}
	findings = append(findings, Finding{"device", Fine, fmt.Sprintf("%s has MAC %v, MTU %d and %d receive queues", name, h.mac, h.mtu, h.queues), ""})
	if xdp := h.link.Attrs().Xdp; xdp != nil && xdp.Attached {
		findings = append(findings, Finding{"xdp", Stops, fmt.Sprintf("%s has XDP program %d already", name, xdp.ProgId),
			"stop the program that attached it, or: ip link set dev " + shellWord(name) + " xdp off"})
	}
	if h.up && !h.carrier {
		findings = append(findings, Finding{"link", Warns, name + " has no carrier", "check the cable, or bring up its peer"})
	}
	if _, veth := h.link.(*netlink.Veth); veth {
		return slices.Concat(findings, examineDevice(h), examinePeer(h))
	}
	return slices.Concat(findings, examineDevice(h), examineOffloads(h))
}

func examineProcess(poolBytes uint64) (findings []Finding) {
	var held [2]unix.CapUserData
	var locked unix.Rlimit
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]) // if it fails, none is held
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &locked)
	has := func(bit int) bool { return held[bit/32].Effective>>(bit%32)&1 != 0 }
	var missing []string
	for _, need := range []struct {
		name string
		met  bool
	}{
		{"CAP_NET_RAW", has(unix.CAP_NET_RAW)},
		{"CAP_NET_ADMIN", has(unix.CAP_NET_ADMIN)},
		{"CAP_BPF", has(unix.CAP_BPF) || has(unix.CAP_SYS_ADMIN)},
		{"CAP_IPC_LOCK", has(unix.CAP_IPC_LOCK) || locked.Cur >= 2*poolBytes},
	} {
		if !need.met {
			missing = append(missing, need.name)
		}
	}
	if len(missing) > 0 {
		return []Finding{{"privileges", Stops, "this process lacks " + strings.Join(missing, ", "),
			"run it as root, or with CAP_NET_RAW, CAP_NET_ADMIN, CAP_BPF and CAP_IPC_LOCK"}}
	}
	findings = append(findings, Finding{"privileges", Fine, "this process has the capabilities that it needs", ""})
	if err := bpf.Probe(); err != nil {
		return append(findings, Finding{"kernel", Stops, err.Error(), "use Linux 5.10 or later, with CONFIG_XDP_SOCKETS"})
	}
	return append(findings, Finding{"kernel", Fine, "the kernel has AF_XDP, and loads the program", ""})
}

// examineDevice makes the checks that attaching makes too.
func examineDevice(h *host) (findings []Finding) {
	dev := " dev " + shellWord(h.name)
	if used, err := h.addresses(); err == nil && len(used) > 0 {
		findings = append(findings, Finding{"addresses", Stops,
			fmt.Sprintf("Linux uses %v on %s, and would be cut off", used[0], h.name), "ip address flush" + dev})
	}
	if master := h.link.Attrs().MasterIndex; master != 0 {
		findings = append(findings, Finding{"master", Stops,
			h.name + " is part of a Linux bridge or bond, which would be cut off", "ip link set" + dev + " nomaster"})
	}
	if h.mtu > bpf.MaxMTU {
		findings = append(findings, Finding{"mtu", Stops,
			fmt.Sprintf("%s has MTU %d, and weft receives at most %d", h.name, h.mtu, bpf.MaxMTU), "ip link set" + dev + " mtu 1500"})
	}
	return findings
}

// examinePeer checks that what the other end of a veth may send fits a page, as its driver demands.
func examinePeer(h *host) []Finding {
	const overhead = 592 // headroom, the Ethernet header and the kernel's own record
	link, err := h.peer()
	if err != nil || link.Attrs().MTU <= os.Getpagesize()-overhead { // we may not be allowed to look
		return nil
	}
	peer, where := link.Attrs(), ""
	if h.link.Attrs().NetNsID >= 0 {
		where = " in another namespace"
	}
	return []Finding{{"peer", Stops, fmt.Sprintf("its peer %s%s has MTU %d, which is too large for XDP", peer.Name, where, peer.MTU),
		"ip link set dev " + shellWord(peer.Name) + " mtu 1500"}}
}

func examineOffloads(h *host) (findings []Finding) {
	_ = withEthtool(func(e *ethtool.Ethtool) {
		features, _ := e.Features(h.name) // a driver that lists none has none on
		if features["rx-vlan-hw-parse"] {
			findings = append(findings, Finding{"offloads", Warns, "the device strips VLAN tags, so tagged frames look untagged",
				"ethtool -K " + shellWord(h.name) + " rxvlan off"})
		}
		if features["rx-lro"] || features["rx-gro-hw"] {
			findings = append(findings, Finding{"offloads", Warns, "the device merges packets, which many drivers refuse with XDP",
				"ethtool -K " + shellWord(h.name) + " lro off rx-gro-hw off"})
		}
	})
	return findings
}

// shellWord quotes a device's name for a command that the user may paste.
func shellWord(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
