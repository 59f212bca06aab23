package l2

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/checksum"
	"weft/nodes/firewall"
	"weft/nodes/iface"
	"weft/nodes/ip"
	"weft/nodes/lcp"
	"weft/nodes/nat"
	"weft/nodes/neighbor"
	"weft/nodes/urpf"
)

// routedSettings returns those that mean nothing on an interface whose frames are not routed.
func routedSettings(c *control.Config) []control.Settings {
	return []control.Settings{
		control.Read[*firewall.Settings](c), control.Read[*nat.Settings](c), control.Read[*ip.Settings](c),
		control.Read[*neighbor.Settings](c), control.Read[*checksum.Settings](c), control.Read[*urpf.Settings](c),
		control.Read[*lcp.Settings](c),
	}
}

// routedUses is kept from build to build, since settings can be long and seldom change.
type routedUses struct{ bySettings map[control.Settings]mentions }

// mentions has the first command that names each interface.
type mentions map[string]string

// findRoutedUses returns, for each interface that routed settings name, one such command.
func findRoutedUses(b *control.Build) mentions {
	previous, kept, all := cmp.Or(control.Shared[routedUses](b.Previous), &routedUses{}), map[control.Settings]mentions{}, mentions{}
	for _, part := range slices.Backward(routedSettings(b.Config)) {
		if kept[part] = previous.bySettings[part]; kept[part] == nil {
			kept[part] = findMentions(b.Config, part)
		}
		maps.Copy(all, kept[part])
	}
	control.Share(b, &routedUses{kept})
	return all
}

// findMentions reads settings as they print, so that it misses no command that their feature gains.
func findMentions(c *control.Config, part control.Settings) mentions {
	var text strings.Builder
	if routing, ok := part.(*ip.Settings); ok {
		routing.Outline(c, &text)
	} else {
		part.Write(c, &text)
	}
	found, unseen := mentions{}, map[string]bool{}
	for _, i := range iface.All(c) {
		unseen[i.Name] = true
	}
	var words []string
	for line := range strings.Lines(text.String()) {
		words, _ = command.Split(words[:0], strings.TrimSpace(line)) // it has just been printed
		for n, word := range words {
			if unseen[word] && takesInterface(c, words[:n]) {
				found[strings.Clone(word)], unseen[word] = strings.Clone(strings.TrimSpace(line)), false
			}
		}
	}
	return found
}

// takesInterface reports whether an interface can come next. It can wherever an outline is no command.
func takesInterface(c *control.Config, words []string) bool {
	next, err := c.Suggest(words)
	return err != nil || slices.ContainsFunc(next, func(s command.Suggestion) bool { return s.Type == "interface" })
}
