// Package proxy is the checker's use of package apitap. It admits only the run's tokens, injects
// faults, and turns what passes into exchanges. Bodies are decoded afterwards, off the request's path.
package proxy

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/apitap"
)

// backlog is how many exchanges may wait to be decoded before requests have to wait too.
const backlog = 64

// Request is a request of the operator's, with its verb in the analyzer's terms.
type Request struct {
	apitap.Request
	Verb diagnose.Verb
}

func requestOf(r *apitap.Request) Request { return Request{*r, diagnose.Verb(r.Verb)} }

// Proxy is a running proxy. Its methods are safe for concurrent use.
type Proxy struct {
	server                    *apitap.Server
	operator, probe           apitap.Tap
	operatorToken, probeToken string
	connected                 atomic.Bool

	connections *http.Transport
	upstream    http.RoundTripper
	faults      atomic.Pointer[Faults]
	account     atomic.Pointer[string]
	locks       objectLocks

	queue           chan func()
	closed, drained chan struct{}
	observe         func(diagnose.Exchange)
}

// Start listens on loopback and forwards to upstream with upstream's credentials. It calls observe
// from one goroutine, and for the writes of one object in the order in which the server took them.
func Start(upstream *rest.Config, observe func(diagnose.Exchange)) (*Proxy, error) {
	p := &Proxy{
		operatorToken: rand.Text(), probeToken: rand.Text(), observe: observe,
		queue: make(chan func(), backlog), closed: make(chan struct{}), drained: make(chan struct{}),
	}
	p.operator.Handle, p.operator.Hold, p.probe.Handle = p.handleOperator, p.hold, p.handleProbe
	p.faults.Store(&Faults{})
	// HTTP/2 would double what the proxy adds to a request, and every client falls back.
	upstream = rest.CopyConfig(upstream)
	upstream.NextProtos = []string{"http/1.1"}
	tlsConfig, err := rest.TLSConfigFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("preparing TLS to the API server: %w", err)
	}
	p.connections = &http.Transport{
		TLSClientConfig: tlsConfig, MaxIdleConnsPerHost: 64, DisableCompression: true,
		WriteBufferSize: 32 << 10, ReadBufferSize: 32 << 10,
	}
	if p.upstream, err = rest.HTTPWrappersForConfig(upstream, p.connections); err != nil {
		return nil, fmt.Errorf("preparing the credentials for the API server: %w", err)
	}
	if p.server, err = apitap.Listen(upstream, p); err != nil {
		return nil, err
	}
	go p.work()
	return p, nil
}

// RoundTrip leads a request that the server has received to the tap of its token.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	r.Header.Del("Authorization") // the reverse proxy has made this copy for us
	switch {
	case same(token, p.probeToken):
		return p.probe.Wrap(p.upstream).RoundTrip(r)
	case same(token, p.operatorToken):
		p.connected.Store(true)
		return p.operator.Wrap(impersonator{p.upstream}).RoundTrip(r)
	}
	return apitap.Refuse(r, apierrors.NewUnauthorized("use the token in the kubeconfig of this run"))
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// Close stops the proxy. Once it returns, observe is not called again.
func (p *Proxy) Close() {
	p.server.Close()
	close(p.closed)
	<-p.drained
	p.connections.CloseIdleConnections()
}

// Kubeconfig returns the operator's kubeconfig file, with this default namespace.
func (p *Proxy) Kubeconfig(namespace string) ([]byte, error) {
	return apitap.Kubeconfig(p.server.Config(p.operatorToken), namespace)
}

// ProbeConfig is for the checker's own requests, which are recorded as probes and never meet a fault.
func (p *Proxy) ProbeConfig() *rest.Config {
	cfg := p.server.Config(p.probeToken)
	cfg.UserAgent, cfg.QPS, cfg.WarningHandler = "settle-check", -1, rest.NoWarnings{}
	return cfg
}

// Connected reports whether the operator has sent any request.
func (p *Proxy) Connected() bool { return p.connected.Load() }

// Pending returns the operator's unanswered requests, and its watches whose events are being held back.
func (p *Proxy) Pending() []Request {
	var pending []Request
	for _, r := range slices.Concat(p.operator.Unanswered(), p.operator.Held()) {
		pending = append(pending, requestOf(r))
	}
	return pending
}
