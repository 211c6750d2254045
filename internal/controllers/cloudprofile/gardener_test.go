package cloudprofile_test

import (
	"fmt"
	"strings"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/google/go-cmp/cmp"
	eventsv1 "k8s.io/api/events/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance/glancetest"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// withBase returns an edit that replaces these fields of the base.
func (b *bed) withBase(fields string) func(*v1alpha1.ManagedCloudProfile) {
	return func(m *v1alpha1.ManagedCloudProfile) {
		base := &m.Spec.CloudProfile
		if strings.Contains(fields, "machineTypes:") {
			base.MachineTypes = nil
		}
		must(b.t, yaml.UnmarshalStrict([]byte(strings.ReplaceAll(fields, "\t", " ")), base))
	}
}

// eventsOf returns the notes of the profile's Events with a reason, each as often as it was sent.
func (b *bed) eventsOf(reason string) (notes []string) {
	b.t.Helper()
	var events eventsv1.EventList
	must(b.t, b.cluster.Client.List(b.t.Context(), &events, client.MatchingFields{
		"regarding.name": b.name, "reason": reason,
	}))
	for _, e := range events.Items {
		notes = append(notes, e.Note)
		if e.Series != nil {
			notes = append(notes, fmt.Sprintf("(%d times)", e.Series.Count))
		}
	}
	return notes
}

func (b *bed) expectEvents(reason string, want ...string) {
	b.t.Helper()
	eventually(b, reason, fmt.Sprintf("%q", want), func() string { return fmt.Sprintf("%q", b.eventsOf(reason)) })
}

func (b *bed) plan(m *v1alpha1.ManagedCloudProfile) *cloudprofile.Plan {
	b.t.Helper()
	c, err := client.New(b.cluster.Config, client.Options{
		Scheme: settletest.NewScheme(v1alpha1.AddToScheme, usage.AddToScheme),
	})
	must(b.t, err)
	plan, err := cloudprofile.NewPlanner(c, b.options).Plan(b.t.Context(), m)
	must(b.t, err)
	return plan
}

// expectInSync asserts that rendering alone, with no dry run, gives what Gardener has stored.
func (b *bed) expectInSync() *cloudprofile.Plan {
	b.t.Helper()
	plan := b.plan(b.managed())
	if diff := cmp.Diff(plan.Live.Object, plan.Desired.Object); diff != "" {
		b.t.Errorf("the plan is not empty (-stored +rendered):\n%s", diff)
	}
	return plan
}

func TestWhatGardenerFillsInFollowsItsCause(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	must(t, registry.PushImage(repository, "2.0.0", ocitest.Image{Architecture: "arm64"}))
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
	for _, step := range []struct{ declared, machineType, want string }{
		{"amd64, arm64", "", "amd64"},
		{"amd64, arm64", "architecture: arm64", "arm64"},
		{"amd64, arm64", "capabilities: {architecture: [amd64]}", "amd64"},
		{"amd64, arm64", "capabilities: {architecture: [arm64]}", "arm64"},
		{"amd64", "", "amd64"},
		{"arm64", "", "arm64"},
	} {
		b.edit(b.withBase(fmt.Sprintf(`{machineCapabilities: [{name: architecture, values: [%s]}],
			machineTypes: [{name: m5.metal, cpu: "96", gpu: "0", memory: 384Gi, %s}],
			machineImages: [{name: static, versions: [{version: 1.0.0}]}]}`, step.declared, step.machineType)))
		eventually(b, fmt.Sprint("Ready after ", step), "The CloudProfile is up to date", func() string {
			return b.condition("Ready").Message
		})
		if got := *b.profile().Spec.MachineTypes[0].Architecture; got != step.want {
			t.Errorf("after %v the architecture is %s", step, got)
		}
		b.expectInSync()
	}
	b.expectRest(requestsTo(registry))
}

func TestCreationEndsAsAnEditDoes(t *testing.T) {
	t.Parallel()
	const expired = `classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"`
	for name, base := range map[string]string{
		"an image's version":      `machineImages: [{name: gardenlinux, versions: [{version: 0.9.0, ` + expired + `}]}]`,
		"an image's only version": `machineImages: [{name: old, versions: [{version: 0.9.0, ` + expired + `}]}]`,
		"a Kubernetes version":    `kubernetes: {versions: [{version: 1.33.5}, {version: 1.30.0, ` + expired + `}]}`,
		"a Kubernetes version that is yet to come": `kubernetes: {versions: [{version: 1.33.5,
			expirationDate: "2099-01-01T00:00:00Z"},
			{version: 1.34.0, lifecycle: [{classification: preview, startTime: "2098-01-01T00:00:00Z"}]}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, never)
			registry := startRegistry(t, ocitest.Options{}, "1.0.0")
			m := b.metalProfile(registry.Repository(repository))
			b.withBase(base)(m)
			b.create(m)
			b.Start(t)
			eventually(b, "Ready", "The CloudProfile is up to date", func() string { return b.condition("Ready").Message })
			b.expectInSync()
			b.expectGrace("")
			eventually(b, "the number of Events", 1, func() int { return len(b.eventsOf("VersionsChanged")) })
			b.expectRest(requestsTo(registry))
		})
	}
}

func TestALifecycleStaysBesideANewerPatch(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	cloud := glancetest.NewFake(t, glancetest.RegionOne, glancetest.RegionTwo)
	upload(t, cloud, "2.0.0", "2.0.1")
	m := b.openStackProfile(cloud)
	b.withBase(`machineImages: [{name: gardenlinux, versions: [{version: 2.0.0,
		lifecycle: [{classification: supported}, {classification: deprecated, startTime: "2099-01-01T00:00:00Z"}]}]}]`)(m)
	b.run(m, "2.0.0", "2.0.1")
	want := m.Spec.CloudProfile.MachineImages[0].Versions[0].Lifecycle
	if diff := cmp.Diff(want, b.profile().Spec.MachineImages[0].Versions[0].Lifecycle); diff != "" {
		t.Errorf("the lifecycle (-written +stored):\n%s", diff)
	}
	b.expectRest(listingsOf(cloud))
}

func TestABastionNeedsNoVersion(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0", "3.0.0-rc.1")
	must(t, registry.PushImage(repository, "2.1.0", ocitest.Image{Architecture: "arm64"}))
	m := b.metalProfile(registry.Repository(repository))
	b.withBase(`bastion: {machineImage: {name: gardenlinux}, machineType: {name: m5.metal}}`)(m)
	b.run(m, "1.0.0", "2.0.0 supported", "2.1.0", "3.0.0-rc.1 preview")
	push(t, registry.Pusher, "2.0.1")
	b.expectReady("1.0.0", "2.0.0", "2.0.1 supported", "2.1.0", "3.0.0-rc.1 preview")
	b.expectRest(requestsTo(registry))
}

func TestARefusalInRandomOrderIsReportedOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0").Repository(repository)), "1.0.0", "2.0.0")
	b.Settle(t)
	defer b.HoldWatches("shoots")()
	for i := range 8 {
		b.shoot(fmt.Sprint("unseen", i), "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	}
	without := b.profile()
	without.Spec.MachineImages[0].Versions = without.Spec.MachineImages[0].Versions[1:]
	eventually(b, "Gardener knows every Shoot", true, func() bool {
		return strings.Contains(fmt.Sprint(b.cluster.Client.Update(t.Context(), without.DeepCopy(), client.DryRunAll)),
			"8 errors")
	})
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).ExcludeTags = []string{"^1"} })
	b.expect("ApplyFailed", "unseen7", "1.0.0", "2.0.0")
	b.Reset()
	eventually(b, "three more tries", true, func() bool { return len(b.Writes().To("cloudprofiles")) >= 3 })
	writes, events := b.Writes().To("managedcloudprofiles"), b.eventsOf("ApplyFailed")
	if len(writes) > 0 || len(events) != 1 {
		t.Errorf("the tries caused the writes%v\nand the Events are %q", writes, events)
	}
}

func TestEachChangeOfVersionsHasOneEvent(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	m := b.metalProfile(registry.Repository(repository))
	ociSource(m).KeepLatest = 2
	b.run(m, "1.0.0")
	push(t, registry.Pusher, "2.0.0")
	b.expectReady("1.0.0", "2.0.0")
	push(t, registry.Pusher, "3.0.0")
	b.expectReady("2.0.0", "3.0.0")
	b.expectRest(requestsTo(registry))
	b.expectEvents("VersionsChanged", "add gardenlinux 1.0.0, add Kubernetes 1.33.5", "add gardenlinux 2.0.0",
		"remove gardenlinux 1.0.0, add gardenlinux 3.0.0")
}

func TestGardenersFinalizer(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository)), "1.0.0")
	setFinalizers := func(names ...string) { // as gardener-controller-manager does
		profile := b.profile()
		patch := client.MergeFrom(profile.DeepCopy())
		profile.Finalizers = names
		must(t, b.cluster.Client.Patch(t.Context(), profile, patch, client.FieldOwner("gardener-controller-manager")))
	}
	setFinalizers("gardener")
	b.Settle(t)

	b.editByHand(func(p *gardenv1beta1.CloudProfile) { p.Spec.Regions[0].Labels = map[string]string{"added": "yes"} })
	eventually(b, "the repairs", 1, func() int { return len(b.eventsOf("Repaired")) })
	b.editByHand(func(p *gardenv1beta1.CloudProfile) { p.Spec.MachineTypes[0].Usable = new(false) })
	eventually(b, "the repairs", 2, func() int { return len(b.eventsOf("Repaired")) })
	for _, note := range b.eventsOf("Repaired") {
		if !strings.HasSuffix(note, "changed by by-hand") {
			t.Errorf("a repair says: %s", note)
		}
	}

	b.delete(b.profile())
	b.expect("Terminating", "is being deleted, and is held by gardener", "1.0.0")
	if result := b.managed().Status.Result; result != v1alpha1.ResultFailed {
		t.Errorf("the status is %s", result)
	}
	setFinalizers()
	b.expectReady("1.0.0")
	b.expectGrace("")
}
