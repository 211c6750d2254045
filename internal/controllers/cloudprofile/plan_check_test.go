package cloudprofile_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// planClient connects as `settle plan` does, but for dry runs, and fails the test if anything is written.
func planClient(t *testing.T, as *settletest.Cluster) client.WithWatch {
	t.Helper()
	recorder := as.Record()
	c, err := client.NewWithWatch(recorder.Config(), client.Options{
		Scheme: settletest.NewScheme(cloudprofile.AddToScheme),
	})
	must(t, err)
	t.Cleanup(func() {
		if writes := recorder.Writes(); len(writes) > 0 {
			t.Errorf("a plan wrote:\n%s", writes)
		}
	})
	return c
}

// checkedPlan returns a plan, and why it would be refused: a line for each cause, sorted.
func checkedPlan(t *testing.T, c client.Client, m *v1alpha1.ManagedCloudProfile) (*cloudprofile.Plan, string) {
	t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m)
	must(t, err)
	written := &unstructured.Unstructured{Object: content}
	written.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ManagedCloudProfile"))
	plan, err := cloudprofile.NewPlanner(c, cloudprofile.Options{}).Plan(t.Context(), m)
	must(t, err)
	causes, err := plan.Check(t.Context(), c, m, written)
	must(t, err)
	var lines []string
	for _, cause := range causes {
		lines = append(lines, cause.Field+": "+cause.Message)
	}
	slices.Sort(lines)
	return plan, strings.Join(lines, "\n")
}

func expectPlanText(t *testing.T, what, got string, want ...string) {
	t.Helper()
	lines := strings.FieldsFunc(got, func(r rune) bool { return r == '\n' })
	if !slices.EqualFunc(lines, want, strings.Contains) {
		t.Errorf("%s:\n%s\nwant lines with %q", what, got, want)
	}
}

// withMisspeltVersion lists a misspelt version first. Rendering puts it third, and a new profile lacks one before it.
func withMisspeltVersion(m *v1alpha1.ManagedCloudProfile) *v1alpha1.ManagedCloudProfile {
	m = m.DeepCopy()
	m.Spec.CloudProfile.MachineImages = []v1alpha1.MachineImage{{Name: image, Versions: []v1alpha1.MachineImageVersion{
		{ExpirableVersion: gardenv1beta1.ExpirableVersion{
			Version: "1.5.0", Classification: new(gardenv1beta1.VersionClassification("old")),
		}},
		{ExpirableVersion: gardenv1beta1.ExpirableVersion{
			Version: "0.1.0", ExpirationDate: &metav1.Time{Time: time.Unix(1e9, 0)},
		}},
	}}}
	return m
}

const misspeltVersion = `spec.cloudProfile.machineImages[0].versions[0].classification: Unsupported value: "old"`

func TestAPlanAsksGardenerByDryRun(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, never), startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	c, m := planClient(t, b.cluster), b.metalProfile(registry.Repository(repository))
	m.Spec.CloudProfile.MachineCapabilities = []v1alpha1.CapabilityDefinition{
		{Name: "architecture", Values: []string{"amd64"}},
	}
	const byGardener = misspeltVersion + `: supported values: "deprecated", "expired"` // which we do not offer

	_, refusal := checkedPlan(t, c, withMisspeltVersion(m))
	expectPlanText(t, "a new profile", refusal, byGardener)
	expired := withMisspeltVersion(m)
	expired.Spec.CloudProfile.MachineImages[0].Versions[0].Classification = nil
	plan, refusal := checkedPlan(t, c, expired)
	if refusal != "" || !strings.Contains(fmt.Sprint(plan.Desired), "0.1.0") {
		t.Errorf("a new profile with an expired version is planned as %v, and refused for %q", plan.Desired, refusal)
	}

	b.run(m.DeepCopy(), "1.0.0", "2.0.0")
	b.Stop(t)
	synced, refusal := checkedPlan(t, c, m)
	if diff := cmp.Diff(synced.Live, synced.Desired); diff != "" || refusal != "" || synced.Warnings != nil {
		t.Errorf("in sync: refused for %q, with the warnings %q and the difference:\n%s", refusal, synced.Warnings, diff)
	}
	_, refusal = checkedPlan(t, c, withMisspeltVersion(m))
	expectPlanText(t, "an edit", refusal, byGardener)

	undeclared := m.DeepCopy()
	base := &undeclared.Spec.CloudProfile
	base.MachineTypes[0].Capabilities = gardenv1beta1.Capabilities{"other": {"a"}}
	for _, name := range []string{"d", "c", "b"} {
		base.MachineCapabilities = append(base.MachineCapabilities, v1alpha1.CapabilityDefinition{
			Name: name, Values: []string{"a"},
		})
	}
	_, refusal = checkedPlan(t, c, undeclared)
	expectPlanText(t, "an undeclared capability", refusal, `supported values: "architecture", "b", "c", "d"`)

	b.editByHand(func(p *gardenv1beta1.CloudProfile) {
		p.Spec.Regions = append(p.Spec.Regions, gardenv1beta1.Region{Name: "by-hand"})
	})
	plan, _ = checkedPlan(t, c, m)
	if diff := cmp.Diff(synced.Desired, plan.Desired); diff != "" {
		t.Errorf("a hand edit changes the plan:\n%s", diff)
	}

	// Shoots that the plan does not see are still seen by Gardener's admission, which answers as RBAC does.
	for _, name := range []string{"a", "b"} {
		b.shoot(name, "cloudProfile: {name: "+b.name+"}", "1.33.5", "1.0.0")
	}
	blind := interceptor.NewClient(c, interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return nil },
	})
	ociSource(m).KeepLatest = 1
	eventually(b, "the number of reasons", 2, func() int {
		_, refusal = checkedPlan(t, blind, m)
		return strings.Count(refusal, "still in use")
	})
	expectPlanText(t, "a removal", refusal, "shoot '"+b.name+"/a'", "shoot '"+b.name+"/b'")
}

func TestAPlanSaysThatTheUserMayNotAsk(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, never), startRegistry(t, ocitest.Options{}, "1.0.0")
	b.cluster.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: plan-reader}
rules: [{apiGroups: [core.gardener.cloud], resources: ["*"], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plan-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plan-reader}
subjects: [{kind: User, name: plan-reader}]`)
	reader := b.cluster.AsUser(t, "plan-reader")
	settletest.Eventually(t, func() error { return reader.Client.List(t.Context(), &gardenv1beta1.ShootList{}) })

	plan, refusal := checkedPlan(t, planClient(t, reader),
		withMisspeltVersion(b.metalProfile(registry.Repository(repository))))
	expectPlanText(t, "the refusal", refusal, misspeltVersion)
	expectPlanText(t, "the warnings", strings.Join(plan.Warnings, "\n"),
		"you may not patch managedcloudprofiles, even by dry run", "you may not patch cloudprofiles, even by dry run")
}

func TestAPlanGoesOnWithoutSettlesCRD(t *testing.T) {
	t.Parallel()
	cluster := settletest.Start(t, settletest.Options{Scheme: scheme, CRDs: []string{"../../../config/crd/stand-ins"}})
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	m := (&bed{t: t, name: "metal"}).metalProfile(registry.Repository(repository))
	c := planClient(t, cluster)
	expect := func(warning string, refusals ...string) {
		t.Helper()
		settletest.Eventually(t, func() error {
			plan, refusal := checkedPlan(t, c, withMisspeltVersion(m))
			warnings := strings.Join(plan.Warnings, "\n")
			if !strings.Contains(warnings, warning) || (warning == "") != (warnings == "") ||
				!slices.EqualFunc(strings.Split(refusal, "\n"), append(refusals, misspeltVersion), strings.Contains) {
				return fmt.Errorf("refused for %q, with the warnings %q", refusal, warnings)
			}
			return nil
		})
	}
	install := func(spec string) {
		cluster.ApplyYAML(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: managedcloudprofiles.cloudprofilesync.cobaltcore.dev}
spec:
  group: cloudprofilesync.cobaltcore.dev
  names: {kind: ManagedCloudProfile, plural: managedcloudprofiles}
  scope: Cluster
  versions:
  - {name: v1alpha1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, `+spec+`}}}}}`)
	}
	const anything = "x-kubernetes-preserve-unknown-fields: true"
	expect("the cluster has no CRD for ManagedCloudProfiles")
	install("properties: {cloudProfile: {" + anything + "}, machineImageUpdates: {" + anything + "}}")
	expect("the cluster's CRD is not this Settle's")
	install(anything)
	expect("")
	install(anything + ", required: [other]")
	expect("the cluster's CRD is not this Settle's")

	// A policy's refusal is no sign of another CRD.
	install(anything)
	cluster.ApplyYAML(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [cloudprofilesync.cobaltcore.dev], apiVersions: ["*"], resources: ["*"],
      operations: [CREATE]}]
  validations: [{expression: "false", message: no new profiles}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}`)
	expect("", "no new profiles")
}
