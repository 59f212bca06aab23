package afxdp

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"weft/dataplane/control"
)

// watcher asks for a new build whenever one of our Linux devices changes. A socket gives no sign
// when its device is deleted, so netlink is the only way to know.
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
func retire(b *control.Build) error {
	if previous := control.Shared[watcher](b.Previous); previous != nil && control.Shared[watcher](b.Running) == nil {
		b.OnCommit(previous.close)
	}
	return nil
}

func startWatcher(refresh func()) (*watcher, error) {
	w := &watcher{refresh: refresh, stop: make(chan struct{}), names: map[string]bool{}, indexes: map[int]string{}}
	w.retry = time.AfterFunc(time.Hour, refresh)
	w.retry.Stop()
	updates, err := w.subscribe()
	if err != nil {
		return nil, fmt.Errorf("cannot watch Linux devices: %w", err)
	}
	go w.run(updates)
	return w, nil
}

func (w *watcher) subscribe() (chan netlink.LinkUpdate, error) {
	updates := make(chan netlink.LinkUpdate, 64)
	return updates, netlink.LinkSubscribe(updates, w.stop)
}

func (w *watcher) run(updates chan netlink.LinkUpdate) {
	for {
		for update := range updates {
			w.mutex.Lock()
			ours := w.names[update.Attrs().Name] || w.indexes[update.Attrs().Index] != ""
			w.mutex.Unlock()
			if ours {
				w.refresh()
			}
		}
		// The subscription has ended: we stopped it, or fell behind and may have missed something.
		for {
			select {
			case <-w.stop:
				return
			case <-time.After(100 * time.Millisecond):
			}
			if again, err := w.subscribe(); err == nil {
				updates = again
				break
			}
		}
		w.refresh()
	}
}

// retrySoon asks for a build in a moment, for a device that is there but could not be attached.
func (w *watcher) retrySoon() { w.retry.Reset(500 * time.Millisecond) }

func (w *watcher) close() {
	w.retry.Stop()
	close(w.stop)
}
