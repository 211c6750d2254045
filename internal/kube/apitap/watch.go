package apitap

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
)

// holdStep is how soon a held event notices that the hold is lifted.
const holdStep = 5 * time.Millisecond

// watchBody relays the bytes of a watch, so neither their encoding nor their framing matters.
// It reads ahead, so that each event is late by the hold, and not by the sum of the holds before it.
type watchBody struct {
	tap      *Tap
	request  *Request
	upstream io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	chunks   chan chunk
	rest     chunk
}

type chunk struct {
	data    []byte
	err     error
	arrived time.Time
}

func (t *Tap) relay(ctx context.Context, req *Request, body io.ReadCloser) *watchBody {
	w := &watchBody{tap: t, request: req, upstream: body, chunks: make(chan chunk, 256)}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	forget := t.watches.add(w)
	context.AfterFunc(w.ctx, func() {
		forget()
		_ = body.Close() // nobody is left to tell
	})
	go w.readAhead()
	return w
}

func (w *watchBody) readAhead() {
	buf := make([]byte, 32<<10)
	for {
		n, err := w.upstream.Read(buf)
		select {
		case w.chunks <- chunk{bytes.Clone(buf[:n]), err, time.Now()}:
		case <-w.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (w *watchBody) Read(p []byte) (int, error) {
	for len(w.rest.data) == 0 {
		if w.rest.err != nil {
			return 0, w.rest.err
		}
		select {
		case w.rest = <-w.chunks:
			w.wait(w.rest.arrived)
		case <-w.ctx.Done():
		}
		if w.ctx.Err() != nil {
			w.rest = chunk{err: context.Cause(w.ctx)}
		}
	}
	n := copy(p, w.rest.data)
	w.rest.data = w.rest.data[n:]
	return n, nil
}

func (w *watchBody) wait(arrived time.Time) {
	held := func() bool { return w.tap.Hold != nil && time.Since(arrived) < w.tap.Hold(w.request) }
	if !held() {
		return
	}
	defer w.tap.held.add(w.request)()
	for held() && w.ctx.Err() == nil {
		time.Sleep(holdStep)
	}
}

// Write passes on what the client of a WebSocket sends.
func (w *watchBody) Write(p []byte) (int, error) {
	if socket, ok := w.upstream.(io.Writer); ok {
		return socket.Write(p)
	}
	return 0, errors.ErrUnsupported
}

func (w *watchBody) Close() error {
	w.cancel(io.EOF)
	return nil
}
