package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/apitap"
)

// Faults says what is done to the operator's requests. Any function may be nil, and all are called concurrently.
type Faults struct {
	// Latency is how long a request waits before it is forwarded.
	Latency func(Request) time.Duration
	// Fail returns the message of a failure, or "" to let the request through. Code is its status, by default 500.
	Fail func(Request) string
	Code int
	// Hold is how long the events of a watch wait, on watches that are open already too.
	// It is called only for a watch that has something to deliver.
	Hold func(Request) time.Duration
}

// Inject replaces the faults.
func (p *Proxy) Inject(f Faults) { p.faults.Store(&f) }

// handleOperator spares discovery and leases: losing either only makes an operator exit.
func (p *Proxy) handleOperator(ctx context.Context, r *apitap.Request, send apitap.Send) (*http.Response, error) {
	req, f := requestOf(r), p.faults.Load()
	if req.Resource.Resource == "" || diagnose.Routine(req.Resource.GroupResource()) {
		f = &Faults{}
	}
	if f.Latency != nil {
		sleep(ctx, f.Latency(req))
	}
	if f.Fail != nil {
		if message := f.Fail(req); message != "" {
			code := cmp.Or(f.Code, http.StatusInternalServerError)
			p.record(req, diagnose.Exchange{Code: code, Injected: true}, apitap.Payload{})
			return nil, failure(req, code, message)
		}
	}
	return p.forward(ctx, req, send, false)
}

func (p *Proxy) handleProbe(ctx context.Context, r *apitap.Request, send apitap.Send) (*http.Response, error) {
	return p.forward(ctx, requestOf(r), send, true)
}

func (p *Proxy) hold(r *apitap.Request) time.Duration {
	if hold := p.faults.Load().Hold; hold != nil {
		return hold(requestOf(r))
	}
	return 0
}

// failure words a 403 as the server does, since operators also tell one by its text.
func failure(req Request, code int, message string) error {
	if code == http.StatusForbidden {
		return apierrors.NewForbidden(req.Resource.GroupResource(), req.Name, errors.New(message))
	}
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	err.ErrStatus.Message, err.ErrStatus.Details = message, nil
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
