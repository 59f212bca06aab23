package firewall

import (
	"fmt"
	"hash/crc32"
)

// draft is the rules during a transaction. An edit anywhere in it takes constant time.
type draft struct {
	end    link // of a ring, and without a rule
	byName map[string]*link
	copies map[uint32]int // of each text that has been given a name
}

type link struct {
	rule           *rule
	previous, next *link
}

func newDraft(rules []*rule) *draft {
	d := &draft{byName: make(map[string]*link, len(rules)), copies: map[uint32]int{}}
	d.end.previous, d.end.next = &d.end, &d.end
	for _, r := range rules {
		d.insert(r, &d.end)
	}
	return d
}

func (d *draft) find(name string) (*link, error) {
	if d.byName[name] == nil {
		return nil, fmt.Errorf("there is no rule %s", name)
	}
	return d.byName[name], nil
}

// nameFor makes a name from what a rule says, so that it is the same wherever the rule stands in a file.
func (d *draft) nameFor(text string) string {
	sum := crc32.ChecksumIEEE([]byte(text)) >> 8
	name := fmt.Sprintf("rule-%06x", sum)
	for d.byName[name] != nil {
		d.copies[sum]++
		name = fmt.Sprintf("rule-%06x-%d", sum, d.copies[sum]+1)
	}
	return name
}

func (d *draft) insert(r *rule, before *link) {
	l := &link{r, before.previous, before}
	l.previous.next, before.previous, d.byName[r.name] = l, l, l
}

func (d *draft) remove(l *link) {
	l.previous.next, l.next.previous = l.next, l.previous
	delete(d.byName, l.rule.name)
}

func (d *draft) all(yield func(*rule) bool) {
	for l := d.end.next; l != &d.end && yield(l.rule); {
		l = l.next
	}
}
