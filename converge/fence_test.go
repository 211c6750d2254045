package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

// runToEnd starts a plain manager with the bed's options, and returns a function that waits for its error.
func (b *bed) runToEnd(setup func(manager.Manager) error) (wait func() error) {
	mgr, err := manager.New(b.Config(), b.Options)
	b.must(err)
	b.must(setup(mgr))
	var ended atomic.Pointer[error]
	go func() { ended.Store(new(mgr.Start(b.t.Context()))) }()
	wait = func() error {
		settletest.Eventually(b.t, func() error {
			if ended.Load() == nil {
				return errors.New("the manager is still running")
			}
			return nil
		})
		return *ended.Load()
	}
	return wait
}

// otherCluster adds the bed's cluster to a manager once more, through a recorder.
func (b *bed) otherCluster(
	mgr manager.Manager, name string, r *settletest.Recorder, opts ...cluster.Option,
) converge.Cluster {
	c, err := cluster.New(r.Config(), opts...)
	b.must(err)
	b.must(mgr.Add(c))
	return converge.Cluster{Name: name, Cluster: c}
}

func TestNoWriteStartsOnceTheLeaseMayHaveExpired(t *testing.T) {
	b := newBed(t)
	b.Manager = b.cluster.NewManager(t, nil)
	b.Options.LeaderElection, b.Options.LeaderElectionNamespace, b.Options.LeaderElectionID = true, b.ns, "leader"
	// So long that the Lease outlasts a stall of the machine.
	b.Options.LeaseDuration, b.Options.RetryPeriod = new(15*time.Second), new(time.Second)
	b.Options.RenewDeadline = new(14900 * time.Millisecond) // so client-go by itself leads for too long

	var slow atomic.Bool
	asleep, results := make(chan struct{}), make(chan map[string]error, 1)
	wait := b.runToEnd(func(mgr manager.Manager) error {
		declared, late := b.otherCluster(mgr, "declared", b.Recorder), b.otherCluster(mgr, "late", b.Recorder)
		return b.setup(func(sites builder) {
			sites.Applies(&corev1.ConfigMap{}).Applies(&corev1.ConfigMap{}, converge.In(declared)).AppliesAnyKind()
		}, func(ctx context.Context, p *converge.Pass, s *Site) error {
			if s.Spec.Text == "" {
				return errors.Join(converge.MayWrite(ctx), p.Apply(ctx, b.page("home", "")),
					p.In(declared).Apply(ctx, b.page("declared", "")), p.In(late).Apply(ctx, b.page("late", "")))
			}
			if !slow.CompareAndSwap(false, true) {
				return nil
			}
			close(asleep)
			for converge.MayWrite(ctx) == nil && t.Context().Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			ctx = context.WithoutCancel(ctx) // as in a process that has just been resumed
			p.Event(corev1.EventTypeNormal, "Late", "late")
			s.Status.Note = "late"
			results <- map[string]error{
				"MayWrite":              converge.MayWrite(ctx),
				"the manager's client":  mgr.GetClient().Create(ctx, b.page("raw", "")),
				"the other's client":    declared.GetClient().Create(ctx, b.page("raw", "")),
				"Apply":                 p.Apply(ctx, b.page("home", "late")),
				"Apply in the other":    p.In(declared).Apply(ctx, b.page("declared", "late")),
				"Apply in the late one": p.In(late).Apply(ctx, b.page("late", "late")),
			}
			return nil
		})(mgr)
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	b.awaitEvents("Succeeded")
	b.edit(site, `{"spec": {"text": "slow"}}`)
	<-asleep

	b.Fail(func(r settletest.Request) bool { return r.Resource == "leases" }, http.StatusServiceUnavailable)
	b.Reset()
	b.expectContains(fmt.Sprint(wait()), "the Lease may have expired")
	for what, err := range <-results {
		b.expectContains(fmt.Sprint(what, ": ", err), "the Lease may have expired")
	}
	b.expectCount("writes and Events", b.Requests().Where(func(r settletest.Request) bool {
		return !r.IsRead() && r.Resource != "leases"
	}), 0)
}

func TestMayWriteRefusesAContextThatItCannotJudge(t *testing.T) {
	if converge.MayWrite(t.Context()) == nil {
		t.Error("want an error")
	}
}

// A census is a controller that notes the objects which it sees in its namespace, and writes nothing.
type census struct {
	*bed
	seen atomic.Value
}

func newCensus(t *testing.T, c *settletest.Cluster) (*census, func(manager.Manager) error) {
	s := &census{bed: &bed{t: t, cluster: c, ns: c.Namespace(t)}}
	setup := s.setup(func(sites builder) { sites.Reads(&corev1.ServiceAccount{}).Reads(&corev1.Secret{}) },
		func(ctx context.Context, p *converge.Pass, _ *Site) error {
			var accounts corev1.ServiceAccountList // in the manager's cache
			var secrets corev1.SecretList          // in a private one
			err := errors.Join(p.List(ctx, &accounts), p.List(ctx, &secrets))
			var seen []string
			for _, account := range accounts.Items {
				seen = append(seen, account.Name)
			}
			for _, secret := range secrets.Items {
				seen = append(seen, secret.Name+"="+string(secret.Data["v"]))
			}
			s.seen.Store(strings.Join(seen, " "))
			return err
		})
	s.Manager = c.NewManager(t, setup)
	s.Options.Cache.DefaultNamespaces = map[string]cache.Config{s.ns: {}}
	s.createSite(SiteSpec{})
	s.add("old")
	return s, setup
}

func (s *census) add(name string) {
	create(s.bed, &corev1.ServiceAccount{ObjectMeta: s.meta(name)})
	create(s.bed, &corev1.Secret{ObjectMeta: s.meta(name), StringData: map[string]string{"v": "1"}})
}

func (s *census) await(want string) {
	s.t.Helper()
	settletest.Eventually(s.t, func() error {
		if got := s.seen.Load(); got != want {
			return fmt.Errorf("want the controller to see %q, got %q", want, got)
		}
		return nil
	})
}

// This has an API server of its own, and so also holds the test that needs one with other flags.
func TestOnAServerWithoutStreamingLists(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(addSite), CRDs: []string{"testdata"},
		APIServerFlags: []string{"--feature-gates=WatchList=false"},
	})
	t.Run("controllers follow a restore of etcd", func(t *testing.T) { followRestore(t, c) })
	t.Run("a projected cache is filled page by page", func(t *testing.T) { fillInPages(t, c) })
}

func followRestore(t *testing.T, c *settletest.Cluster) {
	early, _ := newCensus(t, c) // meets a revision that is lower than its caches'
	late, _ := newCensus(t, c)  // meets one that has caught up
	edited, setup := newCensus(t, c)
	early.Start(t)
	late.Start(t)
	wait := edited.runToEnd(setup)
	for _, s := range []*census{early, late, edited} {
		s.awaitReason(&Site{ObjectMeta: s.meta("web")}, "Succeeded")
	}
	counter := create(early.bed, early.page("counter", ""))
	advanceTo := func(revision int) (reached int) {
		for reached <= revision {
			early.edit(counter, `{"data": {"text": "%d"}}`, time.Now().UnixNano())
			reached, _ = strconv.Atoi(counter.ResourceVersion)
		}
		return reached
	}
	saved := advanceTo(0)
	restore := c.Snapshot(t)

	advanceTo(saved + 40) // more than an API server writes as it starts
	for _, s := range []*census{early, late} {
		s.add("lost")
		s.delete(&corev1.ServiceAccount{ObjectMeta: s.meta("old")})
		s.delete(&corev1.Secret{ObjectMeta: s.meta("old")})
		s.await("lost lost=1")
	}
	edited.edit(&corev1.Secret{ObjectMeta: edited.meta("old")}, `{"stringData": {"v": "2"}}`)
	edited.await("old old=2")
	lost := advanceTo(0)

	// Requests wait rather than fail, as behind a proxy, which spares the test client-go's back-off.
	hold := func(s *census) (release func()) {
		released := make(chan struct{})
		s.Intercept(func(settletest.Request) error { <-released; return nil })
		release = sync.OnceFunc(func() { close(released) })
		t.Cleanup(release)
		return release
	}
	releaseEarly, releaseEdited, releaseLate := hold(early), hold(edited), hold(late)
	restore(t)
	releaseEarly()
	releaseEdited()
	early.await("old old=1")
	edited.expectContains(fmt.Sprint(wait()), "put back to a snapshot", "Secret "+edited.ns+"/old")
	if now := advanceTo(0); now >= lost {
		t.Errorf("the revision is %d, which is not behind %d", now, lost)
	}
	advanceTo(lost + 10)
	releaseLate()
	late.await("old old=1")

	for _, s := range []*census{early, late} {
		s.Reset()
		s.add("new")
		s.await("new old new=1 old=1")
		s.ExpectQuiet(t)
	}
}

func fillInPages(t *testing.T, c *settletest.Cluster) {
	const total, pageSize = 450, 200
	b := &bed{t: t, cluster: c, ns: c.Namespace(t)}
	for i := range total {
		create(b, b.page(fmt.Sprint("page-", i), "large"))
	}
	var projected atomic.Int64
	shrink := converge.Project(func(page *corev1.ConfigMap) *corev1.ConfigMap {
		projected.Add(1)
		page.Data = nil
		return page
	})
	b.Manager = c.NewManager(t, b.setup(func(sites builder) {
		sites.Reads(&corev1.ConfigMap{}, converge.Namespaces(b.ns), shrink)
	},
		func(ctx context.Context, p *converge.Pass, s *Site) error {
			var pages corev1.ConfigMapList
			err := p.List(ctx, &pages, client.InNamespace(b.ns))
			s.Status.Note = fmt.Sprint(len(pages.Items))
			return err
		}))
	atEachList := make(chan int64, 100)
	b.Intercept(func(r settletest.Request) error {
		if r.Verb == "list" && r.Resource == "configmaps" {
			atEachList <- projected.Load()
		}
		return nil
	})
	b.Start(t)
	site := b.createSite(SiteSpec{})
	b.awaitNote(site, fmt.Sprint(total))
	var got []int64
	for len(atEachList) > 0 {
		got = append(got, <-atEachList)
	}
	if want := []int64{0, pageSize, 2 * pageSize}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("want %v objects projected before each list, got %v", want, got)
	}
	b.delete(b.page("page-0", ""))
	b.awaitNote(site, fmt.Sprint(total-1))
}
