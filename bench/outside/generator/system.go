package generator

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func sleep(d time.Duration) {
	span := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&span, nil) // an interruption is just a short nap
}

// readable reports whether a file has something to read, without waiting.
func readable(f *os.File) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLIN}}, 0)
	return n > 0
}

// EachThread calls do for each thread of a process, and returns the first error.
func EachThread(pid int, do func(thread int) error) error {
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, entry := range entries {
		thread, _ := strconv.Atoi(entry.Name())
		if failure := do(thread); err == nil && failure != unix.ESRCH { //nolint:errorlint // a bare error number
			err = failure
		}
	}
	return err
}

// setRealtime reports whether it was allowed.
func setRealtime(on bool) bool {
	attributes := unix.SchedAttr{Policy: unix.SCHED_NORMAL}
	if on {
		attributes = unix.SchedAttr{Policy: unix.SCHED_FIFO, Priority: 1}
	}
	return EachThread(os.Getpid(), func(thread int) error { return unix.SchedSetAttr(thread, &attributes, 0) }) == nil
}

// unusedTime returns for how long some CPUs have been idle or withheld by a hypervisor. The kernel
// clocks those, whereas it only samples the kinds of busy time.
func unusedTime(cpus []int) (total time.Duration) {
	const idle, waiting, stolen, tick = 4, 5, 8, 10 * time.Millisecond
	text, _ := os.ReadFile("/proc/stat")
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if slices.ContainsFunc(cpus, func(cpu int) bool { return len(fields) > stolen && fields[0] == fmt.Sprint("cpu", cpu) }) {
			for _, i := range []int{idle, waiting, stolen} {
				ticks, _ := strconv.Atoi(fields[i])
				total += time.Duration(ticks) * tick
			}
		}
	}
	return total
}
