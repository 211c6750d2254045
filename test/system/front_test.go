package system_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/kube/apitap"
	"github.com/settle/settle/settletest"
)

// A front stands between one pod and one API server, so that a Recorder can count
// and fail the requests of another process. It has no credentials of its own.
type front struct {
	*settletest.Recorder
	server *apitap.Server
	tap    apitap.Tap
	fault  atomic.Pointer[fault]

	mu        sync.Mutex
	forbidden []string
}

// A fault answers a request in the API server's place, or calls send, or both.
type fault func(ctx context.Context, r *apitap.Request, send apitap.Send) (*http.Response, error)

func newFront(t testing.TB, c *settletest.Cluster) *front {
	anonymous := *c
	anonymous.Config = rest.AnonymousClientConfig(c.Config)
	f := &front{Recorder: anonymous.Record()}
	f.tap.Handle = f.handle
	recorded, err := rest.TransportFor(f.Config())
	must(t, err)
	f.server, err = apitap.Listen(c.Config, f.tap.Wrap(recorded))
	must(t, err)
	t.Cleanup(f.server.Close)
	return f
}

func (f *front) handle(ctx context.Context, r *apitap.Request, send apitap.Send) (resp *http.Response, err error) {
	if fault := f.fault.Load(); fault != nil {
		resp, err = (*fault)(ctx, r, send)
	} else {
		resp, err = send(ctx)
	}
	if err != nil || resp.StatusCode != http.StatusForbidden {
		return resp, err
	}
	body, err := apitap.Capture(resp)
	// The guards prove their policies with dry runs that must be refused.
	if !r.DryRun || !bytes.Contains(body.Data, []byte("ValidatingAdmissionPolicy")) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.forbidden = append(f.forbidden, fmt.Sprintf("%s %s: %q", r.Verb, r.URL.Path, body.Data))
	}
	return resp, err
}

// refusals returns the Forbidden replies so far.
func (f *front) refusals() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.forbidden
}

// dropWatches breaks the open watches, and returns their number.
func (f *front) dropWatches() int { return f.tap.BreakWatches(io.ErrUnexpectedEOF) }

// kubeconfig returns a file's content that leads through the front.
func (f *front) kubeconfig(t testing.TB, token string) string {
	return kubeconfigFor(t, f.server.Config(token))
}

func kubeconfigFor(t testing.TB, cfg *rest.Config) string {
	content, err := apitap.Kubeconfig(cfg, "")
	must(t, err)
	return string(content)
}
