package dns_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/controllers/dns/replicator"
	"github.com/settle/settle/internal/metrictest"
	"github.com/settle/settle/settletest"
)

// exports checks all the series of a namespace's objects that are not Ready, each as "controller name reason".
func (b *bed) exports(namespace string, want ...string) func() error {
	return func() error {
		got := sets.New[string]()
		for _, s := range metrictest.Find(b, "settle_object_not_ready", "object_namespace", namespace) {
			got.Insert(s.Labels["controller"] + " " + s.Labels["object_name"] + " " + s.Labels["reason"])
		}
		if !got.Equal(sets.New(want...)) {
			return fmt.Errorf("the objects that are not Ready are %q, want %q", sets.List(got), want)
		}
		return nil
	}
}

// probedManager keeps the check that /readyz would ask.
type probedManager struct {
	manager.Manager
	ready healthz.Checker
}

func (m *probedManager) AddReadyzCheck(_ string, check healthz.Checker) error {
	m.ready = check
	return nil
}

func TestAnIdleReplicatorShowsADeadCredential(t *testing.T) {
	b := &bed{T: t, up: tenantCluster.Cluster(t), down: sharedCluster.Cluster(t)}
	const role = "settle-dns-replicator-downstream"
	b.as(b.down, role) // which installs the role
	account := metav1.ObjectMeta{Namespace: b.down.Namespace(t), Name: "tenant"}
	shared := b.down.AsServiceAccount(t, account.Namespace, account.Name).Record()
	server, err := url.Parse(shared.Config().Host)
	b.must(err)

	probed := &probedManager{}
	m := b.as(b.up, "settle-dns-replicator").Run(t, func(mgr manager.Manager) error {
		probed.Manager = mgr
		return replicator.Setup(b.Context(), probed, replicator.Options{Downstream: shared.Config(), SweepInterval: often})
	})
	shows := func(up float64, refusal string) func() error {
		return func() error {
			samples := metrictest.Find(t, "settle_dns_downstream_up", "host", server.Host)
			err := probed.ready(nil)
			if len(samples) != 1 || samples[0].Value != up || !strings.Contains(fmt.Sprint(err), refusal) {
				return errors.Join(fmt.Errorf("want %v and %s, got %v", up, refusal, samples), err)
			}
			return nil
		}
	}
	const none = "<nil>"
	isAny := func(settletest.Request) bool { return true }

	t.Log("An account without rights.")
	b.eventually(shows(0, "forbidden"))
	b.create(b.down, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: account.Namespace},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
	})
	b.eventually(shows(1, none))

	t.Log("An outage shows in the metric alone.")
	heal := shared.Fail(isAny, http.StatusServiceUnavailable)
	b.eventually(shows(0, none))
	heal()
	b.eventually(shows(1, none))

	t.Log("A token that dies while the watches stay open. An outage does not revive it.")
	b.remove(b.down, &corev1.ServiceAccount{ObjectMeta: account})
	b.eventually(shows(0, "Unauthorized"))
	shared.Fail(isAny, http.StatusServiceUnavailable)
	shared.Reset()
	b.eventually(holds("it has asked again", func() bool {
		return len(slices.DeleteFunc(shared.Reads().To("dnszones"), func(r settletest.Request) bool {
			return r.Verb != "list"
		})) > 2
	}))
	b.now(shows(0, "Unauthorized"))

	m.Stop(t)
	if samples := metrictest.Find(t, "settle_dns_downstream_up", "host", server.Host); len(samples) > 0 {
		t.Errorf("a stopped replicator exports %v", samples)
	}
}
