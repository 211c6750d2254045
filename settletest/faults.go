package settletest

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/kube/apitap"
)

var errCut = errors.New("settletest cut the connection")

type hook struct{ run func(Request) error }

// hold keeps back the watch events of some resources.
type hold struct{ resources []string }

// cut disconnects the client once it has no writes left.
type cut struct {
	writesLeft int
	done       chan struct{}
}

// Intercept calls before ahead of every request, until stop is called. It may
// block, or edit an object to provoke a real conflict; it is called
// concurrently. If it returns an error the request is not sent: an error of
// k8s.io/apimachinery/pkg/api/errors becomes the response, and any other is a
// network failure.
func (r *Recorder) Intercept(before func(Request) error) (stop func()) {
	h := &hook{before}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks = append(r.hooks, h)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.hooks = slices.DeleteFunc(r.hooks, func(other *hook) bool { return other == h })
	}
}

// Fail answers the matching requests with an HTTP error, until stop is called:
//
//	stop := m.Fail(settletest.Request.IsWrite, http.StatusInternalServerError)
func (r *Recorder) Fail(match func(Request) bool, code int) (stop func()) {
	return r.Intercept(func(req Request) error {
		if !match(req) {
			return nil
		}
		resource := schema.GroupResource{Group: req.Group, Resource: req.Resource}
		method := req.Verb
		if method == "create" {
			method = http.MethodPost // so that a 409 means "already exists"
		}
		return apierrors.NewGenericServerResponse(code, method, resource, req.Name, "injected by settletest", 0, false)
	})
}

// CutAfter imitates a crash at the worst moment. The nth write from now reaches
// the server, but its response is lost, open watches break, and every later
// request fails until [Recorder.Heal]. The channel is closed at that moment.
func (r *Recorder) CutAfter(n int) <-chan struct{} {
	c := &cut{writesLeft: n, done: make(chan struct{})}
	r.mu.Lock()
	r.cut = c
	r.mu.Unlock()
	if n <= 0 {
		r.disconnect(c)
	}
	return c.done
}

// LagWatches delays every watch event by d, on open watches too, so that a
// controller's cache falls behind its writes. Zero ends the lag.
func (r *Recorder) LagWatches(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lag = d
}

// HoldWatches freezes the client's caches of these resources ("configmaps"), or
// of all if none is named. The events are delivered, in order, on release.
func (r *Recorder) HoldWatches(resources ...string) (release func()) {
	h := &hold{resources}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds = append(r.holds, h)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holds = slices.DeleteFunc(r.holds, func(other *hold) bool { return other == h })
	}
}

// Heal removes every fault.
func (r *Recorder) Heal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks, r.holds, r.cut, r.lag = nil, nil, nil, 0
}

// delay returns how long the events of a watch must wait.
func (r *Recorder) delay(watch *apitap.Request) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.holds {
		if len(h.resources) == 0 || slices.Contains(h.resources, watch.Resource.Resource) {
			return math.MaxInt64
		}
	}
	return r.lag
}

func (r *Recorder) sendWithFaults(ctx context.Context, req Request, send apitap.Send) (*http.Response, error) {
	if err := r.runHooks(req); err != nil {
		return nil, err
	}
	last, err := r.admit(req)
	if err != nil {
		return nil, err
	}
	resp, err := send(ctx)
	if last == nil {
		return resp, err
	}
	r.disconnect(last)
	if err == nil {
		_ = resp.Body.Close()
	}
	return nil, errCut
}

func (r *Recorder) runHooks(req Request) error {
	r.mu.Lock()
	hooks := slices.Clone(r.hooks)
	r.mu.Unlock()
	for _, h := range hooks {
		if err := h.run(req); err != nil {
			return err
		}
	}
	return nil
}

// admit refuses a request after a cut, and returns the cut that is due after this one.
func (r *Recorder) admit(req Request) (*cut, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.cut == nil:
	case r.cut.writesLeft <= 0:
		return nil, errCut
	case req.IsWrite():
		r.cut.writesLeft--
		if r.cut.writesLeft == 0 {
			return r.cut, nil
		}
	}
	return nil, nil
}

func (r *Recorder) disconnect(c *cut) {
	r.tap.BreakWatches(errCut)
	close(c.done)
}
