package memif

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"weft/cli/command"
	"weft/dataplane/control"
	"weft/nodes/iface"
)

// sockets is the feature's settings: the path that each socket's number stands for.
type sockets struct{ paths map[uint32]string }

func (s *sockets) Clone() control.Settings {
	clone := &sockets{map[uint32]string{}}
	maps.Copy(clone.paths, s.paths)
	return clone
}

func (s *sockets) Write(_ *control.Config, w io.Writer) {
	for _, id := range slices.Sorted(maps.Keys(s.paths)) {
		fmt.Fprintln(w, "create memif socket id", id, "filename", command.Quote(s.paths[id]))
	}
}

func (s *sockets) find(id uint32) (string, error) {
	if path, ok := s.paths[id]; ok {
		return path, nil
	}
	return "", fmt.Errorf("there is no memif socket %d; make it with `create memif socket id %[1]d filename PATH`", id)
}

func createSocket(tx *control.Tx, a *command.Args) error {
	s, id, path := control.Edit[*sockets](tx), number(a, "id"), tx.Path(a.Text("path"))
	if strings.HasPrefix(a.Text("path"), "@") || strings.HasPrefix(a.Text("path"), "abstract:") {
		return errors.New("an abstract socket is open to every user; give the path of a file")
	}
	if longest := len(unix.RawSockaddrUnix{}.Path) - 1; len(path) > longest {
		return fmt.Errorf("the path of a socket has at most %d bytes, and %s has more", longest, command.Quote(path))
	}
	if other, taken := s.paths[id]; taken {
		return fmt.Errorf("memif socket %d is already %s", id, command.Quote(other))
	}
	s.paths[id] = path
	return nil
}

func deleteSocket(tx *control.Tx, a *command.Args) error {
	s, id := control.Edit[*sockets](tx), number(a, "id")
	if _, ok := s.paths[id]; !ok {
		return fmt.Errorf("there is no memif socket %d", id)
	}
	for _, i := range iface.All(tx.Config) {
		if d, ok := i.Driver.(driver); ok && d.socket == id {
			return fmt.Errorf("interface %s uses memif socket %d", i.Name, id)
		}
	}
	delete(s.paths, id)
	return nil
}
