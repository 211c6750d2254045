package settletest

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/kube/apitap"
)

// Recorder records the requests of every client that is built from its
// [Recorder.Config], and injects faults into them. It is safe for concurrent use.
type Recorder struct {
	tap    apitap.Tap
	config *rest.Config
	admin  *rest.Config
	busy   func() (string, error) // what else the client is doing, if that is known

	mu        sync.Mutex
	log       []*Request
	settled   int       // the length of log when Settle last returned
	lastWrite time.Time // when the latest write ended
	hooks     []*hook
	holds     []*hold
	lag       time.Duration
	cut       *cut
}

// Record returns a new Recorder for clients of this cluster. A [Manager] has
// one already; use this for a plain client or a controller's second cluster.
func (c *Cluster) Record() *Recorder {
	r := &Recorder{
		config: rest.CopyConfig(c.Config),
		admin:  c.local.Config(),
		busy:   func() (string, error) { return "", nil },
	}
	r.tap.Handle, r.tap.Hold = r.handle, r.delay
	r.config.Wrap(r.tap.Wrap)
	return r
}

// Config returns a configuration whose requests are recorded.
func (r *Recorder) Config() *rest.Config { return rest.CopyConfig(r.config) }

// Requests returns every request since the last [Recorder.Reset], including
// those that an injected fault kept from the server.
func (r *Recorder) Requests() Requests {
	r.mu.Lock()
	defer r.mu.Unlock()
	return snapshot(r.log)
}

// Writes returns the requests that tried a write, as [Request.IsWrite] defines it.
func (r *Recorder) Writes() Requests { return r.Requests().Where(Request.IsWrite) }

// Reads returns the gets, lists and watches.
func (r *Recorder) Reads() Requests { return r.Requests().Where(Request.IsRead) }

// Reset forgets the requests so far. Faults stay.
func (r *Recorder) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log, r.settled = nil, 0
}

func (r *Recorder) lastWriteTime() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastWrite
}

func snapshot(log []*Request) Requests {
	requests := make(Requests, len(log))
	for i, r := range log {
		requests[i] = *r
	}
	return requests
}

func (r *Recorder) handle(ctx context.Context, req *apitap.Request, send apitap.Send) (*http.Response, error) {
	request := describe(req)
	entry := new(request)
	r.mu.Lock()
	r.log = append(r.log, entry)
	r.mu.Unlock()

	resp, err := r.sendWithFaults(ctx, request, send)

	r.mu.Lock()
	defer r.mu.Unlock()
	if request.IsWrite() {
		r.lastWrite = time.Now()
	}
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) {
		entry.Code = int(refusal.Status().Code)
	} else if err == nil {
		entry.Code = resp.StatusCode
	}
	return resp, err
}
