package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// placeWorkers returns the CPU of each worker. Either the number or the list may be left zero.
func placeWorkers(workers int, list string, log *slog.Logger) ([]int, error) {
	var mask unix.CPUSet
	if err := unix.SchedGetaffinity(0, &mask); err != nil {
		return nil, err
	}
	var cpus []int
	if list == "" {
		for cpu := 0; len(cpus) < mask.Count(); cpu++ {
			if mask.IsSet(cpu) {
				cpus = append(cpus, cpu)
			}
		}
		// The first CPUs are where a system does the most of its own work.
		workers = max(workers, 1)
		cpus = cpus[max(len(cpus)-workers, 0):]
	} else {
		var err error
		if cpus, err = parseCPUs(list); err != nil {
			return nil, err
		}
		if workers == 0 {
			workers = len(cpus)
		}
	}
	if workers > len(cpus) {
		log.Warn("workers will share CPUs, and be slow", "workers", workers, "cpus", len(cpus))
	}
	return slices.Repeat(cpus, workers)[:workers], checkWorkers(workers)
}

func parseCPUs(list string) (cpus []int, err error) {
	for part := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			last = first
		}
		low, errLow := strconv.ParseUint(first, 10, 10)
		high, errHigh := strconv.ParseUint(last, 10, 10)
		if errLow != nil || errHigh != nil || low > high {
			return nil, fmt.Errorf("--cpus takes a list of numbers below 1024, as in 2,4-7, and not %q", part)
		}
		for cpu := int(low); cpu <= int(high); cpu++ {
			if slices.Contains(cpus, cpu) {
				return nil, fmt.Errorf("--cpus names CPU %d twice", cpu)
			}
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
