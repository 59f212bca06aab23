package ip

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/vector"
)

func addRoute(tx *control.Tx, a *command.Args) error {
	s, p := control.Edit[*Settings](tx), a.Get("prefix").Prefix
	vrf, err := s.parseTable(a.Get("table"))
	if err != nil {
		return err
	}
	path, err := s.parsePath(tx.Config, a, vrf)
	if err != nil {
		return err
	}
	if path.Kind == Recursive && path.VRF == vrf && p == host(path.Gateway) {
		return fmt.Errorf("%v cannot be reached via itself; name the interface after it", path.Gateway)
	}
	s.alone[0] = path
	fresh := s.routes.update(vrf, p, func(old []Path) []Path {
		at, found := slices.BinarySearchFunc(old, path.Hop, func(p Path, h Hop) int { return p.compare(h) })
		switch {
		case len(old) == 0:
			return s.alone[:]
		case found:
			return slices.Replace(slices.Clone(old), at, at+1, path)
		case !path.shares() || !old[0].shares():
			err = fmt.Errorf("%v already has a route via %s; delete that first", p, describeAll(tx.Config, old, vrf))
		case len(old) == MaxPaths:
			err = fmt.Errorf("a route has at most %d paths", MaxPaths)
		default:
			return slices.Insert(slices.Clone(old), at, path)
		}
		return old
	})
	if fresh && slices.ContainsFunc(s.addresses, func(a Address) bool { return s.leadsTo(path, a) }) {
		return fmt.Errorf("%v is the router's own address, and so cannot be a gateway", path.Gateway)
	}
	return err
}

func deleteRoute(tx *control.Tx, a *command.Args) error {
	s, p := control.Edit[*Settings](tx), a.Get("prefix").Prefix
	vrf, err := s.parseTable(a.Get("table"))
	if err != nil {
		return err
	}
	old := s.routes.get(vrf, p)
	if old == nil {
		return fmt.Errorf("no route to %v has been added", p)
	}
	var rest []Path
	if a.Has("via") || hasPathOptions(a) {
		path, err := s.parsePath(tx.Config, a, vrf)
		if err != nil {
			return err
		}
		at := indexOfHop(old, path.Hop)
		if at < 0 {
			return fmt.Errorf("the route to %v is via %s", p, describeAll(tx.Config, old, vrf))
		}
		rest = slices.Delete(slices.Clone(old), at, at+1)
	}
	s.routes.update(vrf, p, func([]Path) []Path { return rest })
	return nil
}

// indexOfHop finds a path. A gateway alone also stands for the one path that has it with an interface.
func indexOfHop(paths []Path, hop Hop) int {
	at, similar := -1, 0
	for i, p := range paths {
		if p.Hop == hop {
			return i
		} else if hop.Kind == Recursive && p.Kind == Gateway && p.Gateway == hop.Gateway {
			at, similar = i, similar+1
		}
	}
	if similar > 1 {
		return -1
	}
	return at
}

func describeAll(c *control.Config, paths []Path, in vector.VRF) string {
	texts := make([]string, len(paths))
	for i, p := range paths {
		texts[i] = p.Describe(c, in)
	}
	return strings.Join(texts, " and ")
}

func (s *Settings) parsePath(c *control.Config, a *command.Args, in vector.VRF) (path Path, err error) {
	path.Weight = 1
	gateway, name := a.Get("gateway"), cmp.Or(a.Text("link"), a.Text("interface"))
	switch alone := gateway == nil && a.Get("link") == nil; {
	case gateway != nil:
	case !a.Has("via"):
		return path, errors.New("a path starts with `via`")
	case a.Get("interface") != nil:
		return path, fmt.Errorf("unexpected %q; only a gateway is followed by an interface", a.Text("interface"))
	case alone && hasPathOptions(a):
		return path, errors.New("only a gateway or an interface takes options")
	case alone:
		path.Hop, err = s.parseOnlyHop(a, in)
		return path, err
	}
	if weight := a.Get("weight"); weight != nil {
		n, err := weight.Within(1, MaxWeight)
		if path.Weight = uint32(n); err != nil {
			return path, err
		}
	}
	if path.Kind = Attached; gateway != nil {
		if path.Kind, path.Gateway = Gateway, gateway.Addr(); !Unicast(path.Gateway) {
			return path, fmt.Errorf("%v cannot be a gateway", path.Gateway)
		}
	}
	if name == "" {
		return s.recurse(path, a, in)
	}
	i, err := iface.Find(c, name)
	if err != nil {
		return path, err
	}
	if path.Interface = i.ID; a.Has("next-hop-table") || a.Has("resolve-via-host") {
		return path, errors.New("only a gateway with no interface is looked up in a table")
	}
	return path, nil
}

func hasPathOptions(a *command.Args) bool {
	return a.Get("interface") != nil || a.Has("weight") || a.Has("next-hop-table") || a.Has("resolve-via-host")
}

func (s *Settings) parseOnlyHop(a *command.Args, in vector.VRF) (Hop, error) {
	for _, kind := range [...]HopKind{Blackhole, Reject, Prohibit} {
		if a.Has(kind.String()) {
			return Hop{Kind: kind}, nil
		}
	}
	vrf, err := s.parseTable(a.Get("other"))
	if err == nil && vrf == in {
		err = fmt.Errorf("a route in table %d cannot look up in that table again", in)
	}
	return Hop{Kind: Lookup, VRF: vrf}, err
}

// recurse finishes a path whose gateway is to be found by routing.
func (s *Settings) recurse(path Path, a *command.Args, in vector.VRF) (Path, error) {
	var err error
	if path.Kind, path.VRF, path.ByHost = Recursive, in, a.Has("resolve-via-host"); a.Has("next-hop-table") {
		path.VRF, err = s.parseTable(a.Get("other"))
	}
	if linkLocal(path.Gateway) {
		err = fmt.Errorf("gateway %v is link-local; name the interface after it", path.Gateway)
	}
	return path, err
}
