package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

const (
	orphan     = metav1.DeletePropagationOrphan
	background = metav1.DeletePropagationBackground
	foreground = metav1.DeletePropagationForeground
)

// A cascadeCase has children near their owner, in another namespace, or in a remote cluster.
type cascadeCase struct {
	children             []string
	noReferences, noRole bool
	mayGet               bool // despite noRole
	leases               int
}

func TestAFinalizersPruneFollowsTheCascade(t *testing.T) {
	t.Parallel()
	collected := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(addSite), CRDs: []string{"testdata"},
		Controllers: []string{"garbage-collector-controller"},
	})
	for name, c := range map[string]cascadeCase{
		"near":                   {children: []string{"near"}, noRole: true},
		"near and far":           {children: []string{"other", "remote", "near"}},
		"far":                    {children: []string{"other", "remote"}, leases: 1},
		"far, without the right": {children: []string{"other", "remote"}, noRole: true},
		"far, with get alone":    {children: []string{"other", "remote"}, noRole: true, mayGet: true},
		"without references":     {children: []string{"near"}, noReferences: true, leases: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.test(&bed{t: t, cluster: collected, ns: collected.Namespace(t)})
		})
	}
	t.Run("retained", func(t *testing.T) {
		t.Parallel()
		testOrphanedWithOnlyARetainedChild(&bed{t: t, cluster: collected, ns: collected.Namespace(t)})
	})
}

// A finalizer that deletes retained data goes by this answer.
func testOrphanedWithOnlyARetainedChild(b *bed) {
	b.run(func(sites builder) {
		sites.Applies(&corev1.ConfigMap{})
		sites.Finalize("test.settle.dev/pages", func(ctx context.Context, p *converge.Pass, _ *Site) error {
			orphaned, err := p.Orphaned(ctx)
			return errors.Join(err, converge.Waiting("Asked", "orphaned: %t", orphaned))
		})
	}, func(ctx context.Context, p *converge.Pass, s *Site) error {
		return p.Apply(ctx, b.page(s.Name, ""), apply.Retain())
	})
	site := b.createSite(SiteSpec{})
	b.awaitReason(site, "Succeeded")
	b.Settle(b.t)
	b.Stop(b.t)
	b.must(b.cluster.Client.Delete(b.t.Context(), site, client.PropagationPolicy(orphan)))
	b.await(site, "the collector done", func() bool { return len(site.Finalizers) == 1 })
	b.Start(b.t)
	b.expectContains(b.awaitReason(site, "Asked").Message, "orphaned: true")
}

func (c cascadeCase) test(b *bed) {
	t := b.t
	places := map[string]*bed{
		"near": b, "other": {t: t, cluster: b.cluster, ns: b.cluster.Namespace(t)}, "remote": newSerialBed(t),
	}
	b.Manager = b.cluster.NewManager(t, func(mgr manager.Manager) error { return c.setup(mgr, places) })
	if c.noRole {
		b.Fail(func(r settletest.Request) bool {
			return r.Resource == "leases" && (!c.mayGet || r.Verb != "get")
		}, http.StatusForbidden)
	}
	b.Start(t)
	sites := map[bool]map[metav1.DeletionPropagation]*Site{false: {}, true: {}}
	for down := range sites {
		for i, policy := range []metav1.DeletionPropagation{orphan, background, foreground} {
			sites[down][policy] = create(b, &Site{ObjectMeta: b.meta(fmt.Sprint("down-", down, "-", i))})
			b.awaitReason(sites[down][policy], "Succeeded")
		}
	}
	var leases coordinationv1.LeaseList
	b.must(b.cluster.Client.List(t.Context(), &leases, client.InNamespace(b.ns)))
	if len(leases.Items) != 6*c.leases {
		t.Errorf("want %d Leases, got %d", 6*c.leases, len(leases.Items))
	}
	b.Settle(t) // the collector, too, must have heard of every dependent

	for _, down := range []bool{false, true} {
		if down {
			b.Stop(t)
		}
		for policy, site := range sites[down] {
			b.must(b.cluster.Client.Delete(t.Context(), site, client.PropagationPolicy(policy)))
			if down {
				b.await(site, "the collector done", func() bool { return len(site.Finalizers) == 1 })
			}
		}
		if down {
			b.Start(t)
		}
		for policy, site := range sites[down] {
			b.awaitGone(site)
			unknown := down && c.noRole && !slices.Contains(c.children, "near")
			for _, place := range c.children {
				if policy != orphan && !unknown {
					places[place].awaitGone(places[place].page(site.Name, ""))
				} else if page := places[place].awaitPage(site.Name, ""); len(page.OwnerReferences) > 0 {
					t.Errorf("the collector will delete %s", page.Name)
				}
			}
		}
	}
}

func (c cascadeCase) setup(mgr manager.Manager, places map[string]*bed) error {
	other, err := cluster.New(places["remote"].cluster.Record().Config())
	if err != nil {
		return err
	}
	remote := converge.Cluster{Name: "remote", Cluster: other}
	declare := func(sites builder) {
		sites.Applies(&corev1.ConfigMap{}).Applies(&corev1.ConfigMap{}, converge.In(remote))
		sites.Finalize("test.settle.dev/pages", func(ctx context.Context, p *converge.Pass, _ *Site) error {
			return errors.Join(p.Prune(ctx), p.In(remote).Prune(ctx))
		})
		if c.noReferences {
			sites.NoOwnerReferences()
		}
	}
	return errors.Join(mgr.Add(other),
		places["near"].setup(declare, func(ctx context.Context, p *converge.Pass, s *Site) error {
			for _, place := range c.children {
				in := p
				if place == "remote" {
					in = p.In(remote)
				}
				if err := in.Apply(ctx, places[place].page(s.Name, "")); err != nil {
					return err
				}
			}
			return nil
		})(mgr))
}

// A restored object has children, and a new UID, but its passes may never reach an Apply.
func TestWithoutOwnerReferencesTheLeasePrecedesTheFirstPass(t *testing.T) {
	b := newBed(t)
	b.run(func(sites builder) {
		sites.Applies(&corev1.ConfigMap{}).NoOwnerReferences().
			Finalize("test.settle.dev/pages", func(context.Context, *converge.Pass, *Site) error { return nil })
	}, func(ctx context.Context, _ *converge.Pass, s *Site) error {
		key := client.ObjectKey{Namespace: s.Namespace, Name: "settle-cascade-v1-" + string(s.UID)}
		if err := b.cluster.Client.Get(ctx, key, &coordinationv1.Lease{}); err != nil {
			return converge.Stalled("NoLease", "%w", err)
		}
		return converge.Stalled("InvalidSpec", "nothing is applied")
	})
	b.awaitReason(b.createSite(SiteSpec{}), "InvalidSpec")
	b.expectRest()
}
