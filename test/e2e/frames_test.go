package e2e

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/image/bmp"
)

func samePixels(sent, written image.Image, swapped bool) bool {
	for y := range sent.Bounds().Dy() {
		for x := range sent.Bounds().Dx() {
			want := color.RGBAModel.Convert(sent.At(x, y)).(color.RGBA)
			if swapped {
				want.R, want.G = want.G, want.R
			}
			if color.RGBAModel.Convert(written.At(x, y)) != want {
				return false
			}
		}
	}
	return sent.Bounds() == written.Bounds()
}

func TestFramesExample(t *testing.T) {
	t.Parallel()
	const frames, perScene = 120, 20
	probe(t, "one")
	out := safeDir(t) + "/out"
	printed := compile(t, "../..", nil, "go", "run", "-buildvcs=false", "./examples/frames", binary, out)
	if drops := regexp.MustCompile(`NODE +REASON\n(6 +camera +(corrupt frame|too many bytes|too many pixels)\n){3}\n`); !drops.MatchString(printed) {
		t.Errorf("want 6 drops for each of three reasons:\n%s", printed)
	}
	rows, err := csv.NewReader(bytes.NewReader(read(t, out+"/frames.csv"))).ReadAll()
	files, errFiles := filepath.Glob(out + "/*.bmp")
	if must(t, err, errFiles); len(rows) != 1+frames || len(files) != frames {
		t.Fatalf("%d lines and %d files for %d frames", len(rows), len(files), frames)
	}
	for i, row := range rows[1:] {
		if row[1] != fmt.Sprintf("shot-%03d", i) {
			t.Fatalf("row %d is %q", i, row)
		}
		sent, errSent := jpeg.Decode(bytes.NewReader(read(t, out+"/sent/"+row[1]+".jpg")))
		written, err := bmp.Decode(bytes.NewReader(read(t, out+"/"+row[0])))
		must(t, errSent, err)
		// The graph is edited during the second half of each scene.
		swapped, either := i/perScene%2 == 1, i%perScene >= perScene/2
		if !samePixels(sent, written, swapped) && (!either || !samePixels(sent, written, !swapped)) {
			t.Errorf("%s is not %s, with red and green swapped: %v", row[0], row[1], swapped)
		}
	}
}
