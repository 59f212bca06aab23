package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// camera sends generated frames, and keeps a copy of each good one.
type camera struct {
	stream io.Writer
	dir    string
	sent   int
}

const width, height = 321, 240 // a BMP pads rows of this width

// film sends so many good frames, and among them one of each bad kind.
func (c *camera) film(frames int) error {
	for i := range frames {
		name := fmt.Sprintf("shot-%03d", c.sent)
		file, err := shoot(c.sent, width, height)
		if err == nil {
			err = os.WriteFile(filepath.Join(c.dir, name+".jpg"), file, 0o644)
		}
		if err == nil && i == 1 {
			err = c.sendBad(file)
		}
		if err == nil {
			err = c.send(name, file)
		}
		if err != nil {
			return err
		}
		c.sent++
	}
	return nil
}

func (c *camera) sendBad(good []byte) error {
	wide, err := shoot(0, 2*width, height)
	for _, file := range [][]byte{good[:len(good)/2], make([]byte, maxBytes+1), wide} {
		if err == nil {
			err = c.send("bad", file)
		}
	}
	return err
}

func (c *camera) send(name string, file []byte) error {
	_, err := c.stream.Write(slices.Concat([]byte{byte(len(name))}, []byte(name), binary.BigEndian.AppendUint32(nil, uint32(len(file))), file))
	return err
}

// shoot returns a JPEG file of a red square that crosses a green and blue ground.
func shoot(number, width, height int) ([]byte, error) {
	picture, square := image.NewRGBA(image.Rect(0, 0, width, height)), image.Rect(0, 80, 80, 160).Add(image.Pt(2*number, 0))
	for y := range height {
		for x := range width {
			if picture.SetRGBA(x, y, color.RGBA{20, 160, uint8(y), 255}); image.Pt(x, y).In(square) {
				picture.SetRGBA(x, y, color.RGBA{230, 30, 30, 255})
			}
		}
	}
	var file bytes.Buffer
	err := jpeg.Encode(&file, picture, nil)
	return file.Bytes(), err
}
