package vlan

import (
	"errors"
	"fmt"
	"io"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// settings is empty, since the interfaces' own say it all. It is there to hear of deletions.
type settings struct{}

func (settings) Clone() control.Settings          { return settings{} }
func (settings) Write(*control.Config, io.Writer) {}

// ForgetInterface implements [iface.User]. Sub-interfaces go with their parent.
func (settings) ForgetInterface(tx *control.Tx, parent *iface.Interface) error {
	_, err := deleteWhere(tx, func(d driver) bool { return d.parent == parent.Name })
	return err
}

func deleteRange(tx *control.Tx, a *command.Args) error {
	parent, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	ids := a.Get("id")
	found, err := deleteWhere(tx, func(d driver) bool { return d.parent == parent.Name && ids.Low <= d.id && d.id <= ids.High })
	if !found {
		return fmt.Errorf("%s has no sub-interface %s", parent.Name, ids.Text)
	}
	return err
}

func deleteWhere(tx *control.Tx, doomed func(driver) bool) (found bool, err error) {
	var subs []*iface.Interface
	for _, i := range iface.All(tx.Config) {
		if d, ok := i.Driver.(driver); ok && doomed(d) {
			subs = append(subs, i)
		}
	}
	return len(subs) > 0, iface.Delete(tx, subs...)
}

func create(tx *control.Tx, a *command.Args) error {
	parent, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	ids := a.Get("id")
	if ids.Low != ids.High && a.Get("vlan") != nil {
		return errors.New("each sub-interface of a range has the VLAN of its ID, so leave the VLAN out")
	}
	for id := int(ids.Low); id <= int(ids.High); id++ {
		own, err := readTags(a, id)
		if err == nil {
			err = createOne(tx, parent, uint32(id), own)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readTags(a *command.Args, id int) (t tags, err error) {
	if given := a.Get("vlan"); given != nil {
		id = given.Number()
	}
	t.outer.service = a.Has("dot1ad")
	if t.outer.vlan, err = checked(id); err == nil && a.Get("inner-vlan") != nil {
		t.inner.vlan, err = checked(a.Get("inner-vlan").Number())
	}
	return t, err
}

func checked(vlan int) (uint16, error) {
	if vlan < 1 || vlan > maxVLAN {
		return 0, fmt.Errorf("a VLAN is from 1 to %d, not %d", maxVLAN, vlan)
	}
	return uint16(vlan), nil
}

func createOne(tx *control.Tx, parent *iface.Interface, id uint32, own tags) error {
	d := driver{parent: parent.Name, trunk: parent.Name, id: id, tags: own}
	if above, nested := parent.Driver.(driver); nested {
		if above.tags.double() || own.double() {
			return errors.New("a sub-interface has at most two tags, with those of its parent")
		} else if own.outer.service {
			return fmt.Errorf("a tag inside that of %s must be dot1q", parent.Name)
		}
		d.trunk, d.tags = above.trunk, tags{above.tags.outer, own.outer}
	}
	name := fmt.Sprint(parent.Name, ".", id)
	if !command.IsInterfaceName(name) {
		return fmt.Errorf("%s is too long for the name of an interface", name)
	}
	return iface.Create(tx, name, d)
}

func errNoEthernet(trunk string) error {
	return fmt.Errorf("%s carries only IP packets, so it can have no sub-interfaces", trunk)
}
