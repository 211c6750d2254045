package system_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/kube/apitap"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// A storm is the faults of a world. Its seed fixes their schedule, but which
// requests fail also depends on the order in which they arrive.
type storm struct {
	*world
	schedule *rand.Rand
	// doomed is a process that is to die in the middle of a write.
	doomed atomic.Pointer[doom]

	mu                            sync.Mutex
	dice                          *rand.Rand
	requests, failures            int
	kills, reboots, brokenWatches int
}

type doom struct {
	pod    *pod
	kill   func()
	writes atomic.Int32 // that it has left
}

func newStorm(w *world, seed uint64) *storm {
	w.restarts = true
	return &storm{world: w, schedule: rand.New(rand.NewPCG(seed, 1)), dice: rand.New(rand.NewPCG(seed, 2))}
}

// A fate is what becomes of one request.
type fate int

const (
	served fate = iota
	serverError
	throttled
	unsent
	replyLost
)

// roll fails a tenth of all requests.
func (s *storm) roll() fate {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.dice.IntN(10) > 0 {
		return served
	}
	s.failures++
	return serverError + fate(s.dice.IntN(int(replyLost)))
}

// rage begins to fail requests to the API servers and to every outside service.
func (s *storm) rage() {
	for _, p := range s.pods {
		for _, f := range p.fronts {
			f.fault.Store(new(fault(func(ctx context.Context, r *apitap.Request, send apitap.Send) (*http.Response, error) {
				return s.exchange(ctx, p, r, send)
			})))
		}
	}
	for _, registry := range []*ocitest.Registry{s.images, s.releases} {
		registry.SetFaults(func(ocitest.Request) ocitest.Fault {
			return map[fate]ocitest.Fault{
				serverError: {Status: http.StatusInternalServerError},
				throttled:   {Status: http.StatusTooManyRequests, RetryAfter: time.Second},
				unsent:      {Handler: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
				replyLost:   {Cut: true},
			}[s.roll()]
		})
	}
	cloudFault := func(w http.ResponseWriter, r *http.Request) bool {
		switch s.roll() {
		case served:
			return false
		case serverError, throttled:
			return glancetest.Status(http.StatusServiceUnavailable)(w, r)
		default:
			return glancetest.Cut(w, r)
		}
	}
	s.cloud.Fail(glancetest.RegionOne, cloudFault)
	s.cloud.FailLogin(glancetest.RegionOne, cloudFault)
	s.pdns.Intercept(func(w http.ResponseWriter, _ pdnstest.Request, forward func(http.ResponseWriter)) {
		switch s.roll() {
		case served:
			forward(w)
		case serverError, throttled:
			w.WriteHeader(http.StatusInternalServerError)
		case replyLost:
			forward(httptest.NewRecorder())
			fallthrough
		case unsent:
			panic(http.ErrAbortHandler)
		}
	})
}

// exchange is a pod's request to an API server.
func (s *storm) exchange(ctx context.Context, p *pod, r *apitap.Request, send apitap.Send) (*http.Response, error) {
	fate := s.roll()
	switch fate {
	case serverError:
		return nil, apierrors.NewInternalError(io.ErrNoProgress)
	case throttled:
		return nil, apierrors.NewTooManyRequests("the storm is raging", 0)
	case unsent:
		return nil, io.ErrClosedPipe
	}
	resp, err := send(ctx)
	isWrite := !settletest.Request{Verb: r.Verb}.IsRead() && r.Resource.Resource != "events" &&
		r.Resource.Resource != "leases"
	if d := s.doomed.Load(); isWrite && d != nil && d.pod == p && d.writes.Add(-1) == 0 {
		d.kill()
	}
	if fate == replyLost && err == nil {
		_ = resp.Body.Close()
		return nil, io.ErrUnexpectedEOF
	}
	return resp, err
}

func (s *storm) cease() {
	for _, p := range s.pods {
		for _, f := range p.fronts {
			f.fault.Store(nil)
		}
	}
	s.images.Heal()
	s.releases.Heal()
	s.cloud.Fail(glancetest.RegionOne, nil)
	s.cloud.FailLogin(glancetest.RegionOne, nil)
	s.pdns.Intercept(nil)
}

// killDuring makes an edit, and kills a leader after one of the first writes that
// follow, before it has the reply. If there are too few, it kills it all the same.
func (s *storm) killDuring(controller string, edit func()) {
	p := s.leader(controller)
	victim := p.process
	d := &doom{pod: p, kill: victim.Kill}
	d.writes.Store(1 + s.schedule.Int32N(3))
	p.doomed = true
	s.doomed.Store(d)
	edit() // which may wait for the pod, and then restarts it
	select {
	case <-victim.Exited():
	case <-time.After(pollInterval * 3 / 2):
	}
	s.doomed.Store(nil)
	victim.Kill()
	s.tendPods()
	s.kills++
}

func (s *storm) restart(c *settletest.Cluster) {
	c.RestartAPIServer(s.t)
	s.reboots++
}

func (s *storm) dropWatches(controller string) {
	for _, p := range s.pods {
		for _, f := range p.fronts {
			if p.controller == controller {
				s.brokenWatches += f.dropWatches()
			}
		}
	}
}

// pause lets edits sometimes pile up, and sometimes not.
func (s *storm) pause() {
	time.Sleep(time.Duration(s.schedule.Int64N(int64(pollInterval / 2))))
	s.tendPods()
	_ = s.rollOut() // the next try will do
}
