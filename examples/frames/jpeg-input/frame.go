package main

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/draw"
	"image/jpeg"
	"io"

	"weft/dataplane"
)

// frame comes as one byte for the length of its name, the name, four bytes for the length of a
// JPEG file, the most significant first, and that file.
type frame struct {
	name  []byte
	image *image.RGBA
	fate  dataplane.Edge
}

type limits struct{ bytes, pixels int }

// readFrame reads what follows the first byte. After an error the stream cannot go on.
func readFrame(stream io.Reader, nameLength int, most limits) (frame, error) {
	header := make([]byte, nameLength+4)
	if _, err := io.ReadFull(stream, header); err != nil {
		return frame{fate: corrupt}, err
	}
	name, size := header[:nameLength], int64(binary.BigEndian.Uint32(header[nameLength:]))
	if size > int64(most.bytes) {
		_, err := io.CopyN(io.Discard, stream, size)
		return frame{name: name, fate: tooManyBytes}, err
	}
	var file bytes.Buffer
	if _, err := io.CopyN(&file, stream, size); err != nil {
		return frame{name: name, fate: corrupt}, err
	}
	picture, fate := decode(file.Bytes(), most.pixels)
	return frame{name, picture, fate}, nil
}

func decode(file []byte, mostPixels int) (*image.RGBA, dataplane.Edge) {
	// The header comes first, since a few bytes can ask for gigabytes.
	if header, err := jpeg.DecodeConfig(bytes.NewReader(file)); err != nil || header.Width*header.Height == 0 {
		return nil, corrupt
	} else if header.Width*header.Height > mostPixels {
		return nil, tooManyPixels
	}
	picture, err := jpeg.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, corrupt
	}
	rgba := image.NewRGBA(picture.Bounds())
	draw.Draw(rgba, rgba.Rect, picture, rgba.Rect.Min, draw.Src)
	return rgba, decoded
}
