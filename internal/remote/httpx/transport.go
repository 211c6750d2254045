// Package httpx is the HTTP stack under every client of an outside service.
//
// A [Transport] reads each answer whole, within limits on time and size, retries if it is asked to, and fails with
// errors that read the same on every try. All Transports of the process share the connections to a host, take turns on
// them, and slow down together when the host refuses their pace. Credentials and redirects are left to the clients.
package httpx

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

// minErrorBytes is how much of a refusal is read even if the limit on an answer is lower.
const minErrorBytes = 8 << 10

// Options describe one client of a service.
type Options struct {
	// CABundle holds PEM certificates to trust besides the system's.
	CABundle string
	// Timeout bounds one attempt, its body included, and is required. The wait for a slot does not count.
	Timeout time.Duration
	// MaxBytes bounds the body of an answer, unless the request has [WithMaxBytes].
	MaxBytes int64
	// RetryDelay turns retries on, so every request must be safe to repeat. It is the pause before the first retry,
	// and doubles with each further one.
	RetryDelay time.Duration
	// BeforeSend is called when an attempt has got its slot. Its error ends the request, unsent.
	BeforeSend func(*http.Request) error
	// Base stands in for the network, in tests. Nothing is shared with other Transports then.
	Base http.RoundTripper
}

// A Transport is an [http.RoundTripper] whose response bodies are in memory. So a cut or a stall in a body is a failure
// like any other, and a library that reads without bounds is safe on it. It is cheap, and needs no closing.
type Transport struct {
	opts  Options
	hosts *table[host]
	// throttleStates has a *throttleState for each *host.
	throttleStates sync.Map
}

// New returns a Transport, or an error for a bad CA bundle.
func New(opts Options) (*Transport, error) {
	if opts.Base != nil {
		return &Transport{opts: opts, hosts: new(table[host])}, nil
	}
	if _, err := connectionsFor(opts.CABundle); err != nil {
		return nil, err
	}
	return &Transport{opts: opts, hosts: &hosts}, nil
}

type maxBytesKey struct{}

// WithMaxBytes replaces [Options.MaxBytes] for the requests with this context.
func WithMaxBytes(ctx context.Context, limit int64) context.Context {
	return context.WithValue(ctx, maxBytesKey{}, limit)
}

// RoundTrip returns the last answer, whatever its status.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, attempts := req.Context(), 0
	retrying := retry.Transport{
		Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			attempts++
			return t.send(req, attempts)
		}),
		Policy: func() retry.Policy { return &retryPolicy{ctx: ctx, delay: t.opts.RetryDelay} },
	}
	resp, err := retrying.RoundTrip(req.WithContext(ctx)) // a copy, since a retry replaces the body
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, Interrupted(ctx)
	case err != nil:
		return nil, err
	}
	resp.Request = req
	return resp, nil
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (t *Transport) send(req *http.Request, attempt int) (resp *http.Response, err error) {
	host := t.hosts.get(hostPort(req.URL))
	slot, err := host.acquire(req.Context(), t, attempt)
	if err != nil {
		return nil, err
	}
	defer func() { host.release(slot, resp) }()

	base := t.opts.Base
	if base == nil {
		if base, err = connectionsFor(t.opts.CABundle); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(req.Context(), t.opts.Timeout)
	defer cancel()
	req = req.WithContext(ctx)
	if t.opts.BeforeSend != nil {
		if err := t.opts.BeforeSend(req); err != nil {
			return nil, err
		}
	}
	if resp, err = base.RoundTrip(req); err != nil {
		return nil, networkError(ctx, err)
	}
	defer resp.Body.Close()
	data, err := t.read(req, resp)
	if err != nil {
		return nil, err
	}
	resp.Body = &wholeBody{bytes.NewReader(data), data}
	return resp, nil
}

func (t *Transport) read(req *http.Request, resp *http.Response) ([]byte, error) {
	limit, _ := req.Context().Value(maxBytesKey{}).(int64)
	limit = cmp.Or(limit, t.opts.MaxBytes)
	switch {
	case req.Method == http.MethodHead:
		return nil, nil
	case resp.StatusCode >= http.StatusMultipleChoices:
		data, _ := io.ReadAll(io.LimitReader(resp.Body, max(limit, minErrorBytes))) // only the status matters
		return data, nil
	case resp.ContentLength > limit:
		return nil, tooLarge(limit)
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, tooLarge(limit)
	} else if err != nil {
		return nil, networkError(req.Context(), err)
	}
	return data, nil
}

type wholeBody struct {
	*bytes.Reader
	data []byte
}

func (*wholeBody) Close() error { return nil }

// Body returns the body of a response that came from a [Transport], without copying it.
func Body(resp *http.Response) []byte { return resp.Body.(*wholeBody).data }
