package cloudprofile_test

import (
	"maps"
	"net/http"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// installOriginalCRD takes out of the CRD what cloud-profile-sync's lacks, as far as the tests use it.
func installOriginalCRD(t *testing.T, c *settletest.Cluster) {
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Name: "managedcloudprofiles." + v1alpha1.GroupVersion.Group}, &crd))
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	maps.DeleteFunc(root["status"].Properties, func(name string, _ apiextensionsv1.JSONSchemaProps) bool {
		return name != "status" && name != "conditions"
	})
	root["status"] = apiextensionsv1.JSONSchemaProps{Type: "object", Properties: root["status"].Properties}
	delete(root["spec"].Properties, "deletionPolicy")
	delete(root["spec"].Properties["machineImageUpdates"].Items.Schema.Properties["source"].Properties["oci"].Properties,
		"excludeTags")
	must(t, c.Client.Update(t.Context(), &crd))
}

func TestTheOriginalsCRDAddsNothingAndDeletesNothing(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, standInOptions)
	grantRoles(t, c)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0-broken")
	start := func(want []string, edit func(*v1alpha1.ManagedCloudProfile)) *bed {
		b := bedIn(t, c, c.Namespace(t), quickly)
		m := b.metalProfile(registry.Repository(repository))
		edit(m)
		b.run(m, want...)
		return b
	}
	exclude := func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).ExcludeTags = []string{"broken"} }
	both := []string{"1.0.0", "2.0.0-broken"}
	filtered, blind := start(both[:1], exclude), start(both[:1], exclude)
	plain := start(both, func(*v1alpha1.ManagedCloudProfile) {})
	orphan := start(both, func(m *v1alpha1.ManagedCloudProfile) { m.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	blind.Fail(func(r settletest.Request) bool { return r.Resource == "customresourcedefinitions" }, http.StatusForbidden)
	blind.Stop(t)

	installOriginalCRD(t, c)
	filtered.expect("ForeignCRD", "is not Settle's", "1.0.0")
	plain.expect("ForeignCRD", "is not Settle's", both...)
	push(t, registry.Pusher, "3.0.0")
	eventually(blind, "the number of patterns", 0, func() int { return len(ociSource(blind.managed()).ExcludeTags) })
	blind.Start(t)
	blind.expect("FieldsLost", "not Settle's", "1.0.0")
	orphan.delete(orphan.managed())
	orphan.expectReleased("a CRD that is not Settle's")
	filtered.Settle(t)
	filtered.ExpectQuietFor(t, 4*quickly)

	c.InstallCRDs(t, crds)
	plain.expectReady("1.0.0", "2.0.0-broken", "3.0.0")
	filtered.expect("FieldsLost", "apply this object's manifest again", "1.0.0")
	filtered.Stop(t)
	heal := filtered.Fail(func(r settletest.Request) bool { return r.Resource == "cloudprofiles" }, http.StatusForbidden)
	filtered.Start(t)
	filtered.expect("Failed", "reading CloudProfile", "1.0.0")
	heal()
	filtered.expect("FieldsLost", "", "1.0.0")
	filtered.edit(filtered.withBase("regions: [{name: a}, {name: b}, {name: c}]"))
	filtered.expect("FieldsLost", "oci.excludeTags", "1.0.0")
	eventually(filtered, "the number of patterns", 1, func() int { // the server takes a moment to follow its CRD
		filtered.edit(exclude)
		return len(ociSource(filtered.managed()).ExcludeTags)
	})
	filtered.expectReady("1.0.0", "3.0.0")
	blind.Restart(t) // nothing tells it of the CRD, and a status that was pruned makes every value an old one
	eventually(blind, "the observed generation", 1, func() int64 { return blind.managed().Status.ObservedGeneration })
	blind.annotate(v1alpha1.AcceptShrinkAnnotation, "as it is")
	blind.expectReady("1.0.0", "2.0.0-broken", "3.0.0")
	filtered.expectRest(requestsTo(registry))
}
