package client

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const nobody = 65534

// startConfined starts a process that has no capabilities, but for root those that it needs to
// become nobody. That is done to a thread, which the process is a copy of and which then ends.
func startConfined(c *exec.Cmd, avoid []int) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // this thread cannot end; while it is held, another is chosen
			defer runtime.UnlockOSThread()
			started <- startConfined(c, avoid)
		} else if err := confineThread(avoid); err != nil {
			started <- fmt.Errorf("cannot drop privileges: %w", err)
		} else {
			started <- c.Start()
		}
	}()
	return <-started
}

func confineThread(avoid []int) error {
	var cpus unix.CPUSet
	if unix.SchedGetaffinity(0, &cpus) == nil {
		for _, cpu := range avoid {
			cpus.Clear(cpu)
		}
		_ = unix.SchedSetaffinity(0, &cpus) // it is refused if the workers have them all
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &had[0]); err != nil {
		return err
	}
	const toChangeUser = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if os.Geteuid() == 0 && had[0].Permitted&toChangeUser == toChangeUser {
		kept[0].Permitted = toChangeUser
	}
	// Without new privileges, neither being root nor the program's file gives any back.
	return errors.Join(unix.Capset(&header, &kept[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// confine is the process's own half: it gives up root, and descriptors that were left open across exec.
func confine() error {
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	_ = os.WriteFile("/proc/self/comm", []byte("weft-"+Name), 0) // or ps would call it exe
	if os.Geteuid() == 0 {
		// These are refused where the daemon lacks the capabilities, or its user namespace has no such user.
		for _, err := range []error{syscall.Setgroups(nil), syscall.Setgid(nobody), syscall.Setuid(nobody)} {
			if err != nil && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EINVAL) {
				return fmt.Errorf("cannot give up root: %w", err)
			}
		}
	}
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // no other process of its user may read the secrets
}
