package system_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/kube/apitap"
	"github.com/settle/settle/settletest"
)

// A succession is a DNS agent that leads, and the standby that is to follow it.
type succession struct {
	*world
	old, next *pod
}

// newSuccession puts the agent that runs now behind a new one.
func newSuccession(w *world) succession {
	next := w.leader("dns-agent")
	next.stop(w.t)
	old := w.startPod(w.shared, release, "dns-agent") // a shorter Lease would not outlast a stall of the machine
	w.each([]*pod{old}, (*pod).working)
	next.start(w.t)
	return succession{w, old, next}
}

// handOver lets the successor publish a record that the old leader knows nothing
// of, calls resume, and expects the old leader to exit without undoing that.
func (s succession) handOver(host string, resume func()) {
	s.old.stopped = true
	s.await(func() error { return s.next.leads(true) })
	dns := s.users[1].(*dnsUser)
	before := len(s.pdns.Writes())
	dns.put("main", host, "A")
	s.await(dns.check)

	resume()
	s.await(func() error { return equal("the old leader runs", s.old.running(), false) })
	must(s.t, equal("its exit code", s.old.cmd.ProcessState.ExitCode(), 2))
	must(s.t, equal("its log names the cause", strings.Contains(s.old.log(), "the Lease may have expired"), true))

	changes := slices.DeleteFunc(slices.Clone(s.pdns.Writes()[before:]), func(r pdnstest.Request) bool {
		return r.Method != http.MethodPatch
	})
	if len(changes) != 1 {
		s.t.Errorf("want only the successor's change in PowerDNS, got %v", changes)
	}
	must(s.t, errors.Join(dns.check(), s.next.leads(true)))
}

// stopPastTheLease freezes the leader while it reads a zone. When it is resumed
// it gets the zone as its successor has left it, and has a cache from before.
func stopPastTheLease(w *world) {
	s := newSuccession(w)
	var first sync.Once
	reading, resumed, answered := make(chan struct{}), make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(resumed) })
	defer release()
	w.pdns.Intercept(func(reply http.ResponseWriter, r pdnstest.Request, forward func(http.ResponseWriter)) {
		held := false
		if r.Method == http.MethodGet && strings.HasSuffix(r.Path, "/zones/main.test.") {
			first.Do(func() { held = true })
		}
		if held {
			defer close(answered)
			close(reading)
			<-resumed
		}
		forward(reply)
	})
	defer w.pdns.Intercept(nil)
	w.await(func() error {
		select {
		case <-reading:
			return nil
		default:
			return errors.New("the agent has not read the zone")
		}
	})
	s.old.fronts[0].HoldWatches()
	must(w.t, s.old.cmd.Process.Signal(syscall.SIGSTOP))

	var lease *coordinationv1.Lease
	s.handOver("after-stop", func() {
		lease = w.lease(s.next)
		s.old.fronts[0].Reset()
		release()
		<-answered
		must(w.t, s.old.cmd.Process.Signal(syscall.SIGCONT))
	})
	// A renewal may have been under way at the stop. The holder shows that it did no harm.
	sent := s.old.requests().Where(func(r settletest.Request) bool { return !r.IsRead() && r.Resource != "leases" })
	if len(sent) > 0 {
		w.t.Errorf("the resumed agent wrote:%s", sent)
	}
	must(w.t, equal("the Lease's holder", *w.lease(s.next).Spec.HolderIdentity, *lease.Spec.HolderIdentity))
}

// cutOffFromTheCluster lets the leader's requests to the API server hang, while it still reaches PowerDNS.
func cutOffFromTheCluster(w *world) {
	s := newSuccession(w)
	s.old.fronts[0].HoldWatches()
	hang := fault(func(ctx context.Context, _ *apitap.Request, _ apitap.Send) (*http.Response, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	s.old.fronts[0].fault.Store(&hang)
	s.handOver("after-cut", func() {})
}

// lease returns the Lease for which a pod of the first shard stands.
func (w *world) lease(p *pod) *coordinationv1.Lease {
	lease := &coordinationv1.Lease{}
	key := client.ObjectKey{Namespace: releaseNamespace, Name: "settle-" + p.controller}
	w.await(func() error { return w.managedBy(p).Client.Get(w.t.Context(), key, lease) })
	return lease
}
