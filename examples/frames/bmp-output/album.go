package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/image/bmp"

	"weft/dataplane"
)

// album is a directory of frames. It touches nothing until the first, so `weft check` writes nothing.
type album struct {
	dataplane.Collected
	dir  string
	last int
}

// add leaves both a file and its row, or neither.
func (a *album) add(name string, picture *image.RGBA) error {
	file, err := a.create()
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	if err = errors.Join(bmp.Encode(out, picture), out.Flush(), file.Close()); err == nil {
		size, mean := picture.Rect.Size(), means(picture)
		err = a.appendRow(filepath.Base(file.Name()), inert(name), strconv.Itoa(size.X), strconv.Itoa(size.Y), mean[0], mean[1], mean[2])
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// create opens the next free number. The sender has no say in the path.
func (a *album) create() (*os.File, error) {
	if err := os.MkdirAll(a.dir, 0o755); err != nil {
		return nil, err
	}
	for {
		a.last++
		file, err := os.OpenFile(filepath.Join(a.dir, fmt.Sprintf("%06d.bmp", a.last)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
	}
}

func (a *album) appendRow(row ...string) error {
	file, err := os.OpenFile(filepath.Join(a.dir, "frames.csv"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	rows := [][]string{row}
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		rows = [][]string{{"file", "name", "width", "height", "mean_red", "mean_green", "mean_blue"}, row}
	}
	return errors.Join(csv.NewWriter(file).WriteAll(rows), file.Close())
}

func means(picture *image.RGBA) (text [3]string) {
	var sums [4]int
	for i, value := range picture.Pix {
		sums[i%4] += int(value)
	}
	for i := range text {
		text[i] = fmt.Sprintf("%.2f", float64(sums[i])/float64(len(picture.Pix)/4))
	}
	return text
}

// inert returns text that no spreadsheet takes for a formula, even one that splits cells at semicolons.
func inert(text string) string {
	text = strings.Map(func(c rune) rune {
		if c == ';' || !unicode.IsPrint(c) {
			return '_'
		}
		return c
	}, text)
	if text != "" && strings.IndexFunc(text, func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }) != 0 {
		return "'" + text
	}
	return text
}
