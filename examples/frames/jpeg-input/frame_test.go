package main

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"
	"testing"
)

func TestFramesThatAreCutShortOrBoast(t *testing.T) {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 8, 8)), nil); err != nil {
		t.Fatal(err)
	}
	whole := slices.Concat([]byte("ab"), binary.BigEndian.AppendUint32(nil, uint32(file.Len())), file.Bytes())
	read := func(stream []byte) (frame, error) {
		return readFrame(bytes.NewReader(stream), 2, limits{bytes: file.Len(), pixels: 64})
	}
	if f, err := read(whole); err != nil || f.fate != decoded || string(f.name) != "ab" || f.image.Rect.Dx() != 8 {
		t.Errorf("a frame at both limits gives %+v, %v", f, err)
	}
	for length := range whole {
		if f, err := read(whole[:length]); err == nil || f.fate != corrupt {
			t.Errorf("%d bytes give %+v, %v", length, f, err)
		}
	}
	copy(whole[bytes.Index(whole, []byte{0xff, 0xc0})+5:], []byte{0xff, 0xff, 0xff, 0xff}) // the height and the width
	if f, err := read(whole); err != nil || f.fate != tooManyPixels {
		t.Errorf("a frame of 4 gigapixels gives %+v, %v", f, err)
	}
}
