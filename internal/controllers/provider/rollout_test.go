package provider_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// readers is an edit of the small release: the manager reads a Secret that
// comes after it, and a second Deployment reads the ConfigMap.
var readers = []string{
	"          args:", "          envFrom: [{secretRef: {name: login}}]\n          args:",
	"apiVersion: cert-manager.io/v1",
	`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "${PASSWORD:=first}"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: helper}
spec:
  selector: {matchLabels: {app: helper}}
  template:
    metadata: {labels: {app: helper}, annotations: null}
    spec: {containers: [{name: helper, image: helper}], volumes: [{name: settings, configMap: {name: settings}}]}
---
apiVersion: cert-manager.io/v1`,
}

func newBedWithReaders(t *testing.T) *bed {
	b := newBed(t)
	b.publish("v0.1.0", readers...)
	return b
}

// expectRolls lets the manager come to rest, and compares how often each Deployment has changed since it was made.
func (b *bed) expectRolls(manager, helper int64) {
	b.Helper()
	b.m.Settle(b)
	equal(b, "rolls of the manager and the helper",
		[]int64{b.deployment().Generation - 1, get[appsv1.Deployment](b, "helper").Generation - 1}, []int64{manager, helper})
}

func (b *bed) awaitPassword(want string) {
	b.Helper()
	settletest.Eventually(b, func() error {
		var login corev1.Secret
		err := b.c.Client.Get(b.Context(), client.ObjectKey{Namespace: b.namespace, Name: "login"}, &login)
		if got := string(login.Data["password"]); got != want {
			return fmt.Errorf("the password is %q, want %q (%w)", got, want, err)
		}
		return nil
	})
}

func TestARotationRollsItsReadersOnce(t *testing.T) {
	b := newBedWithReaders(t)
	b.start()
	b.awaitInstalled()
	b.expectRolls(0, 0)
	template := b.deployment().Spec.Template

	b.m.Reset()
	b.setVariable("PASSWORD", "second")
	b.awaitPassword("second")
	b.expectWrites(2, "apply secrets", "apply deployments")
	b.expectRolls(1, 0)
	if len(b.deployment().Spec.Template.Annotations) == len(template.Annotations) {
		t.Error("the pod template has not changed")
	}
	b.expectQuietAcrossRestart()

	b.setVariable("REGION", "us-east")
	b.awaitRegion("us-east")
	b.expectRolls(1, 1)

	// Neither a repair nor a change to other fields is a rotation.
	b.patch(get[corev1.Secret](b, "login"), `{"stringData": {"password": "by-hand"}}`)
	b.awaitPassword("second")
	b.patch(get[corev1.Secret](b, "login"), `{"data": null}`)
	b.awaitPassword("second")
	b.remove(get[corev1.Secret](b, "login"))
	b.awaitPassword("second")
	hash := b.hash()
	b.setSpec(`{"patches": [{"target": {"kind": "Secret"}, "patch": "metadata: {labels: {team: a}}"}]}`)
	b.awaitNewHash(hash)
	b.expectRolls(1, 1)

	b.setVariable("PASSWORD", "first")
	b.awaitPassword("first")
	b.expectRolls(2, 1)

	b.m.Stop(t)
	b.remove(get[corev1.Secret](b, "login"))
	b.setVariable("PASSWORD", "third")
	b.m.Start(t)
	b.awaitPassword("third")
	b.expectRolls(3, 1)

	// An upgrade that also changes the Secret is one rollout.
	b.publish("v0.2.0",
		append(slices.Clone(readers[:3]), "{apiVersion: v1, kind: Secret, metadata: {name: login}}\n---\n"+readers[2])...)
	b.setSpec(`{"version": "v0.2.0"}`)
	b.awaitInstalled()
	equal(t, "rolls after the upgrade", b.deployment().Generation-1, 4)
}

func TestARotationSurvivesACrashAndAChangeOfMind(t *testing.T) {
	b := newBedWithReaders(t)
	b.start()
	b.awaitInstalled()
	b.m.Stop(t)
	hash := b.hash()
	b.setVariable("PASSWORD", "second")
	b.crashAtEachStep(func() bool { return b.hash() != hash })
	b.m.Start(t)
	b.expectRolls(1, 0)

	// The pods get the third password, but the hash stays that of the second.
	heal := b.m.Fail(func(r settletest.Request) bool {
		return r.IsWrite() && r.Group == api.GroupVersion.Group && r.Subresource == ""
	}, http.StatusForbidden)
	b.setVariable("PASSWORD", "third")
	b.await(api.ConditionInstalled, false, api.ReasonHashNotStored)
	b.setVariable("PASSWORD", "second")
	b.awaitPassword("second")
	heal()
	b.expectRolls(3, 0)
}

func TestATakeoverRollsNoReader(t *testing.T) {
	b := newBed(t)
	b.installAsOperator(release.Release{
		Version: "v0.1.0", Metadata: []byte(metadata), Components: []byte(b.components("v0.1.0", readers...)),
	})
	must(t, b.c.Client.Patch(t.Context(), get[corev1.Secret](b, "login"), mergePatch(`{"stringData": {"stale": "x"}}`),
		client.FieldOwner("manager")))
	hash := b.hash()
	b.m.Start(t)
	b.awaitNewHash(hash)
	b.expectRolls(0, 0)

	b.setVariable("PASSWORD", "second")
	b.awaitPassword("second")
	b.expectRolls(1, 0)
}

func TestAPlanShowsTheRollOfARotation(t *testing.T) {
	b := newBedWithReaders(t)
	b.start()
	b.awaitInstalled()
	b.m.Stop(t)
	b.setVariable("PASSWORD", "second")
	b.expectPlan(b.provider, "Secret .data.password", `Secret .metadata.annotations["settle.dev/revision"]`,
		`Deployment .spec.template.metadata.annotations["settle.dev/revisions"]`)
}

// addVariable sends the patch that Reloader does.
func (b *bed) addVariable(manager, name, value string) {
	patch := fmt.Sprintf(
		`{"spec":{"template":{"spec":{"containers":[{"name":"manager","env":[{"name":%q,"value":%q}]}]}}}}`, name, value)
	must(b, b.c.Client.Patch(b.Context(), b.deployment(), client.RawPatch(types.StrategicMergePatchType, []byte(patch)),
		client.FieldOwner(manager)))
}

func (b *bed) awaitVariables(want ...string) {
	b.Helper()
	b.awaitDeployment(fmt.Sprint("the variables ", want), func(d *appsv1.Deployment) bool {
		var got []string
		for _, variable := range d.Spec.Template.Spec.Containers[0].Env {
			got = append(got, variable.Name+"="+variable.Value)
		}
		return slices.Equal(slices.Sorted(slices.Values(got)), want)
	})
}

func TestReloadersVariableStays(t *testing.T) {
	const name = "STAKATER_LOGIN_SECRET"
	b := newBed(t).install()
	b.addVariable("Reloader", name, "a")
	b.addVariable("Reloader", name, "b")
	b.becomeReady()
	equal(t, "writes to components", len(b.componentWrites()), 0)
	b.expectQuietAcrossRestart()

	b.addVariable("kubectl-set", "BY_HAND", "x")
	b.addVariable("kubectl-set", "STAKATER_OTHER_SECRET", "x")
	b.awaitVariables(name + "=b")

	b.setSpec(`{"deployment": {"containers": [{"name": "manager", "env": [{"name": "OWN", "value": "1"}]}]}}`)
	b.awaitVariables("OWN=1", name+"=b")
	b.addVariable("kubectl-set", "OWN", "2")
	b.awaitVariables("OWN=1", name+"=b")
	b.setSpec(`{"deployment": null}`)
	b.awaitVariables(name + "=b")

	b.m.Stop(t)
	b.restore(b.deployment())
	b.m.Start(t)
	b.becomeReady()
	b.awaitVariables(name + "=b")
	b.expectQuietAcrossRestart()

	// It keeps no container alive that the release has dropped.
	b.publish("v0.2.0", "- name: manager", "- name: renamed")
	b.setSpec(`{"version": "v0.2.0"}`)
	b.becomeReady()
	equal(t, "containers", len(b.deployment().Spec.Template.Spec.Containers), 1)
}

func TestAReplacedDeploymentKeepsItsCount(t *testing.T) {
	b := newBed(t).install()
	b.scale(3)
	b.publish("v0.2.0", "app: manager", "app: manager-v2")
	b.m.Settle(t)
	b.m.Intercept(func(r settletest.Request) error {
		if r.IsWrite() && r.Resource == "deployments" && r.Verb == "delete" {
			b.m.Fail(func(r settletest.Request) bool { return r.IsWrite() && r.Verb == "apply" }, http.StatusForbidden)
		}
		return nil
	})
	old := b.deployment()
	b.setSpec(`{"version": "v0.2.0"}`)
	b.awaitGone(old)
	b.m.Stop(t) // between the delete and the create
	b.m.Heal()
	b.m.Start(t)
	b.becomeReady()
	equal(t, "the selector", b.deployment().Spec.Selector.MatchLabels["app"], "manager-v2")
	equal(t, "replicas", *b.deployment().Spec.Replicas, 3)
	b.expectQuietAcrossRestart()

	b.scale(2)
	b.becomeReady()
	equal(t, "replicas after scaling", *b.deployment().Spec.Replicas, 2)
}
