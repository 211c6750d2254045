// Package apitap stands between a client and a Kubernetes API server, so that requests can be recorded
// and failed, and watches held back. A [Tap] does that within a process, and under a [Server] for another.
// Bytes pass through unchanged, whatever their encoding.
package apitap

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Send passes a request on to the API server.
type Send func(context.Context) (*http.Response, error)

// Tap intercepts the requests of the transports that it wraps. Its functions are called concurrently.
type Tap struct {
	// Handle answers a request in the server's place, or calls send, or both.
	// An error of k8s.io/apimachinery/pkg/api/errors becomes the response, and any other is a network failure.
	Handle func(ctx context.Context, req *Request, send Send) (*http.Response, error)
	// Hold, if set, says how long the events of a watch wait. It is asked again while one waits.
	Hold func(*Request) time.Duration

	unanswered, held set[*Request]
	watches          set[*watchBody]
}

// Wrap returns a transport that leads through the tap to next.
func (t *Tap) Wrap(next http.RoundTripper) http.RoundTripper { return &transport{t, next} }

// Unanswered returns the requests that have no response yet.
func (t *Tap) Unanswered() []*Request { return t.unanswered.list() }

// Held returns the watches that have an event waiting.
func (t *Tap) Held() []*Request { return t.held.list() }

// BreakWatches ends the open watches with an error, and returns their number.
func (t *Tap) BreakWatches(cause error) int {
	open := t.watches.list()
	for _, w := range open {
		w.cancel(cause)
	}
	return len(open)
}

type transport struct {
	tap  *Tap
	next http.RoundTripper
}

// WrappedRoundTripper lets client-go reach the connections, to close them.
func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	req, err := parse(r)
	if err != nil {
		return Refuse(r, err)
	}
	defer t.tap.unanswered.add(req)()
	resp, err := t.tap.Handle(r.Context(), req, func(ctx context.Context) (*http.Response, error) {
		return t.next.RoundTrip(withBody(r.WithContext(ctx), req.Body.Data))
	})
	if err != nil {
		return Refuse(r, err)
	}
	if req.Verb == "watch" && resp.StatusCode < http.StatusMultipleChoices { // 200, or 101 for a WebSocket
		resp.Body = t.tap.relay(r.Context(), req, resp.Body)
	}
	return resp, nil
}

func withBody(r *http.Request, data []byte) *http.Request {
	r.Body, r.ContentLength, r.TransferEncoding = nil, int64(len(data)), nil
	if len(data) > 0 {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
		r.Body = io.NopCloser(bytes.NewReader(data))
	}
	return r
}

// Refuse answers with an API error as the server would, and returns any other error as it is.
// It sets no Retry-After, on which client-go would retry by itself.
func Refuse(r *http.Request, err error) (*http.Response, error) {
	var refusal apierrors.APIStatus
	if !errors.As(err, &refusal) {
		return nil, err
	}
	status := refusal.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	if err != nil {
		return nil, fmt.Errorf("encoding a refusal: %w", err)
	}
	return &http.Response{
		StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)), Request: r,
	}, nil
}

// set is safe for concurrent use.
type set[T comparable] struct {
	mu      sync.Mutex
	members map[T]bool
}

func (s *set[T]) add(v T) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = map[T]bool{}
	}
	s.members[v] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.members, v)
	}
}

func (s *set[T]) list() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.members))
}
