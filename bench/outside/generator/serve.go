package generator

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"
)

// Serve reads a [Setup] and then each [Trial], as JSON, until its input ends. It writes an empty
// [Outcome] as each trial begins, and the real one when that is over.
func Serve(ctx context.Context, in *os.File, out io.Writer) (err error) {
	requests, replies := json.NewDecoder(in), json.NewEncoder(out)
	var s Setup
	if err := requests.Decode(&s); err != nil {
		return err
	}
	var w wire
	if s.Socket != "" {
		w, err = dialMemif(ctx, s)
	} else {
		w, err = bindDevices()
	}
	for f := newFrames(s.Traffic); err == nil; {
		r := &run{frames: f, wire: w}
		if err = requests.Decode(&r.Trial); err != nil || r.Duration == 0 {
			continue
		}
		f.retag()
		r.Realtime = r.Napping && setRealtime(true)
		unused := unusedTime(s.CPUs)
		if err = replies.Encode(Outcome{}); err != nil {
			break
		}
		r.offer(func() bool { return readable(in) })
		r.Busy = time.Duration(len(s.CPUs))*r.Elapsed - (unusedTime(s.CPUs) - unused)
		r.drain()
		if r.Realtime {
			setRealtime(false)
		}
		err = replies.Encode(r.Outcome)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
