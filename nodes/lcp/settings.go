package lcp

import (
	"fmt"
	"io"
	"maps"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
	"weft/nodes/tap"
	"weft/vector"
)

// Settings is the pairs.
type Settings struct {
	pairs map[vector.Interface]setting
	// recorded stands in for Linux in a replay.
	recorded   picture
	recordedAt control.Position
}

type setting struct {
	host     string
	position control.Position
}

// Clone implements [control.Settings].
func (s *Settings) Clone() control.Settings {
	clone := &Settings{map[vector.Interface]setting{}, s.recorded.clone(), s.recordedAt}
	maps.Copy(clone.pairs, s.pairs)
	return clone
}

// Write implements [control.Settings].
func (s *Settings) Write(c *control.Config, w io.Writer) {
	for _, i := range iface.All(c) {
		if p, paired := s.pairs[i.ID]; paired {
			fmt.Fprintln(w, "lcp create", i.Name, "host-if", command.Quote(p.host))
		}
	}
	s.recorded.write(c, w)
}

// ForgetInterface implements [iface.User].
func (s *Settings) ForgetInterface(tx *control.Tx, i *iface.Interface) error {
	if _, paired := s.pairs[i.ID]; paired {
		s = control.Edit[*Settings](tx)
		delete(s.pairs, i.ID)
		if s.recorded.forget(i.ID); len(s.pairs) == 0 {
			s.recorded.locals = nil
		}
	}
	return nil
}

// Replayable implements [control.Incomplete].
func (s *Settings) Replayable(c *control.Config) error {
	for _, i := range iface.All(c) {
		_, recorded := s.recorded.links[i.ID]
		if p, paired := s.pairs[i.ID]; paired && !recorded {
			return p.position.Wrap(fmt.Errorf("%s is paired with Linux, so its addresses and routes are not in the configuration; "+
				"save the daemon's `show config learned` to a file, and give that as --learned FILE", i.Name))
		}
	}
	return nil
}

func createPair(tx *control.Tx, a *command.Args) error {
	i, err := iface.Find(tx.Config, a.Text("interface"))
	if err != nil {
		return err
	}
	s, host := control.Edit[*Settings](tx), a.Text("linux-device")
	if old, paired := s.pairs[i.ID]; paired && old.host != host {
		return fmt.Errorf("%s is already paired with %s", i.Name, command.Quote(old.host))
	}
	for id, other := range s.pairs {
		if other.host == host && id != i.ID {
			return fmt.Errorf("%s is already paired with interface %s", tap.Claim(host), iface.Name(tx.Config, id))
		}
	}
	s.pairs[i.ID] = setting{host, tx.Position}
	return tap.CheckName(host)
}

func deletePair(tx *control.Tx, a *command.Args) error {
	i, err := findPaired(tx.Config, a)
	if err != nil {
		return err
	}
	return control.Read[*Settings](tx.Config).ForgetInterface(tx, i)
}

func findPaired(c *control.Config, a *command.Args) (*iface.Interface, error) {
	i, err := iface.Find(c, a.Text("interface"))
	if err != nil {
		return nil, err
	}
	if _, paired := control.Read[*Settings](c).pairs[i.ID]; !paired {
		return nil, fmt.Errorf("%s is not paired", i.Name)
	}
	return i, nil
}
