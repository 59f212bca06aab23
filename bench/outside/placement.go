package outside

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"weft/bench/outside/generator"
)

// placement is the CPU of the generator, of a dataplane's worker, and of all its other threads.
type placement struct {
	Generator int `json:"generator"`
	Worker    int `json:"worker"`
	Control   int `json:"control"`
}

// place uses the CPUs listed, or else the last ones allowed. With only two, the control plane has
// the generator's.
func place(cpus []int) (placement, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return placement{}, err
	}
	if len(cpus) == 0 {
		for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
			if allowed.IsSet(cpu) {
				cpus = append(cpus, cpu)
			}
		}
		cpus = cpus[max(len(cpus)-3, 0):]
	}
	if len(cpus) < 2 || len(cpus) > 3 {
		return placement{}, errors.New("it takes two CPUs, or three")
	}
	for i, cpu := range cpus {
		if cpu < 0 || !allowed.IsSet(cpu) || slices.Contains(cpus[:i], cpu) {
			return placement{}, fmt.Errorf("--cpus: CPU %d is not allowed, or is named twice", cpu)
		}
	}
	return placement{cpus[0], cpus[1], cpus[2%len(cpus)]}, nil
}

func (p placement) crowded() bool { return p.Control == p.Generator }

// atRest is for a control plane with nothing to do. It stays off the CPU of a generator that spins.
func (p placement) atRest() placement {
	if p.crowded() {
		p.Control = p.Worker
	}
	return p
}

func (p placement) cpus() []int {
	return slices.Compact(slices.Sorted(slices.Values([]int{p.Generator, p.Worker, p.Control})))
}

func (p placement) String() string {
	return fmt.Sprintf("generator on CPU %d, worker on CPU %d, control plane on CPU %d", p.Generator, p.Worker, p.Control)
}

func cpuSet(cpus ...int) *unix.CPUSet {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return &set
}

// confine moves a process, and whatever it starts from then on, to one CPU.
func confine(pid, cpu int) error {
	move := func(thread int) error { return unix.SchedSetaffinity(thread, cpuSet(cpu)) }
	// Twice, for a thread that is born of one not yet moved.
	return errors.Join(generator.EachThread(pid, move), generator.EachThread(pid, move))
}
