package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"weft/cli/command"
	"weft/dataplane"
)

// System is an engine with its features and their configuration.
type System struct {
	Engine *dataplane.Engine
	// StateDir is where features keep what must outlast the process. Whoever runs the system may set
	// it before the first command.
	StateDir string
	// StartupFile is the configuration that it began with, if any, and StartupDir where relative paths started.
	StartupFile, StartupDir string
	// Revised, if set before the first command, is told of each new revision.
	Revised func(Revision)

	history         atomic.Pointer[[]Revision]
	language        *Language          // that it began with
	prepare         func(*Build) error // of a rehearsal
	options         dataplane.Options
	running         atomic.Pointer[Running]
	changing        sync.Mutex
	closing, closed bool
	refreshing      atomic.Bool
	stage           chan struct{} // full during a rehearsal
}

// NewSystem makes a system with an empty configuration. The caller starts or steps its engine.
func NewSystem(features []Feature, options dataplane.Options) (*System, error) {
	language, err := NewLanguage(features)
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	engine, err := dataplane.New(options)
	if err != nil {
		return nil, err
	}
	s := &System{Engine: engine, language: language, options: options, stage: make(chan struct{}, 1)}
	s.running.Store(&Running{Config: language.empty})
	s.history.Store(&[]Revision{{Time: time.Now().UTC(), Who: "weft", What: "start", Config: language.empty}})
	if err := s.commit(language.empty); err != nil {
		s.logPanic(err)
		engine.Close()
		return nil, err
	}
	return s, nil
}

// Running returns what the workers run now.
func (s *System) Running() *Running { return s.running.Load() }

// Language returns the commands that the system takes.
func (s *System) Language() *Language { return s.Running().Config.language }

// Output says where the results of a script go.
type Output struct {
	io.Writer
	JSON bool
}

// Print writes a result in the form asked for.
func (o Output) Print(result command.Result) error {
	if o.JSON {
		return result.JSON(o.Writer)
	}
	return result.Text(o.Writer)
}

// Execute runs a script. Its changes are one transaction: all take effect, or none. Its other
// commands, such as show, then run in order.
func (s *System) Execute(ctx context.Context, script Script, out Output) error {
	return s.execute(ctx, script, out.Print)
}

func (s *System) execute(ctx context.Context, script Script, use func(command.Result) error) (err error) {
	defer func() { s.logPanic(err) }()
	if err := s.checkRevision(script); err != nil {
		return err
	}
	r, err := s.transact(script)
	if err != nil {
		return err
	}
	if len(r.actions) == 0 {
		return use(command.Done())
	}
	for i, a := range r.actions {
		err := contain(func() error { // printing too, since a result may be made as it is written
			if err := s.Engine.Stuck(); err != nil && !a.command.Aloof {
				return err
			}
			call := s.call(ctx)
			call.Who, call.Dir, call.ReadOnly = script.Who, script.Dir, script.ReadOnly
			if err := a.follow(call.Config.language); err != nil {
				return err
			}
			if err := a.command.refuse(script.ReadOnly, a.args); err != nil { // it may be another command by now
				return err
			}
			result, err := a.command.Run(call, a.args)
			if err != nil {
				return err
			}
			return cmp.Or(use(result), ctx.Err())
		})
		if err != nil && (r.tx != nil || i > 0 && r.actions[0].command.Alone) {
			err = fmt.Errorf("%w (the script's changes have taken effect)", err)
		}
		if err != nil {
			return a.position.Wrap(err)
		}
	}
	return nil
}

// Load is like Execute, but passes over the commands that are not configuration.
func (s *System) Load(script Script) error {
	_, err := s.transact(script)
	s.logPanic(err)
	return err
}

// Configure runs commands whose results are of no interest.
func (s *System) Configure(commands string) error {
	script := Script{Name: "commands", Text: strings.NewReader(commands)}
	return s.Execute(context.Background(), script, Output{Writer: io.Discard})
}

func (s *System) call(ctx context.Context) *Call {
	return &Call{Running: s.Running(), Context: ctx, System: s}
}

// transact locks only once a script changes something, so looking never waits for a large load.
func (s *System) transact(script Script) (*reading, error) {
	locked := false
	defer func() {
		if locked {
			s.changing.Unlock()
		}
	}()
	var before uint64
	r := &reading{language: s.Language(), dir: script.Dir, readOnly: script.ReadOnly, base: func() (*Config, error) {
		s.changing.Lock()
		locked, before = true, allocated()
		return s.Running().Config, cmp.Or(s.Unconfirmed(), s.checkRevision(script))
	}}
	if err := r.read(script); err != nil || r.tx == nil {
		return r, err
	}
	what := fmt.Sprintf("%.200s", r.first)
	if r.changes > 1 {
		what = fmt.Sprint(r.changes, " commands from ", cmp.Or(script.Name, r.tx.Position.File))
	}
	return r, r.tx.Position.orWrap(s.revise(Revision{Config: r.tx.Config, Who: script.Who, What: what, bytes: allocated() - before}))
}

// commit builds a configuration and publishes it, or undoes all that it did.
func (s *System) commit(config *Config) error { return s.build(config, s.publish) }

// build has every feature build its part. Unless finish publishes the result, it is all undone.
func (s *System) build(config *Config, finish func(*Build) error) error {
	if s.closed {
		return errors.New("weft is shutting down")
	} else if err := s.Engine.Stuck(); err != nil {
		return err
	}
	b := &Build{
		Running:  &Running{Config: config, products: map[reflect.Type]product{}},
		Previous: s.Running(), Graph: &dataplane.Graph{}, Engine: s.Engine,
		Seed: s.options.Seed, PathSeed: s.options.PathSeed, Log: s.options.Log, Refresh: s.refresh, StateDir: s.StateDir, Closing: s.closing,
	}
	defer func() {
		for _, undo := range slices.Backward(b.undo) {
			s.surely(undo)
		}
	}()
	if s.prepare != nil {
		if err := s.prepare(b); err != nil {
			return err
		}
	}
	nodes := 0
	for _, f := range config.language.features {
		if f.Build != nil {
			if err := contain(func() error { return f.Build(b) }); err != nil {
				return err
			}
		}
		nodes = b.Graph.Amend(nodes, func(spec *dataplane.Spec) {
			spec.Feature, spec.Vital = f.Name, spec.Vital || f.Core && !spec.Loose()
		})
	}
	return finish(b)
}

func (s *System) publish(b *Build) error {
	plan, err := s.Engine.Plan(b.Graph)
	if err != nil {
		return err
	}
	s.Engine.Publish(plan)
	same := func(f, g Feature) bool { return f.Name == g.Name && f.Version == g.Version }
	if !slices.EqualFunc(b.Config.language.features, b.Previous.Config.language.features, same) { // the code of a faulty node may be new
		s.Engine.Revive(func(*dataplane.Spec) bool { return true })
	}
	s.running.Store(b.Running)
	done := b.done
	b.Previous, b.Graph, b.undo, b.done = nil, nil, nil, nil // a node that kept b must not keep the past
	for _, do := range done {
		s.surely(do)
	}
	return nil
}

func (s *System) refresh() {
	if s.refreshing.Swap(true) {
		return
	}
	go func() {
		s.changing.Lock()
		defer s.changing.Unlock()
		s.refreshing.Store(false)
		if err := s.commit(s.Running().Config); err != nil && !s.closed {
			s.logPanic(err)
			s.options.Log.Error("cannot follow a change of device", "cause", err)
		}
	}()
}

// Close stops the workers, gives the devices back and returns every buffer to the pool.
func (s *System) Close() error {
	if err := s.Engine.Stuck(); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.closed {
		return nil
	}
	s.Engine.Stop() // first, so that no packet meets the empty configuration
	s.closing = true
	err := s.commit(s.language.empty)
	s.closed = true
	s.Engine.Close()
	return err
}

// Suggest returns all that can follow the words, with the names that exist for each value.
func (s *System) Suggest(ctx context.Context, words []string) ([]command.Suggestion, error) {
	language := s.Language()
	suggestions, err := language.grammar.Suggest(words)
	for _, value := range suggestions {
		for _, f := range language.features {
			names := f.Names[value.Value]
			if names == nil {
				names = f.Names[value.Type]
			}
			if names == nil {
				continue
			}
			s.surely(func() {
				for _, name := range names(s.call(ctx)) {
					suggestions = append(suggestions, command.Suggestion{Word: name, Value: value.Value, Type: value.Type})
				}
			})
		}
	}
	return suggestions, err
}
