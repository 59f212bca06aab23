package web

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

const shortestToken, longestToken = 16, 512

// prepareTokens makes the files that are missing, and checks both.
func prepareTokens(readFile, writeFile string) error {
	var tokens [2]string
	for i, path := range []string{readFile, writeFile} {
		err := makeToken(path)
		if err == nil {
			tokens[i], err = readToken(path)
		}
		if err != nil {
			return fmt.Errorf("HTTP token: %w", err)
		}
	}
	if tokens[0] == tokens[1] {
		return errors.New("the read token and the write token must differ")
	}
	return nil
}

func makeToken(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, rand.Text())
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// readToken refuses a file that another user could have written, or that anyone can read.
func readToken(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe must not hold the daemon up
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	switch owner := int(info.Sys().(*syscall.Stat_t).Uid); {
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file", path)
	case owner != 0 && owner != os.Geteuid():
		return "", fmt.Errorf("%s must belong to root or to the daemon's user", path)
	case info.Mode().Perm()&0o027 != 0:
		return "", fmt.Errorf("%s is open to other users; run chmod 600 on it, or 640 to let a group read it", path)
	}
	text, err := io.ReadAll(io.LimitReader(file, 2*longestToken))
	token := strings.TrimSpace(string(text))
	if err == nil && (len(token) < shortestToken || len(token) > longestToken || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' })) {
		err = fmt.Errorf("%s must hold one word of %d to %d ASCII characters; delete it to have one made", path, shortestToken, longestToken)
	}
	return token, err
}

// holds reads the file each time, so that a token can be changed or withdrawn without a restart.
func holds(path, given string) bool {
	token, err := readToken(path)
	a, b := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(given))
	return err == nil && subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
