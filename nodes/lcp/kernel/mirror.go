// Package kernel keeps a copy of Linux's devices, addresses, neighbours and routes, by netlink.
package kernel

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Backlog is room for some 500,000 messages. Linux takes the memory only while they wait.
const Backlog = 256 << 20

// pause lets messages gather between two readings, and so bounds how often builds are asked for.
const pause = 5 * time.Millisecond

// Mirror follows the network namespace in which it was started.
type Mirror struct {
	events, lists *socket
	ioctls        int
	file          *os.File // of events
	changed       func()
	log           *slog.Logger
	doubt, stop   chan struct{}
	running       sync.WaitGroup

	mutex   sync.Mutex
	state   *State
	listing bool // messages must wait for the state that is being listed
}

// Start lists what Linux has, and from then on calls changed whenever there is more to [Mirror.Look] at.
func Start(backlog int, changed func(), log *slog.Logger) (_ *Mirror, err error) {
	m := &Mirror{changed: changed, log: log, doubt: make(chan struct{}, 1), stop: make(chan struct{})}
	if m.events, err = openSocket(unix.SOCK_NONBLOCK, unix.RTNLGRP_LINK, unix.RTNLGRP_NEIGH, unix.RTNLGRP_NEXTHOP,
		unix.RTNLGRP_IPV4_IFADDR, unix.RTNLGRP_IPV6_IFADDR, unix.RTNLGRP_IPV4_ROUTE, unix.RTNLGRP_IPV6_ROUTE); err != nil {
		return nil, fmt.Errorf("cannot listen to netlink: %w", err)
	}
	m.events.setBacklog(backlog)
	m.file = os.NewFile(uintptr(m.events.fd), "netlink")
	if m.lists, err = openSocket(0); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open netlink: %w", err), m.file.Close())
	}
	if m.ioctls, err = unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
		m.state, err = m.list()
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	m.running.Go(m.listen)
	m.running.Go(m.mend)
	return m, nil
}

// Close stops the mirror.
func (m *Mirror) Close() {
	close(m.stop)
	_ = m.file.SetReadDeadline(time.Now())
	m.running.Wait()
	_, _, _ = m.file.Close(), unix.Close(m.lists.fd), unix.Close(m.ioctls)
}

// Look shows the state, with all that Linux had done before the call unless it is being listed anew.
// It returns a way to have the same changes shown again.
func (m *Mirror) Look(look func(*State, Changes)) (again func()) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.announce()
	changes := m.state.changes
	m.state.changes = Changes{}
	look(m.state, changes)
	return func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.state.changes = Changes{append(changes.Keys, m.state.changes.Keys...), changes.All || m.state.changes.All}
	}
}

// Links returns the devices as they are now, by index.
func (m *Mirror) Links() map[int]Link {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.announce()
	return maps.Clone(m.state.Links)
}

func (m *Mirror) listen() {
	conn, _ := m.file.SyscallConn() // it fails only without a file
	_ = conn.Read(func(uintptr) (done bool) {
		for more := true; more && !done; done = !m.sleep(pause) {
			more = m.follow()
		}
		return done
	})
}

// sleep reports whether the mirror is to go on.
func (m *Mirror) sleep(d time.Duration) bool {
	select {
	case <-m.stop:
		return false
	case <-time.After(d):
		return true
	}
}

func (m *Mirror) follow() (more bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.announce()
}

func (m *Mirror) announce() (more bool) {
	if more = m.catchUp(); m.state.news {
		m.state.news = false
		m.changed()
	}
	return more
}

// catchUp applies the messages that wait. It stops at a limit, so that a stream cannot hold up builds.
func (m *Mirror) catchUp() (more bool) {
	if m.listing {
		return false
	}
	var err error
	for n, apply := 0, m.state.apply; n < 1<<17 && err == nil; n++ {
		err = m.events.receive(apply)
	}
	m.state.settle()
	lost := err != nil && !errors.Is(err, unix.EAGAIN)
	if lost {
		m.log.Warn("netlink messages were lost, so Linux's tables are read again", "cause", err)
	}
	if m.listing = lost || m.state.doubtful; m.listing {
		m.doubt <- struct{}{}
	}
	return err == nil
}

// mend lists the state anew whenever it is in doubt. Meanwhile the old one stays in use.
func (m *Mirror) mend() {
	for {
		select {
		case <-m.stop:
			return
		case <-m.doubt:
		}
		fresh, err := m.list()
		for ; err != nil; fresh, err = m.list() {
			if m.log.Error("cannot read Linux's tables", "cause", err); !m.sleep(time.Second) {
				return
			}
		}
		differences := fresh.differences(m.state) // whose routes stand still while listing is set
		m.mutex.Lock()
		fresh.changes = Changes{append(differences, m.state.changes.Keys...), m.state.changes.All}
		m.state, m.listing, fresh.news = fresh, false, true
		m.mutex.Unlock()
		for m.follow() && m.sleep(pause) {
		}
	}
}
