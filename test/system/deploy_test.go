package system_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	providerv1 "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

// TestTheLifeOfARelease has every controller in one cluster. TestSoak covers the other layout.
func TestTheLifeOfARelease(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, clusterOptions)
	w := newWorld(t, 1, c, c)
	w.install(c, release, "monitoring.podMonitor=true", "monitoring.alerts=true", "monitoring.dashboard=true")
	w.collectGarbage()
	w.step("pods are admitted at the restricted level", expectPodsAdmitted)
	w.step("each account has its own rights", expectSeparateRights)

	w.startPods(release)
	w.begin()
	unharmed := w.guardInUse()
	w.step("every edit takes effect, and then nothing is written", makeEveryEdit)
	w.step("kubectl can wait for Ready", waitWithKubectl)
	w.step("Argo CD finds every kind healthy", expectHealthyInArgoCD)
	w.step("the metrics count what happened", expectMetrics)
	w.step("the dashboard and the alerts query what exists", expectQueriesToMatch)
	w.step("Secrets of other namespaces are not read", nameForeignSecrets)
	w.expectNoForbidden()

	w.step("a standby takes over without a write", failOver)
	w.step("a leader that was stopped past its Lease writes nothing", stopPastTheLease)
	w.step("nor does one that is cut off", cutOffFromTheCluster)
	w.step("probes are truthful", breakAccess)
	w.step("shards leave each other alone", shard)
	must(t, unharmed())
	w.step("uninstalling keeps CRDs and objects", uninstall)
}

func expectPodsAdmitted(w *world) {
	var deployments appsv1.DeploymentList
	must(w.t, w.shared.Client.List(w.t.Context(), &deployments, client.InNamespace(releaseNamespace)))
	must(w.t, equal("Deployments", len(deployments.Items), len(controllers)))
	for _, d := range deployments.Items {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name}, Spec: d.Spec.Template.Spec}
		must(w.t, w.shared.Client.Create(w.t.Context(), pod.DeepCopy(), client.DryRunAll))

		pod.Spec.Containers[0].SecurityContext.Capabilities = nil
		err := w.shared.Client.Create(w.t.Context(), &pod, client.DryRunAll)
		if !strings.Contains(fmt.Sprint(err), `violates PodSecurity "restricted`) {
			w.t.Errorf("the level is not enforced: a Pod with capabilities got %v", err)
		}
	}
}

// may asks whether a controller's ServiceAccount has a right. A resource is as in shoots.core.gardener.cloud.
func (w *world) may(c *settletest.Cluster, controller, verb, resource, namespace string) bool {
	resource, group, _ := strings.Cut(resource, ".")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: fmt.Sprintf("system:serviceaccount:%s:%s-%s", releaseNamespace, release, controller),
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: group, Resource: resource, Namespace: namespace,
		},
	}}
	must(w.t, c.Client.Create(w.t.Context(), review))
	return review.Status.Allowed
}

func expectSeparateRights(w *world) {
	for _, tc := range []struct{ verb, resource, namespace, want string }{
		{"get", "secrets", garden, "cloud-profiles"},
		{"get", "secrets", releaseNamespace, "cloud-profiles"},
		{"get", "secrets", "garden-dev", ""},
		{"list", "secrets", "", ""},
		{"patch", "cloudprofiles.core.gardener.cloud", "", "cloud-profiles"},
		{"patch", "shoots.core.gardener.cloud", garden, ""},
		{"patch", "dnszones.dns.networking.miloapis.com", "", "dns-replicator dns-agent"},
		{"delete", "dnszones.dns.networking.miloapis.com", "", "dns-replicator"},
		{"create", "validatingadmissionpolicies.admissionregistration.k8s.io", "", "guards"},
		{"delete", "hostedclusters.hypershift.openshift.io", "", ""},
		{"delete", "namespaces", "", ""},
		{"create", "pods", releaseNamespace, ""},
		{"update", "leases.coordination.k8s.io", "kube-system", ""},
	} {
		w.await(func() error {
			allowed := slices.DeleteFunc(slices.Clone(controllers), func(name string) bool {
				// providers may install anything
				return name == "providers" || !w.may(w.tenant, name, tc.verb, tc.resource, tc.namespace)
			})
			return equal(fmt.Sprintf("who may %s %s in %q", tc.verb, tc.resource, tc.namespace), strings.Join(allowed, " "),
				tc.want)
		})
	}
}

// makeEveryEdit has the users take turns, so that the controllers work at the same time.
func makeEveryEdit(w *world) {
	for turn, more := 0, true; more; turn++ {
		more = false
		for _, u := range w.users {
			if edits := u.edits(); turn < len(edits) {
				edits[turn]()
				more = true
			}
		}
		w.converge()
	}
	must(w.t, w.listen(w.settle()))
}

func waitWithKubectl(w *world) {
	found := w.list(ownKinds()...)
	have := sets.New[string]()
	for _, r := range found {
		have.Insert(r.kind)
	}
	must(w.t, equal("kinds with an object", have.Len(), len(ownKinds())))
	out := run(w.t, "kubectl", "wait", "--for=condition=Ready", strings.Join(ownKinds(), ","), "--all", "--all-namespaces",
		"--kubeconfig", w.tenant.Kubeconfig)
	must(w.t, equal("objects that kubectl found Ready", strings.Count(out, "condition met"), len(found)))
}

func nameForeignSecrets(w *world) {
	const vault = "vault"
	w.create(w.ref("Namespace", "", vault), "{}")
	w.create(w.ref("Secret", vault, "logins"), "stringData: {registry: private}")
	profiles := w.users[0].(*profileUser)
	profiles.createProfile("curious", profiles.ociSource(vault))
	provider := w.ref(providerv1.Bootstrap.Name, garden, "curious")
	w.create(provider, "spec: {version: v0.1.0, configSecret: {namespace: %s, name: logins}, fetchConfig: {selector: "+
		"{matchLabels: {type: none}}}}", vault)

	w.awaitNotReady("cloud-profiles", "ManagedCloudProfile", "curious", "SecretNotAllowed")
	w.awaitNotReady("providers", provider.kind, garden, "curious")
	for _, r := range []ref{profiles.managed("curious"), provider} {
		w.await(func() error {
			obj, err := r.get()
			ready := meta.FindStatusCondition(statusOf(obj).Conditions, converge.ConditionReady)
			if ready == nil || ready.Status != metav1.ConditionFalse || !strings.Contains(ready.Message, "not from "+vault) {
				return errors.Join(err, fmt.Errorf("%s has Ready %+v, want a refusal", r, ready))
			}
			return equal(r.String()+" in Argo CD", healthInArgoCD(w.t, obj), health{"Degraded", ready.Message})
		})
		w.delete(r)
	}
	for _, p := range w.pods {
		reads := p.requests().To("secrets").Where(func(r settletest.Request) bool { return r.Namespace == vault })
		if len(reads) > 0 {
			w.t.Errorf("%s asked for the Secret:%s", p.name, reads)
		}
	}
	w.settle()
}

func breakAccess(w *world) {
	pods := w.running()
	unready := func(p *pod) error {
		return errors.Join(p.alive(), equal(fmt.Sprint(p.name, " is ready"), p.ready() == nil, false))
	}

	// The Lease stays within reach, or a leader would rightly exit.
	for _, p := range pods {
		p.fronts[0].Fail(func(r settletest.Request) bool { return r.Resource != "leases" }, http.StatusServiceUnavailable)
	}
	w.each(pods, unready)
	for _, p := range pods {
		p.fronts[0].Heal()
	}
	w.each(pods, (*pod).ready)

	for _, name := range controllers {
		w.delete(w.ref("ClusterRoleBinding", "", fmt.Sprintf("%s-%s-%s", release, name, releaseNamespace)))
	}
	w.each(pods, unready)
	w.install(w.shared, release)
	w.each(pods, (*pod).ready)
	w.settle()
}

func uninstall(w *world) {
	w.stop(w.running())
	kept := append(ownKinds(), "CustomResourceDefinition", "DNSZoneClass", "CloudProfile", "ValidatingAdmissionPolicy",
		"Widget")
	versions := func() (all string) {
		for _, r := range w.list(kept...) {
			all += fmt.Sprintln(r, r.listed.GetResourceVersion())
		}
		return all
	}
	before := versions()
	w.helm(w.shared, "uninstall", release, otherShard)
	must(w.t, equal("what must be kept", versions(), before))

	for _, r := range w.list("Deployment", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding") {
		if strings.HasPrefix(r.name, release) {
			w.t.Errorf("%s is left", r)
		}
	}
}
