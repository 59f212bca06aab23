package cli

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"weft/cli/takeover"
	"weft/dataplane/control"
	"weft/dataplane/state"
)

// serve takes commands and saves the state, until the context ends or another daemon takes this one's place.
func (o *origin) serve(ctx context.Context, system *control.System, start func() error, log *slog.Logger) error {
	serving, stop := context.WithCancel(ctx)
	var work sync.WaitGroup
	var failure error
	work.Go(func() {
		defer stop()
		failure = o.listener.Serve(serving, system, log)
	})
	stopHTTP := o.openHTTP(log)
	work.Go(func() {
		<-serving.Done()
		stopHTTP()
	})
	var saver *state.Saver
	if o.dir != nil {
		saver = o.dir.NewSaver(system, wallClock)
		defer saver.Close()
		work.Go(func() { saver.Run(serving) })
	}
	incumbent := takeover.Incumbent{System: system, Listener: o.listener, HTTP: o.port, StateDir: o.dir, Start: start, Replaced: func() {
		stop()
		work.Wait()
	}}
	for serving.Err() == nil {
		select {
		case <-serving.Done():
		case conn := <-o.listener.Successors():
			err := incumbent.Give(ctx, conn)
			if err == nil {
				o.successor = conn
				log.Info("another daemon has taken over")
				return nil
			}
			log.Warn("a takeover has failed, and this daemon goes on", "cause", err)
		}
	}
	work.Wait()
	if system.Engine.Stop(); saver == nil {
		return failure
	}
	return errors.Join(failure, saver.Finish())
}
