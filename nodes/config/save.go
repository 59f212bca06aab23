package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"weft/cli/command"
	"weft/dataplane/control"
)

func save(c *control.Call, a *command.Args) (command.Result, error) {
	name, dir, err := fileOf(c, a)
	if err := errors.Join(err, c.System.Unconfirmed(), c.Config.Reloadable()); err != nil {
		return command.Result{}, err
	}
	path := control.Path(dir, name)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	var like fs.FileInfo
	old, err := control.Open("", path)
	if err == nil {
		defer old.Close()
		if like, err = old.Stat(); err == nil {
			err = replace(path+".previous", like, func(w io.Writer) error {
				_, err := io.Copy(w, old)
				return err
			})
		}
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		err = replace(path, like, c.Config.Write)
	}
	if err != nil {
		return command.Result{}, fmt.Errorf("cannot save %s: %w", command.Quote(name), err)
	}
	return command.Done(), nil
}

// replace writes a file whole or not at all. It is private, since it may hold secrets, unless it is to be like another.
func replace(path string, like fs.FileInfo, write func(io.Writer) error) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what was not used
	if like != nil {
		if owner := like.Sys().(*syscall.Stat_t); file.Chown(int(owner.Uid), int(owner.Gid)) == nil || int(owner.Uid) == os.Geteuid() {
			err = file.Chmod(like.Mode().Perm())
		}
	}
	if err = errors.Join(err, write(file)); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
