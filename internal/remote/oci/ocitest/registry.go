// Package ocitest runs OCI registries on loopback, for tests and for the demo: a fast in-process one that counts
// requests and injects faults, and the real docker-registry. Both are filled through the same [Pusher].
package ocitest

import (
	"cmp"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/settle/settle/internal/remote/oci"
)

// Auth is how a registry asks for credentials.
type Auth int

// With Bearer and no Username, tokens are needed but anybody gets one.
const (
	Anonymous Auth = iota
	Basic
	Bearer
)

// Options describe an in-process registry. The zero value is anonymous, plain HTTP and without delay.
type Options struct {
	Auth               Auth
	Username, Password string
	// TLS serves HTTPS with a certificate from a private CA, and HTTP2 offers that protocol on it.
	TLS, HTTP2 bool
	// Latency delays every answer.
	Latency time.Duration
	// PageSize caps the pages of tags and of Keppel's manifests. The default is 1,000.
	PageSize int
	// Keppel adds Keppel's API, and names the registry keppel.localhost, which Settle takes as loopback.
	// That API always needs a bearer token, whatever Auth says.
	Keppel bool
	// Anycast has Keppel's API answer 405, as it does under an anycast or a per-account host name.
	Anycast bool
	// Nexus gives links to further pages the scheme and the path of Nexus's web interface, which are not served.
	Nexus bool
	// Expired answers a token that is no longer valid. The default is 401 with a challenge.
	Expired Refusal
	// RateLimit is how many requests a second are allowed, with a burst of as many. The others get 429, and with
	// RetryAfter are told to wait a second.
	RateLimit  int
	RetryAfter bool
}

// Registry is an in-process registry. Its methods are safe for concurrent use. What they push does not pass through
// the network, and is not counted, delayed or failed.
type Registry struct {
	*Pusher
	// Host is host:port.
	Host string
	// CABundle is the PEM certificate to trust, if TLS is on.
	CABundle string

	server *httptest.Server
	store  *store
	closed chan struct{}
	close  sync.Once

	mu      sync.Mutex
	opts    Options
	counts  Counts
	faults  func(Request) Fault
	tokens  map[string]string // to the scope
	limiter *rate.Limiter
}

// Start starts a registry. Close it after use.
func Start(opts Options) (*Registry, error) {
	opts.PageSize = cmp.Or(opts.PageSize, 1000)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting a registry: %w", err)
	}
	r := &Registry{
		Host: listener.Addr().String(), store: newStore(), closed: make(chan struct{}), opts: opts,
		tokens: map[string]string{},
	}
	r.Pusher = newPusher("http://in-process", r.store.roundTrip)
	r.limiter = rate.NewLimiter(cmp.Or(rate.Limit(opts.RateLimit), rate.Inf), opts.RateLimit)
	if opts.Keppel {
		r.Host = strings.Replace(r.Host, "127.0.0.1", keppelHost, 1)
	}
	r.server = &httptest.Server{Listener: listener, EnableHTTP2: opts.HTTP2, Config: &http.Server{
		Handler:           http.HandlerFunc(r.serve),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				r.locked(func() { r.counts.Connections++ })
			}
		},
	}}
	if !opts.TLS {
		r.server.Start()
		return r, nil
	}
	cert, err := newCertificate()
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	r.CABundle, r.server.TLS = string(cert.certPEM), cert.serverConfig()
	r.server.StartTLS()
	return r, nil
}

// Close stops the registry, and ends any request that hangs.
func (r *Registry) Close() {
	r.close.Do(func() {
		close(r.closed)
		r.server.Close()
	})
}

// Repository returns all that a client needs to read the named repository, with the current password.
func (r *Registry) Repository(name string) oci.Repository {
	opts := r.options()
	return oci.Repository{
		Registry: r.Host, Name: name, Username: opts.Username, Password: opts.Password, CABundle: r.CABundle,
		PlainHTTP: !opts.TLS,
	}
}

// SetLatency changes the delay of every answer.
func (r *Registry) SetLatency(d time.Duration) { r.locked(func() { r.opts.Latency = d }) }

// Counts are the requests that arrived, whatever the answer.
type Counts struct {
	// Total counts every request.
	Total int
	// Throttled counts the requests over the rate limit, and Unauthorized those that lacked valid credentials. They are
	// in none of the counts below.
	Throttled, Unauthorized int
	// Manifests counts GET and Heads counts HEAD of a manifest.
	Manifests, Heads             int
	Lists, Blobs, Tokens, Keppel int
	// Pulls counts the manifests that Keppel would record as pulled.
	Pulls int
	// Connections counts new TCP connections.
	Connections int
}

// Counts returns the counts since the start or the last TakeCounts.
func (r *Registry) Counts() (c Counts) {
	r.locked(func() { c = r.counts })
	return c
}

// TakeCounts returns the counts and sets them to zero.
func (r *Registry) TakeCounts() (c Counts) {
	r.locked(func() { c, r.counts = r.counts, Counts{} })
	return c
}

func (c *Counts) add(req Request, throttled, authorized bool) {
	c.Total++
	switch {
	case throttled:
		c.Throttled++
	case !authorized:
		c.Unauthorized++
	case req.Kind == Manifest && req.HTTP.Method == http.MethodHead:
		c.Heads++
	case req.Kind == Manifest:
		c.Manifests++
		if req.HTTP.Header.Get("X-Keppel-No-Count-Towards-Last-Pulled") != "1" {
			c.Pulls++
		}
	case req.Kind == List:
		c.Lists++
	case req.Kind == Blob:
		c.Blobs++
	case req.Kind == Token:
		c.Tokens++
	case req.Kind == Keppel:
		c.Keppel++
	}
}

func (r *Registry) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *Registry) options() (opts Options) {
	r.locked(func() { opts = r.opts })
	return opts
}

func (r *Registry) serve(w http.ResponseWriter, httpReq *http.Request) {
	req, throttled := classify(httpReq), !r.limiter.Allow()
	var (
		opts       Options
		faults     func(Request) Fault
		authorized bool
	)
	r.locked(func() {
		opts, faults, authorized = r.opts, r.faults, r.authorized(req)
		r.counts.add(req, throttled, authorized)
	})
	if opts.Latency > 0 {
		r.stall(httpReq, time.After(opts.Latency))
	}
	switch {
	case throttled:
		if opts.RetryAfter {
			w.Header().Set("Retry-After", "1")
		}
		writeError(w, http.StatusTooManyRequests, "TOOMANYREQUESTS")
		return
	case req.Kind == Keppel && opts.Anycast:
		http.Error(w, "not supported under this host name", http.StatusMethodNotAllowed)
		return
	case !authorized:
		r.refuse(w, req, opts)
		return
	}
	answer := func(w http.ResponseWriter) {
		switch {
		case req.Kind == Token:
			r.issueToken(w, httpReq)
		case req.Kind == List:
			r.store.serveTags(w, req, opts)
		case req.Kind == Keppel && opts.Keppel:
			r.store.serveKeppel(w, req, opts.PageSize)
		case req.Kind == Manifest && r.store.isBlocked(req):
			writeError(w, http.StatusPreconditionFailed, "PROJECTPOLICYVIOLATION")
		default:
			r.store.ServeHTTP(w, httpReq)
		}
	}
	var fault Fault
	if faults != nil {
		fault = faults(req)
	}
	r.inject(fault, w, httpReq, answer)
}

// stall waits for until, and drops the connection if the client or the registry goes first.
func (r *Registry) stall(req *http.Request, until <-chan time.Time) {
	select {
	case <-until:
		return
	case <-req.Context().Done():
	case <-r.closed:
	}
	panic(http.ErrAbortHandler)
}
