package kernel

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// list reads the whole state. The messages that arrive meanwhile bring it up to date.
func (m *Mirror) list() (s *State, err error) {
	for tries := 0; tries == 0 || tries < 100 && errors.Is(err, errInterrupted); tries++ {
		for err = nil; err == nil || errors.Is(err, unix.ENOBUFS); { // all that waits is older than the list
			err = m.events.receive(func(message) {})
		}
		m.awaitChangeInProgress()
		s = newState()
		err = s.read(m.lists)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list Linux's devices and routes: %w", err)
	}
	return s, nil
}

// awaitChangeInProgress takes the lock that Linux holds during a change. It tells of a lost address or
// link before it removes the routes, and lists routes without that lock.
func (m *Mirror) awaitChangeInProgress() {
	request, _ := unix.NewIfreq("lo")
	_ = unix.IoctlIfreq(m.ioctls, unix.SIOCGIFADDR, request) // the answer is of no interest
}

func (s *State) read(from *socket) error {
	s.changes.All = true
	for _, list := range []struct {
		kind   uint16
		header int
	}{
		{unix.RTM_GETLINK, unix.SizeofIfInfomsg}, {unix.RTM_GETADDR, unix.SizeofIfAddrmsg}, {unix.RTM_GETNEIGH, unix.SizeofNdMsg},
		{unix.RTM_GETNEXTHOP, sizeofNhmsg}, {unix.RTM_GETROUTE, unix.SizeofRtMsg},
	} {
		if err := from.dump(list.kind, list.header, s.apply); err != nil {
			return err
		}
	}
	return nil
}

// differences returns the prefixes whose routes are other than in an earlier state.
func (s *State) differences(old *State) []Key {
	for id, n := range old.nexthops {
		if !n.equal(s.nexthops[id]) {
			s.unsettle(id, false)
		}
	}
	s.changes = Changes{}
	s.settle()
	keys, kept := s.changes.Keys, 0
	for k, routes := range s.routes {
		before, known := old.routes[k]
		if known {
			kept++
		}
		if !slices.EqualFunc(routes, before, Route.equal) {
			keys = append(keys, k)
		}
	}
	if kept < len(old.routes) {
		for k := range old.routes {
			if s.routes[k] == nil {
				keys = append(keys, k)
			}
		}
	}
	return keys
}
