package afxdp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"weft/dataplane/control"
)

// watcher asks for a new build whenever one of our Linux devices changes, or any of Linux's
// addresses. A socket gives no sign when its device is deleted, so netlink is the only way to know.
type watcher struct {
	refresh func()
	stop    chan struct{}
	retry   *time.Timer

	mutex sync.Mutex
	names map[string]bool
	// indexes are those that the names last had. A device that is renamed is reported by its new name only.
	indexes map[int]string
}

// watch has a device watched from now on. The first build that needs the watcher starts it.
func watch(b *control.Build, name string) (w *watcher, err error) {
	if w = cmp.Or(control.Shared[watcher](b.Running), control.Shared[watcher](b.Previous)); w == nil {
		if w, err = startWatcher(b.Refresh); err != nil {
			return nil, err
		}
		b.OnAbort(w.close)
	}
	control.Share(b, w)
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.names[name] = true
	return w, nil
}

// found notes which device has a watched name.
func (w *watcher) found(h *host) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	maps.DeleteFunc(w.indexes, func(_ int, name string) bool { return name == h.name })
	w.indexes[h.index] = h.name
}

// retire stops the watcher once a build has no device for it. It runs after interfaces are opened.
func retire(b *control.Build) {
	if previous := control.Shared[watcher](b.Previous); previous != nil && control.Shared[watcher](b.Running) == nil {
		b.OnCommit(previous.close)
	}
}

func startWatcher(refresh func()) (*watcher, error) {
	w := &watcher{refresh: refresh, stop: make(chan struct{}), names: map[string]bool{}, indexes: map[int]string{}}
	w.retry = time.AfterFunc(time.Hour, refresh)
	w.retry.Stop()
	if err := errors.Join(listen(w, netlink.LinkSubscribe, w.linkFilter), listen(w, netlink.AddrSubscribe, addressFilter)); err != nil {
		w.close()
		return nil, fmt.Errorf("cannot watch Linux devices: %w", err)
	}
	return w, nil
}

func (w *watcher) linkFilter() func(netlink.LinkUpdate) bool {
	return func(update netlink.LinkUpdate) bool {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		attrs := update.Attrs()
		return w.names[attrs.Name] || w.indexes[attrs.Index] != "" || attrs.NetNsID < 0 && w.indexes[attrs.ParentIndex] != ""
	}
}

// addressFilter passes over an address whose lifetime is only renewed, as by each router advertisement.
func addressFilter() func(netlink.AddrUpdate) bool {
	known := map[string]bool{}
	return func(update netlink.AddrUpdate) bool {
		key := fmt.Sprint(update.LinkIndex, " ", update.LinkAddress.String())
		renewed := known[key] && update.NewAddr
		if known[key] = true; !update.NewAddr {
			delete(known, key)
		}
		return !renewed
	}
}

// listen asks for a build at each update that matters. Each subscription has a new filter.
func listen[U netlink.LinkUpdate | netlink.AddrUpdate](w *watcher, subscribe func(chan<- U, <-chan struct{}) error, filter func() func(U) bool) error {
	updates := make(chan U, 64)
	if err := subscribe(updates, w.stop); err != nil {
		return err
	}
	go func() {
		matters := filter()
		for update := range updates {
			if matters(update) {
				w.refresh()
			}
		}
		// The subscription has ended: we stopped it, or fell behind and may have missed something.
		for again := true; again; again = listen(w, subscribe, filter) != nil {
			select {
			case <-w.stop:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
		w.refresh()
	}()
	return nil
}

// retrySoon asks for a build in a moment, for a device that is there but could not be attached.
func (w *watcher) retrySoon() { w.retry.Reset(500 * time.Millisecond) }

func (w *watcher) close() {
	w.retry.Stop()
	close(w.stop)
}
