package system_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/localcluster/kubebin"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const pollInterval = time.Second

// A user works with one controller. What its edits do follows from the seed
// alone, never from a cluster, so the users of two worlds do the same.
type user interface {
	// begin creates the first objects.
	begin()
	// edits are all that the user can do later. None harms what is in use.
	edits() []func()
	// check returns an error until the controller has done all that was asked.
	check() error
	// inUse returns objects that must never be deleted.
	inUse() []ref
	// harm looks through all that was ever written for damage to what is in use.
	harm() error
	// movable returns the objects that a test of shards may label, and touch
	// makes an edit that concerns only them.
	movable() []ref
	touch()
}

// A world is used from one goroutine.
type world struct {
	// owner is the test that the world ends with, and t is the present step of it.
	owner, t *testing.T
	// shared is where DNS zones are served. It may be the tenant cluster itself.
	tenant, shared   *settletest.Cluster
	images, releases *ocitest.Registry
	cloud            *glancetest.Cloud
	pdns             *pdnstest.Server

	rand      *rand.Rand
	users     []user
	pods      []*pod
	collector *child.Process
	// waiting is the user whose check has failed last.
	waiting int
	// restarts is set if a pod that fails to start is started again. Otherwise that fails the test.
	restarts bool
}

func newWorld(t *testing.T, seed uint64, tenant, shared *settletest.Cluster) *world {
	w := &world{
		owner: t, t: t, tenant: tenant, shared: shared, rand: rand.New(rand.NewPCG(seed, 0)),
		pdns: pdnstest.Start(t), cloud: glancetest.NewFake(t, glancetest.RegionOne),
		images:   startRegistry(t, ocitest.Options{Auth: ocitest.Bearer, Username: "settle", Password: "0"}),
		releases: startRegistry(t, ocitest.Options{}),
	}
	w.users = []user{&profileUser{world: w}, &dnsUser{world: w}, &guardUser{world: w}, &providerUser{world: w}}
	for _, c := range w.clusters() {
		c.ApplyYAML(t, `{apiVersion: v1, kind: Namespace, metadata: {name: `+releaseNamespace+
			`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
	}
	w.create(w.ref("Namespace", "", garden), "{}") // the chart puts a Role there
	w.create(w.in(shared, "Secret", releaseNamespace, "powerdns"), "stringData: {key: %s}", pdnstest.Key)
	return w
}

func startRegistry(t *testing.T, opts ocitest.Options) *ocitest.Registry {
	registry, err := ocitest.Start(opts)
	must(t, err)
	t.Cleanup(registry.Close)
	return registry
}

func (w *world) clusters() []*settletest.Cluster {
	return slices.Compact([]*settletest.Cluster{w.tenant, w.shared})
}

// step runs a subtest. Steps build on each other, so one that fails is the last.
func (w *world) step(name string, do func(*world)) {
	defer func() { w.t = w.owner }()
	if !w.owner.Run(name, func(t *testing.T) { w.t = t; do(w) }) {
		w.owner.FailNow()
	}
}

// collectGarbage starts the collector anew. It must follow the install: the collector is slow to notice new CRDs.
func (w *world) collectGarbage() {
	bin, err := kubebin.Get(w.t.Context(), os.Stderr)
	must(w.t, err)
	if bin.ControllerManager == "" {
		w.t.Skip(localcluster.ErrNoControllerManager)
	}
	w.collector.Kill()
	w.collector, err = child.Start(exec.Command(bin.ControllerManager, "--kubeconfig="+w.tenant.Kubeconfig,
		"--controllers=garbage-collector-controller", "--leader-elect=false", "--secure-port=0"),
		filepath.Join(w.owner.TempDir(), "log"))
	must(w.t, err)
	w.owner.Cleanup(w.collector.Kill)
}

// startPods starts a replica of each controller, and waits until all are ready.
func (w *world) startPods(release string, moreArgs ...string) (pods []*pod) {
	w.t.Helper()
	for _, name := range controllers {
		pods = append(pods, w.startPod(w.shared, release, name, moreArgs...))
	}
	w.each(pods, (*pod).ready)
	return pods
}

// begin has every user make their first objects, and waits for the last write.
func (w *world) begin() mark {
	w.t.Helper()
	for _, u := range w.users {
		u.begin()
	}
	return w.settle()
}

// await is [settletest.Eventually], with the kubelet at work meanwhile.
func (w *world) await(check func() error) {
	w.t.Helper()
	start := time.Now()
	settletest.Eventually(w.t, func() error {
		time.Sleep(min(time.Since(start)/4, 2*time.Second)) // some checks take a hundred requests
		w.tendPods()
		return check()
	})
}

// each waits for something of every pod.
func (w *world) each(pods []*pod, check func(*pod) error) {
	w.t.Helper()
	for _, p := range pods {
		w.await(func() error { return check(p) })
	}
}

func (w *world) running() []*pod {
	return slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.stopped })
}

// leader waits until a replica of a controller holds the Lease and works, and returns it.
func (w *world) leader(controller string) (leader *pod) {
	w.t.Helper()
	w.await(func() error {
		for _, p := range w.running() {
			if p.controller == controller && p.hasLed() && p.working() == nil {
				leader = p
				return nil
			}
		}
		return fmt.Errorf("%s has no leader", controller)
	})
	return leader
}

func (w *world) stop(pods []*pod) {
	w.t.Helper()
	for _, p := range pods {
		p.stop(w.t)
	}
}

// check returns an error until every user is content and all of our objects are Ready.
func (w *world) check() error {
	err := w.rollOut()
	if err != nil {
		return err
	}
	// Checks take more CPU than the controllers do, so whoever was waiting last time is asked first.
	for range w.users {
		if err := w.users[w.waiting].check(); err != nil {
			return err
		}
		w.waiting = (w.waiting + 1) % len(w.users)
	}
	for _, r := range w.list(ownKinds()...) {
		err = errors.Join(err, r.isReady())
	}
	return err
}

func (w *world) converge() {
	w.t.Helper()
	w.await(w.check)
}

// writes returns all that any pod has tried to write to an API server.
func (w *world) writes() (all settletest.Requests) {
	for _, p := range w.pods {
		all = append(all, p.requests().Where(settletest.Request.IsWrite)...)
	}
	slices.SortFunc(all, func(a, b settletest.Request) int { return a.Time.Compare(b.Time) })
	return all
}

// listen waits until the running pods have been idle for two polls, and returns
// an error if they wrote to a cluster or to PowerDNS since the mark.
func (w *world) listen(since mark) error {
	w.t.Helper()
	running := w.running()
	w.each(running, (*pod).idle)
	w.tenant.Record().ExpectQuietFor(w.t, 2*pollInterval) // a pause that stretches on a busy machine
	w.each(running, (*pod).idle)
	if requests, changes := w.writes()[since.requests:], w.pdns.Writes()[since.changes:]; len(requests)+len(changes) > 0 {
		return fmt.Errorf("%d writes to clusters:%s\n%d to PowerDNS: %.300v", len(requests), requests, len(changes), changes)
	}
	return nil
}

// A mark counts the writes so far.
type mark struct{ requests, changes int }

func (w *world) mark() mark { return mark{len(w.writes()), len(w.pdns.Writes())} }

// settle converges, waits for the last write, and returns the mark of that moment.
func (w *world) settle() (m mark) {
	w.t.Helper()
	w.await(func() error {
		if err := w.check(); err != nil {
			return err
		}
		m = w.mark()
		return w.listen(m)
	})
	must(w.t, w.check())
	return m
}

// guardInUse notes what is in use, and returns a check that it has come to no harm.
func (w *world) guardInUse() func() error {
	var refs []ref
	var before []*object
	for _, u := range w.users {
		for _, r := range u.inUse() {
			obj, err := r.get()
			must(w.t, err)
			refs, before = append(refs, r), append(before, obj)
		}
	}
	return func() (err error) {
		for i, r := range refs {
			if now, getErr := r.get(); getErr != nil || now.GetUID() != before[i].GetUID() || now.GetDeletionTimestamp() != nil {
				err = errors.Join(err, getErr, fmt.Errorf("%s was in use, and has been deleted", r))
			}
		}
		for _, u := range w.users {
			err = errors.Join(err, u.harm())
		}
		return err
	}
}

func (w *world) expectNoForbidden() {
	w.t.Helper()
	for _, p := range w.pods {
		for _, f := range p.fronts {
			if refusals := f.refusals(); len(refusals) > 0 {
				w.t.Errorf("%s got %d Forbidden replies; the first: %s", p.name, len(refusals), refusals[0])
			}
		}
	}
}

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }
