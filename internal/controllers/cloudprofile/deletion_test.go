package cloudprofile_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

func (b *bed) useProfile() { b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "1.0.0") }

// storeAsBefore gives the profile the form of releases up to 9423efa: a controller reference, and no mark.
func (b *bed) storeAsBefore() {
	b.Stop(b.t)
	live := objects.Unstructured(gardenProfile)
	must(b.t, b.cluster.Client.Get(b.t.Context(), client.ObjectKey{Name: b.name}, live))
	body := objects.Unstructured(gardenProfile)
	body.SetName(b.name)
	body.SetLabels(live.GetLabels())
	body.SetOwnerReferences([]metav1.OwnerReference{
		*metav1.NewControllerRef(b.managed(), v1alpha1.GroupVersion.WithKind("ManagedCloudProfile")),
	})
	body.Object["spec"] = live.Object["spec"]
	must(b.t, b.cluster.Client.Apply(b.t.Context(), client.ApplyConfigurationFromUnstructured(body),
		client.FieldOwner(cloudprofile.Name), client.ForceOwnership))
	if len(body.GetAnnotations()) > 0 {
		b.t.Fatalf("the profile still has %v", body.GetAnnotations())
	}
	b.Start(b.t)
	eventually(b, "the number of owner references", 0, func() int { return len(b.profile().OwnerReferences) })
	b.Settle(b.t)
}

func (b *bed) expectReleased(because string) {
	b.t.Helper()
	b.expectGone()
	eventually(b, "an Event says "+because, true, func() bool {
		return strings.Contains(b.events(), "Released: CloudProfile "+b.name+" stays, with no owner, because "+because)
	})
	profile := b.profile()
	if profile.Name == "" || profile.DeletionTimestamp != nil || len(profile.OwnerReferences) > 0 ||
		profile.Labels[apply.OwnerLabel] != "" {
		b.t.Errorf("the CloudProfile is %+v, want it kept with no owner", profile.ObjectMeta)
	}
}

// The controller is down during each deletion, so the garbage collector has acted before it looks.
func TestDeletion(t *testing.T) {
	t.Parallel()
	adopted := func(b *bed, m *v1alpha1.ManagedCloudProfile) {
		b.originalProfile(nil)
		m.Spec.Adopt = true
		b.create(m)
	}
	inherited := func(b *bed, m *v1alpha1.ManagedCloudProfile) { b.create(m); b.originalProfile(m) }
	copied := func(b *bed, m *v1alpha1.ManagedCloudProfile) {
		adopted(b, m)
		b.editByHand(func(profile *gardenv1beta1.CloudProfile) {
			profile.Annotations = map[string]string{"settle.dev/created": "v1"}
		})
	}
	const foreground, orphan = metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan
	for name, tc := range map[string]struct {
		create  func(*bed, *v1alpha1.ManagedCloudProfile)
		earlier bool
		then    func(*bed)
		cascade metav1.DeletionPropagation
		// kept is the reason in the Event, or empty if the profile must go.
		kept string
	}{
		"unused":                       {},
		"unused in the foreground":     {cascade: foreground},
		"from an earlier release":      {earlier: true},
		"with --cascade=orphan":        {cascade: orphan, kept: "the deletion had --cascade=orphan"},
		"used":                         {then: (*bed).useProfile, kept: "it is in use (Shoots: 1,"},
		"used in the foreground":       {then: (*bed).useProfile, cascade: foreground, kept: "it is in use"},
		"used from an earlier release": {earlier: true, then: (*bed).useProfile, cascade: foreground, kept: "it is in use"},
		"adopted":                      {create: adopted, cascade: foreground, kept: "Settle did not create it"},
		"adopted by an earlier one":    {create: adopted, earlier: true, kept: "Settle did not create it"},
		"adopted with a copied mark":   {create: copied, kept: "Settle did not create it"},
		"from cloud-profile-sync":      {create: inherited, cascade: foreground, kept: "Settle did not create it"},
		"with Orphan set just before": {kept: "spec.deletionPolicy is Orphan", then: func(b *bed) {
			b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
		}},
		"a parent": {kept: "it is in use (Shoots: 0, NamespacedCloudProfiles: 1)", then: func(b *bed) { b.child("") }},
		"of unknown use": {kept: "it is unknown whether Shoots use it", then: func(b *bed) {
			b.Fail(func(r settletest.Request) bool { return r.Resource == "shoots" }, http.StatusForbidden)
		}},
		"unused, with reads that fail at first": {then: func(b *bed) {
			var leases, shoots atomic.Int32
			b.Fail(func(r settletest.Request) bool {
				return r.Resource == "leases" && leases.Add(1) <= 2 || r.Resource == "shoots" &&
					strings.Contains(r.URL, "limit=500") && shoots.Add(1) <= 2
			}, http.StatusInternalServerError)
		}},
		"without the right to Leases": {kept: "it is unknown whether the deletion had", then: func(b *bed) {
			b.Fail(func(r settletest.Request) bool { return r.Resource == "leases" }, http.StatusForbidden)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, never)
			m := b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0").Repository(repository))
			if tc.create == nil {
				b.create(m)
			} else {
				tc.create(b, m)
			}
			b.Start(t)
			eventually(b, "Ready", metav1.ConditionTrue, func() metav1.ConditionStatus { return b.condition("Ready").Status })
			eventually(b, "the number of owner references", 0, func() int { return len(b.profile().OwnerReferences) })
			if tc.earlier {
				b.storeAsBefore()
			}
			if tc.earlier && tc.create == nil {
				b.expectGrace("") // an upgrade is no restore
			}
			b.Stop(t)
			if tc.then != nil {
				tc.then(b)
			}
			var opts []client.DeleteOption
			if tc.cascade != "" {
				opts = append(opts, client.PropagationPolicy(tc.cascade))
			}
			b.delete(b.managed(), opts...)
			eventually(b, "the collector is done", true, func() bool {
				return slices.Equal(b.managed().Finalizers, []string{v1alpha1.Finalizer})
			})

			b.Start(t)
			if tc.kept != "" {
				b.expectReleased(tc.kept)
				return
			}
			b.expectGone()
			if b.profile().Name != "" {
				t.Errorf("the CloudProfile is still there; the Events are:\n%s", b.events())
			}
		})
	}
}

func TestAnInheritedProfileIsSafeBeforeItsFirstSync(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	m := b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository))
	ociSource(m).IncludeTags = []string{"("}
	b.create(m)
	b.originalProfile(m)
	b.Start(t)
	eventually(b, "Ready", "InvalidSpec", func() string { return b.condition("Ready").Reason })
	b.delete(m, client.PropagationPolicy(metav1.DeletePropagationForeground))
	b.expectReleased("Settle did not create it")
}

func TestADeletionOutlastsAStaleCache(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	m := b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository))
	b.Start(t)
	b.Settle(t)
	defer b.HoldWatches("cloudprofiles")()
	b.create(m)
	b.expectReady("1.0.0")
	b.delete(m)
	b.expectGone()
	if b.profile().Name != "" {
		t.Error("the CloudProfile is still there")
	}
}

func TestDeletingTheCRDReleasesAProfileInUse(t *testing.T) {
	t.Parallel()
	options := standInOptions
	options.Controllers = []string{"garbage-collector-controller"}
	c := settletest.Start(t, options)
	grantRoles(t, c)
	b := bedIn(t, c, c.Namespace(t), never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository)), "1.0.0")
	b.useProfile()
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "managedcloudprofiles." + v1alpha1.GroupVersion.Group},
	}
	b.delete(crd, client.PropagationPolicy(metav1.DeletePropagationForeground))
	b.expectReleased("it is in use")
}
