// Frames shows that the engine is not only for packets. It builds the three plugins beside it, and
// streams JPEG frames through a daemon while the node that swaps red and green comes and goes. Run
// it from the top of the checkout.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"weft/cli/command"
	"weft/test/lab"
)

const scenes, framesPerScene, maxBytes = 6, 20, 100_000

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: frames WEFT-BINARY NEW-DIRECTORY")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "the example failed:", err)
		os.Exit(1)
	}
}

func run(weft, out string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if out, err = filepath.Abs(out); err != nil {
		return err
	}
	if err := errors.Join(os.Mkdir(out, 0o755), os.Mkdir(filepath.Join(out, "sent"), 0o755)); err != nil {
		return err
	}
	private, err := os.MkdirTemp("", "weft-frames") // weft refuses plugins where others can write
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(private) }()
	for _, name := range []string{"jpeg-input", "swap-red-green", "bmp-output"} {
		fmt.Println("weft plugin build examples/frames/" + name)
		build := exec.CommandContext(ctx, weft, "plugin", "build", "examples/frames/"+name, "-o", filepath.Join(private, name+".so"))
		if printed, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, printed)
		}
	}

	config := fmt.Sprintf("graph add camera jpeg-input 0 max-bytes %d max-pixels %d\ngraph add files bmp-output %s\ngraph rewire camera to files\n",
		maxBytes, width*height, command.Quote(out))
	fmt.Print("\n", config)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	d, err := lab.NewDaemon(weft, private, config, "--plugin-dir", private, "--buffers", "8192")
	if err != nil {
		return err
	}
	if err := d.Start(ctx, nil); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop(syscall.SIGTERM)) }()
	if err := stream(ctx, d, out); err != nil {
		return err
	}
	shown, err := d.Ctl(ctx, "show plugins\nshow errors")
	fmt.Printf("\n%s\n%d frames are in %s, with frames.csv; what was sent is in sent/.\n", shown, scenes*framesPerScene, out)
	return err
}

// stream edits the graph halfway through each scene, while the rest of it is on its way.
func stream(ctx context.Context, d *lab.Daemon, out string) error {
	var inputs []struct{ Address string }
	shown, err := d.Ctl(ctx, "--json", "show jpeg-input")
	if err := errors.Join(err, json.Unmarshal([]byte(shown), &inputs)); err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", inputs[0].Address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c := camera{stream: conn, dir: filepath.Join(out, "sent")}
	edits := [2]string{"graph add swap swap-red-green\ngraph insert swap before files", "graph remove swap"}
	for scene := range scenes {
		filmed := make(chan error, 1)
		go func() { filmed <- c.film(framesPerScene) }()
		if err := awaitRows(ctx, out, scene*framesPerScene+framesPerScene/2); err != nil {
			return err
		}
		fmt.Println(edits[scene%2])
		_, err := d.Ctl(ctx, edits[scene%2])
		if err := errors.Join(err, <-filmed); err != nil {
			return err
		}
	}
	return awaitRows(ctx, out, c.sent)
}

func awaitRows(ctx context.Context, out string, want int) error {
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		if table, _ := os.ReadFile(filepath.Join(out, "frames.csv")); bytes.Count(table, []byte("\n")) > want {
			return nil
		}
	}
	return fmt.Errorf("frame %d was not written: %w", want, ctx.Err())
}
