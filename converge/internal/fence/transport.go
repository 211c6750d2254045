package fence

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// transport refuses writes while the fence is closed, and keeps a watch that has
// broken from being resumed.
//
// An informer resumes from the last revision that it saw. If etcd has been put back
// to a snapshot meanwhile, the server accepts that, and the cache keeps what was
// lost. No request can tell, since the revision may have caught up. But a restore
// breaks every watch, and a new list shows the truth. This costs nothing at rest.
type transport struct {
	fence   *Fence
	next    http.RoundTripper
	timeout time.Duration // the HTTP client's
}

// errBroken must not wrap or quote its cause: for those that they know, informers resume.
var errBroken = errors.New("the watch was cut off, so the kind is listed again")

// timeoutSlack is how long after its timeout a watch may end, and still have ended because of it.
const timeoutSlack = 10 * time.Second

func (t *transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return t.read(req)
	}
	if err := t.fence.Check(); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, err
	}
	return t.next.RoundTrip(req)
}

func (t *transport) read(req *http.Request) (*http.Response, error) {
	query, began := req.URL.Query(), time.Now()
	resp, err := t.next.RoundTrip(req)
	seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
	switch {
	case err == nil && resp.StatusCode == http.StatusGatewayTimeout && query.Get("resourceVersion") != "":
		// The server has not reached that revision. Told so, an informer lists the newest, where client-go would first
		// try ten times.
		resp.Header.Del("Retry-After")
	case query.Get("watch") != "true" || seconds <= 0: // informers always set a timeout
	case err != nil && req.Context().Err() == nil && !query.Has("sendInitialEvents"):
		return nil, errBroken
	case err == nil && resp.StatusCode == http.StatusOK:
		body := &watchBody{ReadCloser: resp.Body, ctx: req.Context(), due: began.Add(time.Duration(seconds) * time.Second)}
		if t.timeout > 0 {
			body.abandoned = began.Add(t.timeout)
		}
		resp.Body = body
	}
	return resp, err
}

// watchBody ends with errBroken, unless the watch was stopped or has run for its time.
type watchBody struct {
	io.ReadCloser
	ctx context.Context
	// due is when the server ends the watch, and abandoned when the HTTP client does, if ever.
	due, abandoned time.Time
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == nil || b.ctx.Err() != nil || errors.Is(err, io.EOF) && isNow(b.due) || isNow(b.abandoned) {
		return n, err
	}
	return n, errBroken
}

func isNow(deadline time.Time) bool {
	late := time.Since(deadline)
	return late > -time.Second && late < timeoutSlack
}
