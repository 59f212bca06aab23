package command

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLine is the longest line, in bytes.
const MaxLine = 64 << 10

// Split appends the words of a line to words. A # outside quotes starts a comment, and a word
// in double quotes follows Go's rules for strings.
func Split(words []string, line string) ([]string, error) {
	for {
		if line = strings.TrimPrefix(line, " "); line != "" && !plain(line[0]) {
			line = strings.TrimLeftFunc(line, unicode.IsSpace)
		}
		switch {
		case line == "" || line[0] == '#':
			return words, nil
		case line[0] == '"':
			quoted, err := strconv.QuotedPrefix(line)
			if err != nil {
				return nil, errors.New("a quoted word is not closed, or has a stray backslash")
			}
			word, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
			words, line = append(words, word), line[len(quoted):]
			if line != "" && strings.IndexFunc(line, endsWord) != 0 {
				return nil, errors.New("a closing quote must end its word")
			}
		default:
			end := wordLen(line)
			words, line = append(words, line[:end]), line[end:]
		}
	}
}

func endsWord(c rune) bool { return c == '#' || unicode.IsSpace(c) }

// plain is true of nearly every byte in a word, and of none that ends one.
func plain(b byte) bool { return b > '#' && b <= '~' }

func wordLen(line string) (n int) {
	for n < len(line) && plain(line[n]) {
		n++
	}
	if n == len(line) || line[n] == ' ' {
		return n
	} else if rest := strings.IndexFunc(line[n:], endsWord); rest >= 0 {
		return n + rest
	}
	return len(line)
}

// Quote writes a word so that [Split] gives it back, and so that it cannot drive a terminal.
func Quote(word string) string {
	if quoted := strconv.Quote(word); word == "" || len(quoted) != len(word)+2 || strings.ContainsFunc(word, endsWord) {
		return quoted
	}
	return word
}

// Join undoes [Split].
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Printable replaces whatever in a message could drive a terminal, save line ends.
func Printable(text string) string {
	return strings.Map(func(c rune) rune {
		if c == '\n' || unicode.IsPrint(c) {
			return c
		}
		return unicode.ReplacementChar
	}, text)
}

// Lines reads a script line by line.
type Lines struct {
	scanner *bufio.Scanner
	// Number is that of the line last read, from 1.
	Number int
}

// NewLines starts reading a script. It may have a byte order mark, and any kind of line end.
func NewLines(r io.Reader) *Lines {
	scanner := bufio.NewScanner(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, MaxLine+len("\r\n"))
	scanner.Split(scanLine)
	return &Lines{scanner: scanner}
}

// Next returns the next line, or [io.EOF].
func (l *Lines) Next() (string, error) {
	l.Number++
	scanned := l.scanner.Scan()
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong), len(l.scanner.Bytes()) > MaxLine:
		return "", fmt.Errorf("the line is longer than %d bytes", MaxLine)
	case err != nil: // a failed read must not pass off half a line
		return "", err
	case !scanned:
		return "", io.EOF
	}
	return l.scanner.Text(), nil
}

// scanLine also ends a line at a lone CR, or a comment could swallow a whole file.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	unsplit := line
	if advance == 0 && len(data) > 0 { // the last byte may be half of a CRLF
		unsplit = data[:len(data)-1]
	}
	if end := bytes.IndexByte(unsplit, '\r'); end >= 0 {
		return end + 1, data[:end], nil
	}
	return advance, line, err
}
