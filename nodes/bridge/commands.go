package bridge

import (
	"errors"
	"fmt"
	"maps"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/l2"
	"weft/nodes/loopback"
	"weft/vector"
)

// find returns the number of the domain that a command names, which must exist.
func (s *Settings) find(a *command.Args) (int, error) {
	id := a.Get("domain").Number()
	if _, ok := s.domains[id]; !ok {
		return 0, fmt.Errorf("there is no bridge domain %d", id)
	}
	return id, nil
}

// ensure is like find, but creates a domain that does not exist.
func (s *Settings) ensure(a *command.Args) (int, error) {
	id, err := a.Get("domain").Within(1, maxID)
	if _, exists := s.domains[id]; exists || err != nil {
		return id, err
	} else if len(s.domains) == MaxDomains {
		return 0, fmt.Errorf("there can be at most %d bridge domains", MaxDomains)
	}
	s.domains[id] = usualBehaviour()
	return id, nil
}

func createDomain(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	if id, missing := s.find(a); missing == nil {
		return fmt.Errorf("there is already a bridge domain %d; change it with `set bridge-domain %[1]d`", id)
	} else if _, err := s.ensure(a); err != nil {
		return err
	}
	return changeDomain(tx, a)
}

func changeDomain(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	id, err := s.find(a)
	if err != nil {
		return err
	}
	b := s.domains[id]
	for _, o := range b.options() {
		if given := a.Get(o.name); given != nil {
			if *o.value, err = given.Within(0, o.most); err != nil {
				return err
			}
		}
	}
	s.domains[id] = b
	return nil
}

func deleteDomain(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	id, err := s.find(a)
	delete(s.domains, id)
	maps.DeleteFunc(s.members, func(_ vector.Interface, m membership) bool { return m.domain == id })
	maps.DeleteFunc(s.statics, func(st station, _ vector.Interface) bool { return st.domain == id })
	return err
}

func addPort(tx *control.Tx, a *command.Args) error {
	s, m := control.Edit[*Settings](tx), membership{routed: a.Has("bvi")}
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	if m.domain, err = s.ensure(a); err == nil && a.Get("group") != nil {
		m.group, err = a.Get("group").Within(0, 255)
	}
	if err == nil && s.members[i.ID].domain != m.domain { // it may come from another
		err = errors.Join(s.ForgetInterface(tx, i), l2.Vacant(tx.Config, i))
	}
	if err != nil {
		return err
	}
	if err := s.checkRouted(tx.Config, i, m); err != nil {
		return err
	}
	s.members[i.ID] = m
	return nil
}

func (s *Settings) checkRouted(c *control.Config, i *iface.Interface, m membership) error {
	switch isLoopback := i.Driver.Kind() == loopback.Kind; {
	case isLoopback && !m.routed:
		return fmt.Errorf("%s is a loopback, and can join a bridge only as its routed interface; add `bvi`", i.Name)
	case !m.routed:
		return nil
	case !isLoopback:
		return fmt.Errorf("%s cannot be a routed interface; make one with `create loopback interface`", i.Name)
	}
	for id, other := range s.members {
		if other == m && id != i.ID {
			return fmt.Errorf("bridge domain %d already has the routed interface %s", m.domain, iface.Name(c, id))
		}
	}
	return nil
}

func (s *Settings) findStation(a *command.Args) (st station, err error) {
	if st.domain, err = s.find(a); err == nil {
		st.mac, err = iface.UnicastMAC(a.Get("mac"))
	}
	return st, err
}

func addStatic(tx *control.Tx, a *command.Args) error {
	s, port := control.Edit[*Settings](tx), filtered
	st, err := s.findStation(a)
	if err != nil {
		return err
	}
	if !a.Has("filter") {
		i, err := iface.Find(tx.Config, a.Text("interface"))
		if err != nil {
			return err
		} else if port = i.ID; s.members[port].domain != st.domain {
			return fmt.Errorf("%s is not a port of bridge domain %d", i.Name, st.domain)
		}
	}
	if s.statics[st] = port; len(s.statics) > MaxStatics {
		return fmt.Errorf("there can be at most %d static entries", MaxStatics)
	}
	return nil
}

func deleteStatic(tx *control.Tx, a *command.Args) error {
	s := control.Edit[*Settings](tx)
	st, err := s.findStation(a)
	if _, exists := s.statics[st]; err == nil && !exists {
		return fmt.Errorf("bridge domain %d has no static entry for %v", st.domain, st.mac)
	}
	delete(s.statics, st)
	return err
}
