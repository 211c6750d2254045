package proxy

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/apitap"
)

// Flush returns once every exchange so far has been observed.
func (p *Proxy) Flush() {
	done := make(chan struct{})
	p.enqueue(func() { close(done) })
	select {
	case <-done:
	case <-p.closed:
	}
}

func (p *Proxy) enqueue(job func()) {
	select {
	case p.queue <- job:
	case <-p.closed:
	}
}

func (p *Proxy) work() {
	defer close(p.drained)
	for {
		select {
		case job := <-p.queue:
			job()
		case <-p.closed:
			return
		}
	}
}

// forward sends a request, and records the server's answer before the client can act on it.
func (p *Proxy) forward(ctx context.Context, req Request, send apitap.Send, probe bool) (*http.Response, error) {
	writes := req.Resource.Resource != "" && !req.Verb.Reads()
	if writes {
		// A write that has set out must be recorded, even if its sender is killed meanwhile.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
	}
	// Unlocked, a creation could be recorded before the deletion that it answers.
	if name := req.ObjectName(); writes && name != "" {
		defer p.locks.lock(req.Resource.GroupResource().String() + "/" + req.Namespace + "/" + name)()
	}
	var answer apitap.Payload
	resp, denied, err := p.sendAs(ctx, send, probe)
	if err == nil && (writes && resp.StatusCode >= http.StatusOK || resp.StatusCode >= http.StatusBadRequest) {
		answer, err = apitap.Capture(resp)
	}
	if err != nil {
		return nil, failure(req, http.StatusBadGateway, "reaching the API server: "+err.Error())
	}
	if req.Resource.Resource != "" {
		p.record(req, diagnose.Exchange{Code: resp.StatusCode, Probe: probe, Denied: denied}, answer)
	}
	return resp, nil
}

// ObjectName looks into the body of a creation, whose address has no name.
func (req Request) ObjectName() string {
	if req.Name != "" || req.Verb != diagnose.Create {
		return req.Name
	}
	name, _, _ := unstructured.NestedString(req.Body.Object(), "metadata", "name")
	return name
}

// record completes x. A write with a body that cannot be read is still counted, without its paths.
func (p *Proxy) record(req Request, x diagnose.Exchange, answer apitap.Payload) {
	x.Time, x.Writer, x.Verb, x.DryRun = time.Now(), req.Writer, req.Verb, req.DryRun
	x.Resource, x.Subresource = req.Resource, req.Subresource
	x.Namespace, x.Name, x.Selector = req.Namespace, req.Name, req.Selector
	p.enqueue(func() {
		if x.Verb == diagnose.Patch {
			x.PatchType = types.PatchType(req.Body.MediaType)
		}
		if x.Verb != diagnose.Delete && x.Verb != diagnose.DeleteCollection {
			x.Body = req.Body.Decode()
		}
		if x.Failed() {
			x.Message, _ = answer.Object()["message"].(string)
		} else {
			x.Stored = answer.Object()
		}
		p.observe(x)
		if x.Verb == diagnose.DeleteCollection {
			p.observeDeleted(x)
		}
	})
}

// observeDeleted reports each object of a deleted collection by itself.
func (p *Proxy) observeDeleted(x diagnose.Exchange) {
	items, _ := x.Stored["items"].([]any)
	for _, item := range items {
		x.Verb = diagnose.Delete
		x.Stored, _ = item.(map[string]any)
		p.observe(x)
	}
}
