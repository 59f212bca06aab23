package main

import (
	"image"
	"os"
	"path/filepath"
	"testing"
)

func TestRowsAreInertAndNothingIsOverwritten(t *testing.T) {
	dir, picture := t.TempDir(), &image.RGBA{Pix: []byte{10, 20, 30, 255, 11, 20, 30, 255}, Stride: 8, Rect: image.Rect(0, 0, 2, 1)}
	for _, name := range []string{"plain", "=1+1", " @x", "-2,\"", "a;=1\n=2", "../up", ""} {
		if err := (&album{dir: dir}).add(name, picture); err != nil { // a new one each time, as after a restart
			t.Fatal(err)
		}
	}
	const want = `file,name,width,height,mean_red,mean_green,mean_blue
000001.bmp,plain,2,1,10.50,20.00,30.00
000002.bmp,'=1+1,2,1,10.50,20.00,30.00
000003.bmp,' @x,2,1,10.50,20.00,30.00
000004.bmp,"'-2,""",2,1,10.50,20.00,30.00
000005.bmp,a_=1_=2,2,1,10.50,20.00,30.00
000006.bmp,'../up,2,1,10.50,20.00,30.00
000007.bmp,,2,1,10.50,20.00,30.00
`
	if got, err := os.ReadFile(filepath.Join(dir, "frames.csv")); err != nil || string(got) != want {
		t.Errorf("%v\n%s", err, got)
	}
}
