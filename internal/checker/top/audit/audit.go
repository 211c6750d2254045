// Package audit diagnoses a Kubernetes audit log of any length, in bounded memory.
//
// The files are cut into blocks, which all cores parse. One goroutine merges their events by time,
// keeps one event of each request, and puts those in order. All cores then decode the bodies, and
// one goroutine feeds the diagnosis.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
)

// Options say what to read.
type Options struct {
	// Paths are files, folders, patterns, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// For ends the reading of standard input or a pipe after this long. Files are read to their end.
	For time.Duration

	// Namespace and Targets narrow the requests that count.
	Namespace string
	Targets   []top.Target

	// Timeline collects what the HTML page draws.
	Timeline bool
	// Progress is told now and then how many bytes of the files have been read.
	Progress func(bytes int64)

	// window replaces windowBytes in tests.
	window int
}

// Read diagnoses the logs. It fails if one of them cannot be read, is empty or is no audit log.
// In a folder, it is enough that one file is an audit log.
func Read(ctx context.Context, opts Options) (*report.Report, error) {
	sources, err := findSources(opts.Paths, opts.Stdin)
	if err != nil {
		return nil, err
	}
	r := newReader(opts, sources)
	defer r.close()
	f := newFeeder(top.NewSession(top.Options{Requests: true, Timeline: opts.Timeline}))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(r.requestBatches)
		return r.run(ctx)
	})
	group.Go(func() error {
		for b := range r.requestBatches {
			f.feed(<-b)
			if opts.Progress != nil {
				opts.Progress(r.progress.Load())
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return summarize(r, f), nil
}

// worker is what one core keeps between blocks.
type worker struct {
	parser  parser
	decoder bodyDecoder
}

// requestBatch is a run of requests in order, with their bodies decoded.
type requestBatch struct {
	requests []request
	bytes    int
	// rewind says that the requests are older than those before them.
	rewind bool
}

type request struct {
	*event
	body, response any
	// fragments are the bodies that were cut off. They serve only to hide the values of a Secret.
	fragments []any
}

// reader turns sources into batches of requests.
type reader struct {
	opts    Options
	scope   *scope
	sources []*source
	// reading is the number of sources that are open.
	reading  int
	progress atomic.Int64

	workers        chan *worker
	stages         stages
	window         window
	requestBatch   *requestBatch
	requestBatches chan chan *requestBatch
}

func newReader(opts Options, sources []*source) *reader {
	// Beyond this the single goroutines are the limit, and more workers would only take memory.
	cores := min(runtime.GOMAXPROCS(0), 16)
	r := &reader{
		opts: opts, sources: sources, scope: newScope(opts.Namespace, opts.Targets),
		workers:      make(chan *worker, cores),
		requestBatch: &requestBatch{}, requestBatches: make(chan chan *requestBatch, 2*cores),
	}
	for range cores {
		r.workers <- &worker{parser: parser{scope: r.scope}}
	}
	limit := cmp.Or(opts.window, windowBytes)
	r.window = window{emit: r.pack, limit: limit, late: &spill{limit: 2 * limit}}
	r.stages = stages{out: &r.window, waiting: map[uint64]*event{}}
	return r
}

func (r *reader) close() {
	r.window.late.close()
	for _, s := range r.sources {
		s.close()
	}
}

func (r *reader) run(ctx context.Context) error {
	stop, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.opts.For > 0 {
		defer time.AfterFunc(r.opts.For, cancel).Stop()
	}
	all, err := r.cursors(ctx, stop)
	if err != nil {
		return err
	}
	if err := merge(all, r.stages.add); err != nil {
		return err
	}
	if err := errors.Join(r.stages.giveUp(len(r.stages.waiting)), r.window.drain(0)); err != nil {
		return err
	}
	r.send()
	r.requestBatch.rewind = !r.window.unordered
	err = r.window.late.replay(func(e *event) error { return errors.Join(r.pack(e), ctx.Err()) })
	r.send()
	return err
}

// cursors returns a cursor for each source, and sets aside the files of a folder that are no audit logs.
func (r *reader) cursors(ctx, stop context.Context) (cursors, error) {
	var all cursors
	for i, s := range r.sources {
		c := &cursor{next: func() (*event, error) { return r.next(ctx, stop, s, int32(i)) }}
		var err error
		if s.folder != "" || len(r.sources) > 1 && !s.stream {
			c.at, err = r.firstTime(ctx, s)
		}
		switch other, isOther := errors.AsType[*notAuditLogError](err); {
		case isOther && s.folder != "":
			s.sourceStats = sourceStats{skipped: other}
		case err != nil:
			return nil, err
		default:
			all = append(all, c)
		}
	}
	if len(all) == 0 && len(r.sources) > 0 {
		return nil, fmt.Errorf("no file in %s is an audit log: %w", r.sources[0].folder, r.sources[0].skipped)
	}
	return all, nil
}

// firstTime looks at the start of a file and closes it again, so that a thousand rotated files
// are open one or two at a time, and a wrong one is refused before the long read.
func (r *reader) firstTime(ctx context.Context, s *source) (int64, error) {
	defer s.close()
	if err := s.start(ctx, new(atomic.Int64)); err != nil {
		return 0, err
	}
	for s.found == 0 && ctx.Err() == nil {
		more, err := s.refill(r.parse, 0)
		if !more {
			return 0, err
		}
	}
	if len(s.events) == 0 {
		return 0, ctx.Err()
	}
	return s.events[0].Time, nil
}

func (r *reader) next(ctx, stop context.Context, s *source, number int32) (*event, error) {
	if s.framer == nil {
		if err := s.start(stop, &r.progress); err != nil {
			return nil, err
		}
		r.reading++
	}
	for len(s.events) == 0 {
		more, err := s.refill(r.parse, 2*cap(r.workers)/r.reading)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !more {
			r.reading--
			s.close()
			return nil, err
		}
	}
	e := &s.events[0]
	e.source, s.events = number, s.events[1:]
	return e, nil
}

// async runs a job on the next free worker.
func async[T any](workers chan *worker, job func(*worker) T) chan T {
	result := make(chan T, 1)
	go func() {
		w := <-workers
		result <- job(w)
		workers <- w
	}()
	return result
}

func (r *reader) parse(b *block) chan *batch {
	return async(r.workers, func(w *worker) *batch {
		defer b.release()
		return w.parser.parse(b)
	})
}

func (r *reader) pack(e *event) error {
	r.requestBatch.requests = append(r.requestBatch.requests, request{event: e})
	r.requestBatch.bytes += e.weight()
	if r.requestBatch.bytes >= blockSize {
		r.send()
	}
	return nil
}

func (r *reader) send() {
	b := r.requestBatch
	if len(b.requests) == 0 {
		return
	}
	r.requestBatch = &requestBatch{requests: make([]request, 0, len(b.requests))}
	r.requestBatches <- async(r.workers, func(w *worker) *requestBatch {
		for i := range b.requests {
			q := &b.requests[i]
			q.body, q.response = q.decode(&w.decoder, q.Request), q.decode(&w.decoder, q.Response)
		}
		return b
	})
}

func (q *request) decode(decoder *bodyDecoder, raw []byte) any {
	body, whole := decoder.decode(raw)
	if !whole {
		q.fragments = append(q.fragments, body)
		return nil
	}
	return body
}
