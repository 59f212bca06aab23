package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// trusted resolves an absolute path, if only root and this user can change what it leads to. It goes
// down from the root, so nobody else can alter a step once that has been checked.
func trusted(path string) (resolved string, err error) {
	resolved = "/"
	for rest, links := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		info, err := os.Lstat(next)
		if err != nil {
			return "", err
		}
		if err := checkWriters(next, info); err != nil {
			return "", err
		}
		if rest = rest[1:]; info.Mode()&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", err
		} else if links++; links > maxLinks {
			return "", errors.New("there are too many symbolic links on the way")
		}
		if rest = append(strings.Split(target, "/"), rest...); filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, nil
}

func checkWriters(path string, info fs.FileInfo) error {
	owner, mode := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode()
	switch {
	case owner != 0 && owner != os.Geteuid():
		return fmt.Errorf("%s belongs to user %d, who could change it; use a place that belongs to root or to weft's user", path, owner)
	case mode&fs.ModeSymlink != 0: // its mode means nothing
	case mode.IsDir() && mode&fs.ModeSticky != 0: // others can add entries, but those are theirs, and so refused
	case mode&0o022 != 0:
		return fmt.Errorf("others can write to %s; use `chmod go-w` on it, or another place", path)
	}
	return nil
}
