// Package iface is interfaces: their settings, the devices behind them, and the nodes that receive
// from and transmit to those devices. Kinds of device are features of their own.
package iface

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/vector"
)

// Nowhere is the output interface of a packet that has no route.
const Nowhere vector.Interface = vector.MaxInterfaces - 1

// Interface is the settings of one interface.
type Interface struct {
	ID      vector.Interface
	Name    string
	Driver  Driver
	MAC     vector.MAC // zero to follow the device
	MTU     int        // likewise
	Up      bool
	Monitor bool

	serial int // unlike ID, never used again
	// Where it was created and where its MTU was set, for errors that only its device can reveal.
	position, mtuPosition control.Position
}

// Settings is all interfaces.
type Settings struct {
	list   []*Interface // in order of creation
	byName map[string]*Interface
	byID   map[vector.Interface]*Interface
	claims map[string]string // the interface that holds each
	*numbering
}

// numbering is shared by all revisions, so that not even a rollback has a number given out again.
type numbering struct {
	created int
	lastID  vector.Interface
}

// User is implemented by other features' settings that refer to interfaces.
type User interface {
	// ForgetInterface removes what belongs to an interface that is being deleted, or refuses.
	ForgetInterface(*control.Tx, *Interface) error
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	clone := &Settings{
		byName: map[string]*Interface{}, byID: map[vector.Interface]*Interface{}, claims: map[string]string{},
		numbering: s.numbering,
	}
	maps.Copy(clone.claims, s.claims)
	for _, i := range s.list {
		clone.add(new(*i))
	}
	return clone
}

func (s *Settings) add(i *Interface) {
	s.list, s.byName[i.Name], s.byID[i.ID] = append(s.list, i), i, i
}

// Write implements [control.Settings].
func (s *Settings) Write(_ *control.Config, w io.Writer) {
	for _, i := range s.list {
		fmt.Fprintln(w, i.Driver.Command(i.Name))
		if i.MAC != (vector.MAC{}) {
			fmt.Fprintln(w, "set interface mac address", i.Name, i.MAC)
		}
		if i.MTU != 0 {
			fmt.Fprintln(w, "set interface mtu", i.MTU, i.Name)
		}
		if i.Monitor {
			fmt.Fprintln(w, "set interface mode", i.Name, "monitor")
		}
		if i.Up {
			fmt.Fprintln(w, "set interface state", i.Name, "up")
		}
	}
}

// All returns the interfaces of a configuration, in order of creation.
func All(c *control.Config) []*Interface { return control.Read[*Settings](c).list }

// Find returns the interface of the given name.
func Find(c *control.Config, name string) (*Interface, error) {
	s := control.Read[*Settings](c)
	if i := s.byName[name]; i != nil {
		return i, nil
	}
	for _, i := range s.list {
		if strings.EqualFold(i.Name, name) {
			return nil, fmt.Errorf("there is no interface %s; names keep their letter case, so write %s", name, i.Name)
		}
	}
	return nil, fmt.Errorf("there is no interface %s", command.Quote(name))
}

// Name returns the name of an interface, "local" for the router, or "" if there is none such.
func Name(c *control.Config, id vector.Interface) string {
	if id == vector.Local {
		return "local"
	}
	if i := control.Read[*Settings](c).byID[id]; i != nil {
		return i.Name
	}
	return ""
}

// Claimant returns the name of the interface that holds one of [Driver.Claims], if any does.
func Claimant(c *control.Config, claim string) string {
	return control.Read[*Settings](c).claims[claim]
}

// Create adds an interface, which starts down.
func Create(tx *control.Tx, name string, driver Driver) error {
	s := control.Edit[*Settings](tx)
	if slices.Contains([]string{"local", "drop", "auto", "del", "interface", "address"}, strings.ToLower(name)) {
		return fmt.Errorf("%s is a keyword, and cannot name an interface", name)
	}
	if s.byName[name] != nil {
		return fmt.Errorf("there is already an interface %s", name)
	}
	if len(s.list) == int(Nowhere)-1 {
		return fmt.Errorf("there can be at most %d interfaces", len(s.list))
	}
	for _, claim := range driver.Claims() {
		if holder, taken := s.claims[claim]; taken {
			return fmt.Errorf("%s is already used by interface %s", claim, holder)
		}
	}
	for _, claim := range driver.Claims() {
		s.claims[claim] = name
	}
	s.add(s.number(&Interface{Name: name, Driver: driver, position: tx.Position}, tx.Replaces))
	return nil
}

// number gives an interface the identity that its name has in a configuration being replaced, or a new one.
func (s *Settings) number(i *Interface, replaced *control.Config) *Interface {
	old := &Settings{}
	if replaced != nil {
		old = control.Read[*Settings](replaced)
	}
	if same := old.byName[i.Name]; same != nil && s.byID[same.ID] == nil {
		i.ID, i.serial = same.ID, same.serial
		return i
	}
	// Numbers go round, so that a packet or flow of a deleted interface is not taken for a new one's.
	for tried := 0; i.ID == 0 || s.byID[i.ID] != nil || old.byID[i.ID] != nil && tried < int(Nowhere); tried++ {
		s.lastID = s.lastID%(Nowhere-1) + 1
		i.ID = s.lastID
	}
	s.created++
	i.serial = s.created
	return i
}

func remove(tx *control.Tx, i *Interface) error {
	for settings := range tx.All() {
		if user, ok := settings.(User); ok {
			if err := user.ForgetInterface(tx, i); err != nil {
				return err
			}
		}
	}
	s := control.Edit[*Settings](tx)
	s.list = slices.DeleteFunc(s.list, func(other *Interface) bool { return other.ID == i.ID })
	delete(s.byName, i.Name)
	delete(s.byID, i.ID)
	for _, claim := range i.Driver.Claims() {
		delete(s.claims, claim)
	}
	return nil
}
