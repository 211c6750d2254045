package provider_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// newCollectedBed is newBed in a cluster that collects garbage. The release's CRD needs
// no conversion webhook, which the collector would wait for, and has an object among the components.
func newCollectedBed(t *testing.T) *bed {
	t.Parallel()
	return bedWithCore(t, collected.Cluster(t)).withShippedWidget()
}

var conversion = regexp.MustCompile(`(?s)  conversion:\n.*?(  versions:)`)

func (b *bed) plainRelease(more string) release.Release {
	return release.Release{
		Version: "v0.1.0", Metadata: []byte(metadata),
		Components: []byte(conversion.ReplaceAllString(b.components("v0.1.0"), "$1") + more),
	}
}

func (b *bed) widget(namespace, name string) client.Object {
	return namedObject(schema.GroupVersionKind{Group: b.name + ".example.com", Version: "v1alpha1", Kind: "Widget"},
		namespace, name)
}

func (b *bed) someComponents() []client.Object {
	return []client.Object{
		b.deployment(), get[corev1.ServiceAccount](b, "manager"), get[rbacv1.ClusterRole](b, b.name+"-manager"), b.webhooks(),
	}
}

// removeWhileDown lets the garbage collector finish before the controller sees the deletion.
func (b *bed) removeWhileDown(cascade metav1.DeletionPropagation) {
	b.Helper()
	b.m.Stop(b)
	must(b, b.c.Client.Delete(b.Context(), b.provider, client.PropagationPolicy(cascade)))
	b.awaitProvider(func() error {
		if finalizers := b.provider.GetFinalizers(); !slices.Equal(finalizers, []string{api.Finalizer}) {
			return fmt.Errorf("the finalizers are %v", finalizers)
		}
		return nil
	})
	b.m.Start(b)
}

func TestADeletionWaitsForTheObjectsOfItsCRDs(t *testing.T) {
	t.Parallel()
	for _, cascade := range []metav1.DeletionPropagation{
		metav1.DeletePropagationBackground, metav1.DeletePropagationForeground,
	} {
		t.Run(string(cascade), func(t *testing.T) {
			b := newCollectedBed(t).install()
			components, mine := b.someComponents(), b.widget("default", "mine")
			b.create(mine)
			b.removeWhileDown(cascade)
			b.await("Ready", false, api.ReasonInUse, "controllers: Widget default/mine. Delete those",
				api.ForceDeleteAnnotation+"=true")
			b.expectQuietAcrossRestart()
			b.expectKept(components...)

			b.remove(mine)
			b.awaitGone(append(components, b.provider, b.widget(b.namespace, "shipped"))...)
		})
	}
}

func TestADeletionCanBeForcedPastObjectsThatCannotBeListed(t *testing.T) {
	b := newCollectedBed(t).install()
	components, mine := b.someComponents(), b.widget("default", "mine")
	b.create(mine)
	b.m.Fail(func(r settletest.Request) bool {
		return r.Resource == "widgets" && r.Verb == "list"
	}, http.StatusInternalServerError)
	b.remove(b.provider)
	b.await("Ready", false, api.ReasonInUse, "unknown whether objects still need", api.ForceDeleteAnnotation)
	b.expectKept(components...)

	b.patch(b.provider, `{"metadata": {"annotations": {"`+api.ForceDeleteAnnotation+`": "true"}}}`)
	b.awaitGone(append(components, b.provider)...)
	b.expectKept(mine)
}

func TestOrphanedComponentsStayAndCanBeTakenOverAgain(t *testing.T) {
	b := newCollectedBed(t)
	again := b.provider.DeepCopyObject().(api.Provider)
	components := b.install().someComponents()
	b.create(b.widget("default", "mine"))
	b.removeWhileDown(metav1.DeletePropagationOrphan)
	b.awaitGone(b.provider)
	b.expectKept(components...)
	equal(t, "the Deployment's owner label", b.deployment().Labels[apply.OwnerLabel], "")
	equal(t, "the Deployment's owners", b.deployment().OwnerReferences, nil)

	b.provider = again
	b.create(again)
	b.becomeReady()
	b.expectKept(components...)
	equal(t, "the Deployment's generation", b.deployment().Generation, components[0].GetGeneration())
}

func TestAProviderThatWasNeverTakenOverCanBeOrphaned(t *testing.T) {
	b := newCollectedBed(t)
	b.installAsOperator(b.plainRelease(""))
	components := b.someComponents()
	b.removeWhileDown(metav1.DeletePropagationOrphan)
	b.awaitGone(b.provider)
	b.expectKept(components...)
}

func TestAProviderThatCannotBeTakenOverIsSafeFromAForegroundDeletion(t *testing.T) {
	b := newCollectedBed(t)
	b.installAsOperator(b.plainRelease(""))
	components := b.someComponents()
	b.remove(&corev1.Secret{ObjectMeta: b.meta("variables")})
	b.m.Start(t)
	b.await("Ready", false, api.ReasonSecretMissing)
	b.create(b.widget("default", "mine"))
	b.removeWhileDown(metav1.DeletePropagationForeground)
	b.await("Ready", false, api.ReasonInUse, "default/mine")
	b.m.Settle(t)
	b.expectKept(components...)

	b.remove(b.widget("default", "mine"))
	b.m.Restart(t) // which spares the wait for its next look
	b.awaitGone(append(components, b.provider)...)
}

func TestAControllerFinalizesItsOwnComponentsBeforeItGoes(t *testing.T) {
	b := newCollectedBed(t).install()
	components, shipped := b.someComponents(), b.widget(b.namespace, "shipped")
	b.patch(shipped, `{"metadata": {"finalizers": ["example.com/widget"]}}`)
	b.remove(b.provider)
	b.await("Ready", false, api.ReasonInUse, "finalizing")
	b.expectKept(components...)
	b.patch(shipped, `{"metadata": {"finalizers": null}}`)
	b.awaitGone(append(components, b.provider, shipped)...)
}

func TestADeletedNamespaceLeavesNoWebhookBehind(t *testing.T) {
	b := newCollectedBed(t).install()
	components, mine := b.someComponents(), b.widget("default", "mine")
	b.create(mine)
	b.remove(get[corev1.Namespace](b, b.namespace))
	b.remove(b.provider) // the namespace controller's part
	b.awaitGone(append(components, b.provider)...)
	b.expectKept(mine)
}
