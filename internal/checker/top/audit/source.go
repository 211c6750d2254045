package audit

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	listedProblems = 10
	// A file that shows no JSON within searchLimit bytes is not read on.
	searchLimit = 64 << 20
)

// source is one file, or standard input.
type source struct {
	name string
	// folder is the argument under which the file was found, unless the user named the file itself.
	folder string
	// stream is set if the source can be read only once.
	stream bool
	open   func() (io.ReadCloser, error)

	file    io.Closer
	framer  *framer
	pending []chan *batch
	events  []event
	sourceStats
}

// sourceStats is what a source held besides its events.
type sourceStats struct {
	found, foreign     int
	damaged, truncated int
	problems           []problem
	// skipped is why a file in a folder was not read.
	skipped error
	// broken is why a compressed file could not be read to its end.
	broken error
}

// start opens the source. A stream ends early, as if it had no more, when stop does.
func (s *source) start(stop context.Context, progress *atomic.Int64) error {
	file, err := s.open()
	if err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	if s.stream {
		file = until(stop, file)
	}
	s.file, s.sourceStats = file, sourceStats{}
	r, err := decompress(counting{file, progress})
	if err != nil {
		return s.unreadable(fmt.Errorf("the gzip header is damaged: %w", err))
	}
	s.framer = newFramer(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	return nil
}

func (s *source) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.framer, s.pending, s.events = nil, nil, nil, nil
}

// until lets a read that blocks be ended.
func until(stop context.Context, file io.ReadCloser) io.ReadCloser {
	r, w := io.Pipe()
	release := context.AfterFunc(stop, func() { _ = w.Close() })
	go func() {
		defer file.Close()
		defer release()
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	return r
}

type counting struct {
	io.Reader
	n *atomic.Int64
}

func (c counting) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n.Add(int64(n))
	return n, err
}

// decompress undoes gzip, which Firehose applies twice.
func decompress(file io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(file, 32<<10)
	for range 3 {
		magic, _ := r.Peek(2) // an error comes again with the first read
		if string(magic) != "\x1f\x8b" {
			break
		}
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, err
		}
		r = bufio.NewReaderSize(unzipped, 32<<10)
	}
	return r, nil
}

// refill takes the next batch, and has up to ahead more parsed meanwhile. It reports whether there was one.
func (s *source) refill(parse func(*block) chan *batch, ahead int) (bool, error) {
	for len(s.pending) <= ahead {
		b := s.framer.next()
		if b == nil {
			break
		}
		s.pending = append(s.pending, parse(b))
	}
	noJSON := s.found == 0 && s.foreign == 0 && s.framer.input.bytes > searchLimit+(ahead+1)*blockSize
	if len(s.pending) == 0 || noJSON {
		return false, s.checkWasAuditLog()
	}
	b := <-s.pending[0]
	s.pending, s.events = s.pending[1:], b.events
	s.found, s.foreign = s.found+b.found, s.foreign+b.foreign
	s.damaged, s.truncated = s.damaged+len(b.problems), s.truncated+b.truncated
	s.problems = append(s.problems, b.problems[:min(len(b.problems), listedProblems-len(s.problems))]...)
	return true, nil
}
