package stream

import (
	"cmp"
	"fmt"
	"slices"

	"weft/dataplane"
	"weft/dataplane/control"
)

// build keeps each stream whose identity stays, with its open windows, and starts the rest.
func build(b *control.Build) error {
	definitions, offline := control.Read[*settings](b.Config).streams, control.Shared[control.Offline](b.Running)
	if control.Shared[control.Rehearsal](b.Running) != nil {
		rehearse(b, definitions)
		return nil
	}
	h := control.Shared[hub](b.Previous)
	if h == nil && len(definitions) > 0 {
		var err error
		if h, err = newHub(b, offline != nil); err != nil {
			return err
		}
		b.OnAbort(h.close)
	}
	next := &change{Build: b, hub: h, check: offline != nil && offline.Check}
	ports := map[string][]*Port{}
	for _, d := range definitions {
		s, err := next.add(d)
		if err != nil {
			return d.position.Wrap(fmt.Errorf("stream %s: %w", d.Name, err))
		} else if d.source != nil {
			ports[d.source.Name] = append(ports[d.source.Name], &Port{Stream: d.Name, Filter: d.filter, build: b, feed: s.feed})
		}
	}
	for _, source := range extensions(b.Config).Sources {
		if err := source.Build(b, ports[source.Name]); err != nil {
			return err
		}
	}
	if h != nil {
		b.OnCommit(next.commit)
	}
	if len(definitions) > 0 {
		control.Share(b, h)
		b.Graph.Add(h.clockSpec())
	}
	return nil
}

// rehearse runs no stream, but leaves packets the way that they would take.
func rehearse(b *control.Build, definitions []*definition) {
	for _, source := range extensions(b.Config).Sources {
		if source.Rehearse != nil && slices.ContainsFunc(definitions, func(d *definition) bool { return d.source != nil && d.source.Name == source.Name }) {
			source.Rehearse(b)
		}
	}
}

// change is the streams of a build, which the hub knows nothing of until the commit.
type change struct {
	*control.Build
	hub     *hub
	check   bool
	streams []*stream
	outlets [][]*outlet // by stream
	commits []func()
}

func (c *change) add(d *definition) (s *stream, err error) {
	if at := slices.IndexFunc(c.hub.streams, func(s *stream) bool { return s.identity == d.identity }); at >= 0 {
		s = c.hub.streams[at]
		if f, ok := s.stage.(Follower); ok {
			err = c.follow(f)
		}
	} else if s, err = newStream(c.Build, c.hub, d); err == nil {
		c.OnAbort(s.release)
	}
	if err != nil {
		return nil, err
	}
	var outlets []*outlet
	for _, spec := range d.sinks {
		o, err := c.outlet(s, spec, outlets)
		if err != nil {
			return nil, err
		} else if o != nil {
			outlets = append(outlets, o)
		}
	}
	c.streams, c.outlets = append(c.streams, s), append(c.outlets, outlets)
	return s, nil
}

func (c *change) outlet(s *stream, spec SinkSpec, taken []*outlet) (*outlet, error) {
	for _, o := range s.outlets {
		if slices.Equal(o.words, spec.Words) && !slices.Contains(taken, o) {
			if f, ok := o.Sink.(Follower); ok {
				return o, c.follow(f)
			}
			return o, nil
		}
	}
	if c.check {
		return nil, nil
	}
	sink, err := spec.Open(c.Build)
	if err != nil {
		return nil, err
	}
	o := &outlet{Sink: cmp.Or[Sink](sink, nowhere{}), words: spec.Words}
	c.OnAbort(func() { _ = o.Close() }) // it has had no rows
	return o, nil
}

func (c *change) follow(f Follower) error {
	commit, err := f.Follow(c.Build)
	if commit != nil {
		c.commits = append(c.commits, commit)
	}
	return err
}

func (c *change) commit() {
	h := c.hub
	if len(c.streams) == 0 {
		defer h.close()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retire(slices.DeleteFunc(slices.Clone(h.streams), func(s *stream) bool { return slices.Contains(c.streams, s) }), c.Closing)
	for i, s := range c.streams {
		s.closeOutlets(c.outlets[i])
		s.outlets, s.readers, s.unflushed = c.outlets[i], nil, true // a new file needs its header
		for input, name := range s.operator.Inputs {
			from := c.streams[slices.IndexFunc(c.streams, func(s *stream) bool { return s.Name == name })]
			from.readers = append(from.readers, inlet{s, input})
		}
	}
	for _, commit := range c.commits {
		commit()
	}
	h.streams, h.activity = c.streams, 0
}

// clockSpec is a node that gets no packets. Where workers are stepped by hand, it does the hub's work.
func (h *hub) clockSpec() dataplane.Spec {
	return dataplane.Spec{
		Name:  "stream-clock",
		Help:  "Closes the windows of streams when time is that of a capture.",
		Edges: []dataplane.Target{dataplane.Consume()},
		New: func(s *dataplane.Setup) (dataplane.Node, error) {
			node := dataplane.Node{Process: func(*dataplane.Batch, []dataplane.Row) {}}
			if worker := h.engine.Worker(s.Worker); s.Worker == s.Workers-1 { // the others have reached its time
				var latest int64
				node.Tick = func(b *dataplane.Batch) {
					if beat := b.Now / int64(cycleEvery); beat != latest && worker.Stepped() {
						latest = beat
						h.cycleInStep()
					}
				}
			}
			if s.Worker > 0 {
				return node, nil
			}
			_, err := dataplane.Keep(s, shelfName, func() (*shelf, error) { return &shelf{}, nil })
			return node, err
		},
		Incidental: true,
	}
}
