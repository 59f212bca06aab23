package protocol

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxRegions = 256
	// maxMemory keeps every position within 32 bits.
	maxMemory = 1 << 32
)

// region is a file of shared memory, with the size that the client claims for it.
type region struct {
	file file
	size uint64
}

// memory is a session's regions, side by side, so that one position names a byte in any of them.
type memory struct {
	bytes    []byte
	regions  [maxRegions]struct{ start, size uint32 }
	reserved []byte
}

// locate returns the position of some bytes of a region, if they are all within it.
func (m *memory) locate(region uint32, offset, length uint32) (position uint32, ok bool) {
	r := &m.regions[region%maxRegions]
	return r.start + offset, region < maxRegions && uint64(offset)+uint64(length) <= uint64(r.size)
}

func roundUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }

func (m *memory) mapRegions(regions []region) error {
	stats := make([]unix.Stat_t, len(regions))
	total, page := uint64(0), uint64(unix.Getpagesize())
	for i, r := range regions {
		// Only files in memory have seals to ask about. A fault on any other could block for good.
		if _, err := unix.FcntlInt(uintptr(r.file), unix.F_GET_SEALS, 0); err != nil {
			return fmt.Errorf("region %d is not shared memory", i)
		}
		if err := unix.Fstat(int(r.file), &stats[i]); err != nil || r.size == 0 || r.size > uint64(stats[i].Size) {
			return fmt.Errorf("region %d is empty, or smaller than the %d bytes claimed", i, r.size)
		}
		page = max(page, uint64(stats[i].Blksize))
		start := roundUp(total, page)
		if total = start + roundUp(r.size, page); total >= maxMemory {
			return fmt.Errorf("the regions take %d GiB or more", maxMemory>>30)
		}
		m.regions[i].start, m.regions[i].size = uint32(start), uint32(r.size)
	}
	var err error
	if m.reserved, err = unix.Mmap(-1, 0, int(total+page), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE); err != nil {
		return fmt.Errorf("cannot reserve addresses for the regions: %w", err)
	}
	m.bytes = m.reserved[-m.address()%uintptr(page):][:total]
	for i, r := range regions {
		flags := unix.MAP_SHARED | unix.MAP_FIXED
		if uint64(stats[i].Blocks)*512 >= r.size { // it spares packets the faults, and takes no more memory
			flags |= unix.MAP_POPULATE
		}
		start := unsafe.Pointer(&m.bytes[m.regions[i].start])
		if _, err := unix.MmapPtr(int(r.file), 0, start, uintptr(r.size), unix.PROT_READ|unix.PROT_WRITE, flags); err != nil {
			return fmt.Errorf("cannot map region %d: %w", i, err)
		}
	}
	return nil
}

func (m *memory) address() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(m.reserved))) }

func (m *memory) holds(address uintptr) bool { return address-m.address() < uintptr(len(m.reserved)) }

func (m *memory) unmap() {
	if m.reserved != nil {
		_ = unix.Munmap(m.reserved)
	}
}
