package provider_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/forge/forgetest"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

const (
	providerCRDs    = "../../../config/crd/providers"
	certManagerCRDs = "testdata/cert-manager.yaml"

	metadata = `
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - {major: 0, minor: 1, contract: v1beta2}
  - {major: 0, minor: 2, contract: v1beta2}
  - {major: 0, minor: 3, contract: v1alpha4}
  - {major: 1, minor: 12, contract: v1beta2}
`
)

var (
	scheme    = settletest.NewScheme(api.AddToScheme)
	shared    = settletest.Share(settletest.Options{Scheme: scheme, CRDs: []string{providerCRDs, certManagerCRDs}})
	collected = settletest.Share(settletest.Options{
		Scheme: scheme, CRDs: []string{providerCRDs, certManagerCRDs}, Controllers: []string{"garbage-collector-controller"},
	})
	beds atomic.Int32
)

func TestMain(m *testing.M) {
	code := shared.Run(m)
	collected.Stop()
	os.Exit(code)
}

// A bed is one provider with a namespace, a manager and a stand-in GitHub of its own.
type bed struct {
	*testing.T
	c        *settletest.Cluster
	m        *settletest.Manager
	forge    *forgetest.Server
	opts     provider.Options
	provider api.Provider

	name, namespace string
	// deploymentName is that of the Deployment that makes the provider Ready.
	deploymentName string
}

// newBed prepares, in the shared cluster, an InfrastructureProvider at v0.1.0 and a core that is Ready.
func newBed(t *testing.T) *bed {
	t.Parallel()
	return bedWithCore(t, shared.Cluster(t))
}

func bedWithCore(t *testing.T, c *settletest.Cluster) *bed {
	core := &api.CoreProvider{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cluster-api"}}
	must(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), core)))
	must(t, c.Client.Status().Patch(t.Context(), core, mergePatch(`{"status": {"contract": "v1beta2", "conditions": [
		{"type": "Ready", "status": "True", "reason": "Test", "message": "",
		"lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)))
	b := bedIn(t, c, api.Infrastructure, fmt.Sprintf("demo%d", beds.Add(1)))
	b.publish("v0.1.0")
	return b
}

func bedIn(t *testing.T, c *settletest.Cluster, kind *api.Kind, name string) *bed {
	b := &bed{
		T: t, c: c, forge: forgetest.Start(t), provider: kind.New(), name: name, namespace: c.Namespace(t),
		deploymentName: "manager",
	}
	own := labels.Set{"bed": b.namespace}
	b.opts = provider.Options{
		Selector: own.AsSelector(), Transport: b.forge.Transport, ConfigPath: filepath.Join(t.TempDir(), "clusterctl.yaml"),
	}
	b.writeConfig("")
	b.m = c.NewManager(t, func(mgr manager.Manager) error { return provider.Setup(mgr, b.opts) })
	b.provider.SetName(name)
	b.provider.SetNamespace(b.namespace)
	b.provider.SetLabels(own)
	*b.provider.GetSpec() = api.ProviderSpec{
		Version:      "v0.1.0",
		ConfigSecret: &api.Reference{Name: "variables"},
		FetchConfig:  &api.FetchConfig{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"components": "demo"}}},
	}
	b.create(&corev1.Secret{ObjectMeta: b.meta("variables"), StringData: map[string]string{"REGION": "eu-west"}})
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mergePatch(body string) client.Patch { return client.RawPatch(client.Merge.Type(), []byte(body)) }

func (b *bed) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: b.namespace, Name: name}
}

func (b *bed) namespaceAsOwner() metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: "v1", Kind: "Namespace", Name: b.namespace, UID: get[corev1.Namespace](b, b.namespace).UID,
	}
}

func (b *bed) create(obj client.Object) {
	b.Helper()
	must(b, b.c.Client.Create(b.Context(), obj))
}

func (b *bed) patch(obj client.Object, body string) {
	b.Helper()
	must(b, b.c.Client.Patch(b.Context(), obj, mergePatch(body), client.FieldOwner("somebody")))
}

func (b *bed) remove(obj client.Object) {
	b.Helper()
	must(b, b.c.Client.Delete(b.Context(), obj))
}

func (b *bed) writeConfig(text string) {
	must(b, os.WriteFile(b.opts.ConfigPath+".new", []byte(text), 0o600))
	must(b, os.Rename(b.opts.ConfigPath+".new", b.opts.ConfigPath))
}

// get reads an object of the bed's namespace, or a cluster-scoped one.
func get[T any, P interface {
	*T
	client.Object
}](b *bed, name string) P {
	b.Helper()
	obj := P(new(T))
	must(b, b.c.Client.Get(b.Context(), client.ObjectKey{Namespace: b.namespace, Name: name}, obj))
	return obj
}

func (b *bed) awaitGone(objs ...client.Object) {
	b.Helper()
	for _, obj := range objs {
		settletest.Eventually(b, func() error {
			err := b.c.Client.Get(b.Context(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object))
			if apierrors.IsNotFound(err) {
				return nil
			}
			return fmt.Errorf("%T %s is still there (%w)", obj, obj.GetName(), err)
		})
	}
}

// expectKept fails if one of the objects has been deleted, even if it was made again.
func (b *bed) expectKept(objs ...client.Object) {
	b.Helper()
	for _, obj := range objs {
		now := obj.DeepCopyObject().(client.Object)
		err := b.c.Client.Get(b.Context(), client.ObjectKeyFromObject(obj), now)
		if err != nil || now.GetUID() != obj.GetUID() || now.GetDeletionTimestamp() != nil {
			b.Errorf("%T %s was deleted (%v)", obj, obj.GetName(), err)
		}
	}
}

// components returns the small release, after replacing pairs of texts in it.
func (b *bed) components(version string, edits ...string) string {
	data, err := os.ReadFile("testdata/components.yaml")
	must(b, err)
	return strings.NewReplacer("NAME", b.name, "VERSION", version).
		Replace(strings.NewReplacer(edits...).Replace(string(data)))
}

func (b *bed) publish(version string, edits ...string) {
	b.store(release.Release{
		Version: version, Metadata: []byte(metadata), Components: []byte(b.components(version, edits...)),
	})
}

func (b *bed) store(r release.Release) {
	b.Helper()
	cm := &corev1.ConfigMap{ObjectMeta: b.meta(r.Version)}
	cm.Labels = map[string]string{"components": "demo"}
	must(b, r.Store(cm))
	if err := b.c.Client.Update(b.Context(), cm); apierrors.IsNotFound(err) {
		b.create(cm)
	} else {
		must(b, err)
	}
}

func (b *bed) setVariable(name, value string) {
	b.patch(&corev1.Secret{ObjectMeta: b.meta("variables")}, fmt.Sprintf(`{"stringData": {%q: %q}}`, name, value))
}

func (b *bed) setSpec(spec string) {
	b.Helper()
	b.patch(b.provider, `{"spec": `+spec+`}`)
}

func (b *bed) start() {
	b.create(b.provider)
	b.m.Start(b)
}

// install starts the bed, and returns once the provider is Ready and at rest.
func (b *bed) install() *bed {
	b.Helper()
	b.start()
	b.becomeReady()
	b.m.Reset()
	return b
}

func (b *bed) becomeReady() {
	b.Helper()
	b.awaitInstalled()
	b.rollOut()
	b.await("Ready", true, "MinimumReplicasAvailable")
	b.m.Settle(b)
}

func (b *bed) awaitInstalled() {
	b.Helper()
	b.awaitProvider(func() error {
		spec, status := b.provider.GetSpec(), b.provider.GetStatus()
		if spec.Version == "" || status.InstalledVersion != spec.Version {
			return fmt.Errorf("%q is installed: %v", status.InstalledVersion, status.Conditions)
		}
		return nil
	})
	b.await(api.ConditionInstalled, true, api.ReasonInstalled)
}

func (b *bed) awaitProvider(check func() error) {
	b.Helper()
	settletest.Eventually(b, func() error {
		fresh := b.provider.ProviderKind().New()
		if err := b.c.Client.Get(b.Context(), client.ObjectKeyFromObject(b.provider), fresh); err != nil {
			return err
		}
		b.provider = fresh
		return check()
	})
}

// await waits for a condition of the current generation, as kubectl wait does, whose message has all the texts.
func (b *bed) await(conditionType string, holds bool, reason string, texts ...string) {
	b.Helper()
	b.awaitProvider(func() error {
		conditions := b.provider.GetStatus().Conditions
		c := meta.FindStatusCondition(conditions, conditionType)
		ok := c != nil && (c.Status == metav1.ConditionTrue) == holds && c.Reason == reason &&
			c.ObservedGeneration == b.provider.GetGeneration()
		for _, text := range texts {
			ok = ok && strings.Contains(c.Message, text)
		}
		if !ok {
			return fmt.Errorf("want %s=%t for %s with %q; have %+v", conditionType, holds, reason, texts, conditions)
		}
		return nil
	})
}

// expectRefused waits for a failure, and wants it to have left the components alone.
func (b *bed) expectRefused(conditionType, reason string, texts ...string) {
	b.Helper()
	b.await(conditionType, false, reason, texts...)
	b.await("Ready", false, reason, texts...)
	if writes := b.componentWrites(); len(writes) > 0 {
		b.Errorf("components were written: %s", writes)
	}
}

func (b *bed) hash() string {
	b.awaitProvider(func() error { return nil })
	return b.provider.GetAnnotations()[api.AppliedHashAnnotation]
}

func (b *bed) awaitNewHash(old string) {
	b.Helper()
	settletest.Eventually(b, func() error {
		if b.hash() == old {
			return fmt.Errorf("the hash is still %s: %v", old, b.provider.GetStatus().Conditions)
		}
		return nil
	})
}

func (b *bed) deployment() *appsv1.Deployment { return get[appsv1.Deployment](b, b.deploymentName) }

func (b *bed) container() corev1.Container { return b.deployment().Spec.Template.Spec.Containers[0] }

func (b *bed) awaitDeployment(what string, holds func(*appsv1.Deployment) bool) {
	b.Helper()
	settletest.Eventually(b, func() error {
		var d appsv1.Deployment
		err := b.c.Client.Get(b.Context(), client.ObjectKey{Namespace: b.namespace, Name: b.deploymentName}, &d)
		if err != nil || !holds(&d) {
			return fmt.Errorf("want %s; have %+v (%w)", what, d.Spec, err)
		}
		return nil
	})
}

// rollOut does the Deployment controller's part.
func (b *bed) rollOut() {
	b.Helper()
	must(b, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		d := b.deployment()
		n := *d.Spec.Replicas
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
			},
		}
		return b.c.Client.Status().Update(b.Context(), d)
	}))
}

func (b *bed) componentWrites() settletest.Requests {
	return b.m.Writes().Where(func(r settletest.Request) bool { return r.Group != api.GroupVersion.Group })
}

// expectWrites lets the manager come to rest, compares its writes, and starts counting afresh.
func (b *bed) expectWrites(toProvider int, toComponents ...string) {
	b.Helper()
	b.m.Settle(b)
	var got []string
	for _, r := range b.componentWrites() {
		got = append(got, r.Verb+" "+r.Resource)
	}
	if all := b.m.Writes(); !cmp.Equal(got, toComponents) || len(all)-len(got) != toProvider {
		b.Errorf("want %d writes to the provider and %q; got %s", toProvider, toComponents, all)
	}
	b.m.Reset()
}

// expectQuietAcrossRestart wants no write now, and none from a new process.
func (b *bed) expectQuietAcrossRestart() {
	b.Helper()
	b.m.Settle(b)
	b.m.Restart(b)
	b.m.ExpectQuiet(b)
}
