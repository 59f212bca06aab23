package firewall

import "fmt"

// draft is the rules during a transaction. An edit anywhere in it takes constant time.
type draft struct {
	end    link // of a ring, and without a rule
	byName map[string]*link
}

type link struct {
	rule           *rule
	previous, next *link
}

func newDraft(rules []*rule) *draft {
	d := &draft{byName: make(map[string]*link, len(rules))}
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
