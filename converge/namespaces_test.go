package converge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

// grant lets the user who has the bed's name do anything to some resources of one namespace.
func (b *bed) grant(namespace, resources string) {
	b.cluster.ApplyYAML(b.t, fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %[1]s, name: operator},
  rules: [{apiGroups: ["*"], resources: [%[2]s], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[1]s, name: operator},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}, subjects: [{kind: User, name: %[3]s}]}`,
		namespace, resources, b.ns))
}

func only(namespace string) map[string]cache.Config { return map[string]cache.Config{namespace: {}} }

func TestARoleIsEnoughForAManagerThatIsLimitedToNamespaces(t *testing.T) {
	b := newBed(t)
	vault, remote := b.cluster.Namespace(t), b.cluster.Namespace(t)
	b.grant(b.ns, "sites, sites/status, events, configmaps, serviceaccounts, pods, services, limitranges")
	b.grant(vault, "secrets")
	b.grant(remote, "configmaps")
	create(b, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: vault, Name: "token"}, StringData: map[string]string{"v": "one"},
	})
	user := b.cluster.AsUser(t, b.ns)
	settletest.Eventually(t, func() error {
		return user.Client.List(t.Context(), &corev1.ConfigMapList{}, client.InNamespace(remote))
	})

	b.Manager = user.NewManager(t, func(mgr manager.Manager) error {
		other := b.otherCluster(mgr, "other", b.Recorder, func(o *cluster.Options) {
			o.Cache.DefaultNamespaces = only(remote)
		})
		return b.setup(func(sites builder) {
			sites.Applies(&corev1.ConfigMap{}).Applies(&corev1.ConfigMap{}, converge.In(other)).AppliesAnyKind().
				Reads(&corev1.Secret{}).
				Reads(&corev1.LimitRange{}).
				Reads(&corev1.Pod{}, converge.Matching(labels.SelectorFromSet(labels.Set{"app": "web"}))).
				Reads(&corev1.Service{}, converge.Project(func(*corev1.Service) *corev1.Service { return &corev1.Service{} }))
		}, func(ctx context.Context, p *converge.Pass, s *Site) error {
			var token corev1.Secret
			err := p.Get(ctx, client.ObjectKey{Namespace: vault, Name: "token"}, &token)
			s.Status.Note = string(token.Data["v"])
			if s.Spec.Text == "stray" {
				return p.Get(ctx, b.key("token"), &token)
			}
			return errors.Join(err,
				p.List(ctx, &corev1.PodList{}), p.List(ctx, &corev1.ServiceList{}), p.List(ctx, &corev1.LimitRangeList{}),
				p.Apply(ctx, b.page("page", "text")), p.Apply(ctx, &corev1.ServiceAccount{ObjectMeta: b.meta("web")}), p.Prune(ctx),
				p.In(other).Apply(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: remote, Name: "copy"}}))
		})(mgr)
	})
	b.Options.Cache = cache.Options{
		DefaultNamespaces: only(b.ns),
		ByObject:          map[client.Object]cache.ByObject{&corev1.Secret{}: {Namespaces: only(vault)}},
	}
	// A cache that does not fill is probed, and the probes too must stay within the namespaces.
	failures := map[string]func(){}
	for _, resource := range []string{"pods", "limitranges"} {
		failures[resource] = b.Fail(func(r settletest.Request) bool { return r.Resource == resource },
			http.StatusInternalServerError)
	}
	b.Start(t)
	site := b.createSite(SiteSpec{})
	b.expectContains(b.awaitReason(site, "Failed").Message, "watching Pod", "watching LimitRange")
	for _, heal := range failures {
		heal()
	}
	b.awaitReason(site, "Succeeded")
	b.awaitNote(site, "one")
	b.delete(b.awaitPage("page", "text"))
	b.awaitPage("page", "text")
	b.expectRest()
	b.expectCount("requests that a Role cannot allow", b.Requests().Where(func(r settletest.Request) bool {
		return r.Code == http.StatusForbidden || r.Resource != "" && r.Namespace == ""
	}), 0)

	b.edit(site, `{"spec": {"text": "stray"}}`)
	b.expectContains(b.awaitReason(site, "Failed").Message, "only read from namespace "+vault)
}

func TestAKindCanReachBeyondTheManagersNamespaces(t *testing.T) {
	b := newBed(t)
	far := metav1.ObjectMeta{Namespace: b.cluster.Namespace(t), Name: "far"}
	named, anywhere := create(b, &corev1.Secret{ObjectMeta: far}), create(b, &corev1.ServiceAccount{ObjectMeta: far})
	b.Manager = b.cluster.NewManager(t, b.setup(func(sites builder) {
		sites.Reads(&corev1.Secret{}, converge.Namespaces(far.Namespace)).
			Reads(&corev1.ServiceAccount{}, converge.Namespaces(metav1.NamespaceAll)).
			Reads(&corev1.Namespace{}, converge.Project(func(*corev1.Namespace) *corev1.Namespace {
				return &corev1.Namespace{}
			}))
	}, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		return errors.Join(
			p.Get(ctx, client.ObjectKeyFromObject(named), &corev1.Secret{}),
			p.Get(ctx, client.ObjectKeyFromObject(anywhere), &corev1.ServiceAccount{}),
			p.Get(ctx, client.ObjectKey{Name: far.Namespace}, &corev1.Namespace{}))
	}))
	b.Options.Cache.DefaultNamespaces = only(b.ns)
	b.Start(t)
	b.awaitReason(b.createSite(SiteSpec{}), "Succeeded")
}
