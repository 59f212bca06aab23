package afxdp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
	if _, ours := holdOf(h); ours {
		findings = append(findings, examineHold(h))
	}
	if h.up && !h.carrier {
		findings = append(findings, Finding{"link", Warns, name + " has no carrier", "check the cable, or bring up its peer"})
	}
	return slices.Concat(findings, examineUse(h), examineDevice(h), examinePeer(h), examineOffloads(h))
}

func examineHold(h *host) Finding {
	if err := bpf.WhileVacant(h.index, func() error { return nil }); errors.Is(err, bpf.ErrInUse) {
		return Finding{"xdp", Stops, fmt.Sprintf("%s has XDP program %d, of a running weft", h.name, h.program),
			"stop that daemon, or replace it by: weft run --takeover"}
	} else if err != nil {
		return Finding{"xdp", Warns, fmt.Sprintf("%s has XDP program %d, of a weft that may have ended: %v", h.name, h.program, err), ""}
	}
	return Finding{"xdp", Warns, h.name + " was left closed by a weft that has ended; the next one will take it as it is",
		"start weft, or give the device back by: weft detach " + shellWord(h.name)}
}

func examineUse(h *host) (findings []Finding) {
	s, err := takeSurvey()
	if err != nil {
		return []Finding{{"addresses", Stops, err.Error(), "ip address show"}}
	}
	u := s.useOf(h)
	if len(u.addresses) > 0 {
		findings = append(findings, Finding{"addresses", Fine,
			fmt.Sprintf("Linux uses %v on %s, and keeps its traffic; weft needs addresses of its own", u.addresses[0], h.name), ""})
	}
	for _, r := range u.uppers {
		findings = append(findings, Finding{"uppers", Fine, fmt.Sprintf("Linux keeps %v, for a device on top of %s", rule{Rule: r}, h.name), ""})
	}
	return findings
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
	if _, ours := holdOf(h); !ours && h.link.Attrs().Xdp != nil && h.link.Attrs().Xdp.Attached {
		findings = append(findings, Finding{"xdp", Stops, fmt.Sprintf("%s has XDP program %d already", h.name, h.program),
			"stop the program that attached it, or: ip link set" + dev + " xdp off"})
	}
	if master := h.link.Attrs().MasterIndex; master != 0 {
		findings = append(findings, Finding{"master", Stops,
			h.name + " is part of a Linux bridge or bond, which would be cut off", "ip link set" + dev + " nomaster"})
	}
	if h.mtu > bpf.MaxMTU {
		findings = append(findings, Finding{"mtu", Stops,
			fmt.Sprintf("%s has MTU %d, and weft receives at most %d", h.name, h.mtu, bpf.MaxMTU), "ip link set" + dev + " mtu 9000"})
	}
	return findings
}

// examinePeer looks for what the other end of a veth may send, and this end would drop.
func examinePeer(h *host) []Finding {
	if !h.veth() {
		return nil
	}
	link, err := h.peer()
	if err != nil || link.Attrs().MTU <= h.mtu { // we may not be allowed to look
		return nil
	}
	peer, where := link.Attrs(), ""
	if h.link.Attrs().NetNsID >= 0 {
		where = " in another namespace"
	}
	return []Finding{{"peer", Warns, fmt.Sprintf("its peer %s%s has MTU %d, so its longer frames are lost", peer.Name, where, peer.MTU),
		fmt.Sprint("ip link set dev ", shellWord(peer.Name), " mtu ", h.mtu)}}
}

func examineOffloads(h *host) (findings []Finding) {
	if changeable, _ := h.offloadsOn(vlanOffloads()...); len(changeable) > 0 {
		findings = append(findings, Finding{"offloads", Fine, "while it has the device, weft switches off " + strings.Join(changeable, ", "), ""})
	}
	if merging, _ := h.offloadsOn("rx-lro", "rx-gro-hw"); len(merging) > 0 {
		findings = append(findings, Finding{"offloads", Warns, "the device merges packets, which many drivers refuse with XDP",
			"ethtool -K " + shellWord(h.name) + " lro off rx-gro-hw off"})
	}
	return append(findings, examineTags(h)...)
}

// examineTags looks for VLAN tags that the program cannot see.
func examineTags(h *host) []Finding {
	const outcome = ", so tagged frames look untagged"
	if _, fixed := h.offloadsOn(vlanOffloads()[:2]...); len(fixed) > 0 {
		return []Finding{{"tags", Warns, "the device always strips VLAN tags" + outcome, "send it none, or use an AF_PACKET interface"}}
	} else if h.veth() && !bpf.SeesTags() {
		return []Finding{{"tags", Warns, "this kernel hides the VLAN tags that a veth's peer offloads" + outcome,
			"use Linux 6.8 or later with BTF, or for the peer: ethtool -K PEER txvlan off"}}
	} else if !h.veth() && h.link.Type() != "device" {
		return []Finding{{"tags", Warns, "a " + h.link.Type() + " device can be given VLAN tags apart from their frames" + outcome,
			"send it none, or use an AF_PACKET interface"}}
	}
	return nil
}

// shellWord quotes a device's name for a command that the user may paste.
func shellWord(name string) string {
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789._-") == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
