package afxdp

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"weft/bpf"
	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/vector"
)

const maxRules = 256 // of one interface

// rule names further traffic to leave to Linux.
type rule struct {
	bpf.Rule
	host bool // all that it gets when it has an address
}

func (r rule) String() string {
	switch {
	case r.host:
		return "host"
	case r.VLAN != 0:
		return fmt.Sprint("vlan ", r.VLAN)
	case r.EtherType != 0:
		return fmt.Sprintf("ethertype 0x%04x", r.EtherType)
	case r.MAC != vector.MAC{}:
		return "mac " + r.MAC.String()
	}
	text := ""
	if r.Dst.IsValid() {
		text += " dst " + r.Dst.String()
	}
	if r.HasProto {
		text += " proto " + ip.ProtocolName(r.Proto)
	}
	if r.LastPort != 0 {
		text += fmt.Sprint(" dport ", r.FirstPort)
	}
	if r.LastPort != r.FirstPort {
		text += fmt.Sprint("-", r.LastPort)
	}
	return strings.TrimSpace(text)
}

func parseRule(a *command.Args) (r rule, err error) {
	switch {
	case a.Has("host"):
		r.host = true
	case a.Has("vlan"):
		var id int
		id, err = a.Get("vlan").Within(1, 4094)
		r.VLAN = uint16(id)
	case a.Has("ethertype"):
		r.EtherType, err = parseEtherType(a.Text("ethertype"))
	case a.Has("mac"):
		r.MAC, err = iface.UnicastMAC(a.Get("mac"))
	default:
		r.Rule, err = parseIPRule(a)
	}
	return r, err
}

func parseEtherType(word string) (uint16, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(word), "0x")
	n, err := strconv.ParseUint(digits, 16, 16)
	if !isHex || err != nil || n < 0x600 {
		return 0, fmt.Errorf("an EtherType is from 0x0600 to 0xffff, not %s", command.Quote(word))
	}
	if slices.Contains([]uint64{vector.TypeIP4, vector.TypeIP6, vector.TypeARP, 0x8100, 0x88a8}, n) {
		return 0, errors.New("weft needs IP, ARP and VLAN frames itself; name some of them by host, dst, proto or vlan")
	}
	return uint16(n), nil
}

func parseIPRule(a *command.Args) (r bpf.Rule, err error) {
	if a.Has("dst") {
		r.Dst = a.Get("prefix").Prefix
	}
	if r.HasProto = a.Has("proto"); r.HasProto {
		if r.Proto, err = ip.ParseProtocol(a.Text("protocol")); err != nil {
			return r, err
		}
	}
	switch ports := a.Get("ports"); {
	case ports == nil && r == bpf.Rule{}:
		return r, errors.New("say what to leave to Linux: host, vlan, ethertype, mac, dst or proto")
	case ports == nil:
	case !vector.HasPorts(r.Proto):
		return r, errors.New("dport needs a protocol that has ports, such as `proto tcp`")
	case ports.Low == 0:
		return r, errors.New("ports start at 1")
	default:
		r.FirstPort, r.LastPort = uint16(ports.Low), uint16(ports.High)
	}
	return r, nil
}

// rules is the settings of sharing. Its lists are never changed in place.
type rules struct{ of map[vector.Interface][]rule }

// Clone implements [control.Settings].
func (s *rules) Clone() control.Settings { return &rules{maps.Clone(s.of)} }

// Write implements [control.Settings].
func (s *rules) Write(c *control.Config, w io.Writer) {
	for _, i := range iface.All(c) {
		for _, r := range s.of[i.ID] {
			fmt.Fprintln(w, "share add", i.Name, r)
		}
	}
}

// ForgetInterface implements [iface.User].
func (*rules) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	delete(control.Edit[*rules](tx).of, i.ID)
	return nil
}

func changeRule(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	} else if _, ok := i.Driver.(driver); !ok {
		return fmt.Errorf("only an af_xdp interface can share its device, and %s is of type %s", i.Name, i.Driver.Kind())
	}
	r, err := parseRule(a)
	if err != nil {
		return err
	}
	s := control.Edit[*rules](tx)
	list := slices.Clone(s.of[i.ID])
	switch at := slices.Index(list, r); {
	case a.Has("del") && at < 0:
		return fmt.Errorf("%s has no rule `%v`; see `show share`", i.Name, r)
	case a.Has("del"):
		s.of[i.ID] = slices.Delete(list, at, at+1)
	case at >= 0:
	case len(list) == maxRules:
		return fmt.Errorf("an interface has at most %d rules for sharing", maxRules)
	default:
		s.of[i.ID] = append(list, r)
	}
	return nil
}
