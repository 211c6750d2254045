package cloudprofile_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

func startDocker(t *testing.T, opts ocitest.DockerOptions) *ocitest.Docker {
	t.Helper()
	registry, err := ocitest.StartDocker(t.Context(), opts)
	if errors.Is(err, ocitest.ErrNotInstalled) {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(registry.Close)
	return registry
}

func TestAProfileFollowsARealRegistry(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startDocker(t, ocitest.DockerOptions{Username: "robot", Password: "s3cret", TLS: true})
	push(t, registry.Pusher, "1.10.0", "1.9.0", "latest", "1877.14")
	must(t, registry.PushImage(repository, "2.0.0_build.1", ocitest.Image{Architecture: "aarch64"}))
	must(t, registry.PushIndex(repository, "3.0.0", ocitest.Image{}, ocitest.Image{Architecture: "amd64"},
		ocitest.Image{Architecture: "arm64"}))
	b.run(b.metalProfile(registry.Repository(repository)), "1.9.0", "1.10.0", "2.0.0+build.1")

	want := `{"version":"2.0.0+build.1","image":"mirror.example.com/os/gardenlinux:2.0.0_build.1","architecture":"arm64"}`
	if !strings.Contains(b.entries(), want) {
		t.Errorf("providerConfig has %s, want %s among them", b.entries(), want)
	}
	status := b.managed().Status
	if want := "[{Index 1 3.0.0 source.oci.includeIndexes} {LooseVersion 1 1877.14 source.oci.looseVersions} " +
		"{NotAVersion 1 latest }]"; fmt.Sprint(status.Sources[0].Skipped) != want {
		t.Errorf("skipped %v, want %s", status.Sources[0].Skipped, want)
	}
	applied := b.condition(v1alpha1.ConditionApplied)
	if status.Result != "Succeeded" || applied.Status != metav1.ConditionTrue || applied.Reason != "Applied" {
		t.Errorf("status is %s with %+v", status.Result, applied)
	}
	if b.profile().Labels[apply.OwnerLabel] == "" || len(b.profile().OwnerReferences) > 0 {
		t.Errorf("the CloudProfile's owners are %+v", b.profile().OwnerReferences)
	}

	push(t, registry.Pusher, "1.11.0")
	remove(t, registry.Pusher, "1.9.0")
	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		source := ociSource(m)
		source.IncludeIndexes, source.LooseVersions, source.ExcludeTags = true, true, []string{"^nothing$", "_build"}
	})
	b.expectReady("1.10.0", "1.11.0", "3.0.0", "1877.14.0")
	eventually(b, "an Event about the removal", true, func() bool {
		return strings.Contains(b.events(), "remove gardenlinux 1.9.0")
	})
	b.Settle(t)
	b.Restart(t)
	b.ExpectQuietFor(t, 10*quickly)
}

func TestCapabilitiesAreAtRestUnderGardenersWebhooks(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	b.options.Capabilities = true
	registry := startRegistry(t, ocitest.Options{})
	for tag, im := range map[string]ocitest.Image{
		"1877.4.0-sci":   {Architecture: "amd64", Version: "1877.4", FeatureSet: "sci,_usi"},
		"1877.4.0-again": {Architecture: "amd64", Version: "1877.4", FeatureSet: "sci,_usi,undeclared"},
		"1877.4.0-arm":   {Architecture: "arm64", Version: "1877.4", FeatureSet: "sci"},
	} {
		must(t, registry.PushImage(repository, tag, im))
	}
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.CloudProfile.MachineCapabilities = []v1alpha1.CapabilityDefinition{
		{Name: "architecture", Values: []string{"amd64", "arm64"}}, {Name: "feature", Values: []string{"sci", "usi"}},
	}
	m.Spec.CloudProfile.MachineImages = []v1alpha1.MachineImage{{Name: "other", Versions: []v1alpha1.MachineImageVersion{{
		ExpirableVersion:  gardenv1beta1.ExpirableVersion{Version: "1.0.0"},
		CapabilityFlavors: []gardenv1beta1.Capabilities{{"architecture": {"arm64"}}},
	}}}}
	b.run(m, "1877.4.0-again", "1877.4.0-arm", "1877.4.0-sci", "1877.4.0")

	want := `{"capabilities":{"architecture":["amd64"],"feature":["sci","usi"]},` +
		`"image":"mirror.example.com/os/gardenlinux:1877.4.0-sci"}`
	if !strings.Contains(b.entries(), want) {
		t.Errorf("providerConfig has %s, want %s among them", b.entries(), want)
	}
	got := fmt.Sprint(b.profile().Spec.MachineImages[0].Versions[0].CapabilityFlavors)
	if got != "[{map[architecture:[arm64]]}]" {
		t.Errorf("the base's flavors came through the schema as %s", got)
	}
	b.expectRest(requestsTo(registry))
}

func TestHandEditsAreRevertedAndForeignLabelsStay(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
	spec := func() string { return b.profile().Spec.String() }
	want := spec()
	registry.TakeCounts()

	b.editByHand(func(p *gardenv1beta1.CloudProfile) {
		p.Labels["team"] = "os"
		p.Spec.MachineImages[0].Versions = p.Spec.MachineImages[0].Versions[1:]
	})
	eventually(b, "the spec after a removal", want, spec)
	b.editByHand(func(p *gardenv1beta1.CloudProfile) {
		p.Spec.CABundle = new(caBundle())
		p.Spec.Regions = append(p.Spec.Regions, gardenv1beta1.Region{Name: "added"})
		p.Spec.Regions[0].Labels = map[string]string{"added": "yes"}
		p.Spec.MachineImages[0].Versions = append(p.Spec.MachineImages[0].Versions, gardenv1beta1.MachineImageVersion{
			ExpirableVersion: gardenv1beta1.ExpirableVersion{Version: "9.0.0"},
		})
		p.Spec.ProviderConfig = &runtime.RawExtension{Raw: []byte(`{"added":true}`)}
	})
	eventually(b, "the spec after additions", want, spec)
	if b.profile().Labels["team"] != "os" {
		t.Errorf("the labels are %v", b.profile().Labels)
	}
	b.delete(b.profile())
	eventually(b, "the spec after a deletion", want, spec)
	if n := registry.Counts().Total; n != 0 {
		t.Errorf("the repairs cost %d registry requests", n)
	}
	b.expectRest(requestsTo(registry))
}

// originalProfile writes a CloudProfile as cloud-profile-sync does: with Create,
// in string order, and with + in an image reference.
func (b *bed) originalProfile(owner *v1alpha1.ManagedCloudProfile) {
	var profile gardenv1beta1.CloudProfile
	must(b.t, yaml.Unmarshal([]byte(`
spec:
  type: ironcore-metal
  kubernetes: {versions: [{version: 1.33.5}]}
  machineTypes: [{name: m5.metal, cpu: "96", gpu: "0", memory: 384Gi}]
  regions: [{name: region-a}]
  machineImages:
  - name: gardenlinux
    versions:
    - {version: 1.0.0, classification: deprecated, expirationDate: "2099-01-01T00:00:00Z"}
    - {version: 1.10.0+b, architectures: [amd64]}
    - {version: 1.9.0, architectures: [amd64]}
  providerConfig:
    apiVersion: ironcore-metal.provider.extensions.gardener.cloud/v1alpha1
    kind: CloudProfileConfig
    machineImages:
    - name: gardenlinux
      versions:
      - {version: 1.0.0, image: "mirror.example.com/os/gardenlinux:1.0.0", architecture: amd64}
      - {version: 1.10.0+b, image: "mirror.example.com/os/gardenlinux:1.10.0+b", architecture: amd64}
      - {version: 1.9.0, image: "mirror.example.com/os/gardenlinux:1.9.0", architecture: amd64}`), &profile))
	profile.Name, profile.Spec.CABundle = b.name, new(caBundle()) // which the base lacks
	if owner != nil {
		profile.OwnerReferences = []metav1.OwnerReference{
			*metav1.NewControllerRef(owner, v1alpha1.GroupVersion.WithKind("ManagedCloudProfile")),
		}
	}
	must(b.t, b.cluster.Client.Create(b.t.Context(), &profile, client.FieldOwner("cloud-profile-sync")))
}

func TestTheOriginalsProfileIsTakenOverInPlace(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	b.options.RestoreGrace = time.Nanosecond
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "1.9.0", "1.10.0_b")
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.CloudProfile.MachineImages = []v1alpha1.MachineImage{{Name: image, Versions: []v1alpha1.MachineImageVersion{{
		ExpirableVersion: gardenv1beta1.ExpirableVersion{
			Version: "1.0.0", Classification: new(gardenv1beta1.ClassificationDeprecated),
		},
	}}}}
	b.create(m)
	m.Status.Result = "Failed"
	m.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionApplied, Status: metav1.ConditionFalse, Reason: "ApplyFailed",
			LastTransitionTime: metav1.Now()},
	}
	must(t, b.cluster.Client.Status().Update(t.Context(), m))
	b.originalProfile(m)
	uid := b.profile().UID

	b.Start(t)
	b.expectReady("1.0.0 deprecated dated", "1.9.0", "1.10.0+b")
	profile := b.profile()
	date := profile.Spec.MachineImages[0].Versions[0].ExpirationDate
	if profile.UID != uid || profile.Spec.CABundle != nil || date.Year() != 2099 {
		t.Errorf("after the takeover the UID is %s (was %s), the CA bundle %v and the date %v",
			profile.UID, uid, profile.Spec.CABundle, date)
	}
	if !strings.Contains(b.entries(), "gardenlinux:1.10.0_b") || b.managed().Status.Result != "Succeeded" {
		t.Errorf("the status is %s, with entries %s", b.managed().Status.Result, b.entries())
	}
	remove(t, registry.Pusher, "1.9.0") // the original's manager still holds this one
	b.expectReady("1.0.0 deprecated dated", "1.10.0+b")

	eventually(b, "the number of owner references", 0, func() int { return len(b.profile().OwnerReferences) })
	b.expectRest(requestsTo(registry))
}

func TestAnUnownedProfileIsRefusedUntilAdopted(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startRegistry(t, ocitest.Options{}, "1.9.0", "2.0.0")
	b.originalProfile(nil)
	before := b.profile().ResourceVersion
	b.create(b.metalProfile(registry.Repository(repository)))
	b.Start(t)
	b.expect("NotOwned", "spec.adopt", "1.0.0 deprecated dated", "1.10.0+b", "1.9.0")
	b.expectNotReadySeries("NotOwned")

	b.delete(b.managed())
	b.expectGone()
	if after := b.profile().ResourceVersion; after != before {
		t.Fatalf("the unowned profile went from version %s to %q", before, after)
	}
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.Adopt = true
	var applies atomic.Int32 // the first fails, after the fields of others have been claimed
	b.Fail(func(r settletest.Request) bool {
		return r.Resource == "cloudprofiles" && strings.Contains(r.URL, "force=true") && applies.Add(1) == 1
	}, http.StatusInternalServerError)
	b.create(m)
	b.expectReady("1.0.0 deprecated dated", "1.9.0", "1.10.0+b", "2.0.0")
	b.expectGrace("these go: gardenlinux 1.0.0, gardenlinux 1.10.0+b")
	b.expectRest(requestsTo(registry))
}

func (b *bed) expectGone() {
	b.t.Helper()
	eventually(b, "gone", true, func() bool {
		return apierrors.IsNotFound(b.cluster.Client.Get(b.t.Context(), client.ObjectKey{Name: b.name},
			&v1alpha1.ManagedCloudProfile{}))
	})
}

func TestPause(t *testing.T) {
	t.Parallel()
	for name, pause := range map[string]func(*v1alpha1.ManagedCloudProfile, bool){
		"one update": func(m *v1alpha1.ManagedCloudProfile, on bool) { m.Spec.MachineImageUpdates[0].Paused = on },
		"all images": func(m *v1alpha1.ManagedCloudProfile, on bool) { m.Spec.MachineImagesPaused = on },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, quickly)
			registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
			b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
			entries := b.entries()
			b.edit(func(m *v1alpha1.ManagedCloudProfile) {
				pause(m, true)
				m.Spec.CloudProfile.CABundle = new(caBundle())
				m.Spec.CloudProfile.MachineImages = []v1alpha1.MachineImage{{Name: image, Versions: []v1alpha1.MachineImageVersion{{
					ExpirableVersion: gardenv1beta1.ExpirableVersion{
						Version: "2.0.0", Classification: new(gardenv1beta1.ClassificationPreview),
					},
				}}}}
			})
			b.expectReady("1.0.0", "2.0.0")
			b.Settle(t)
			registry.TakeCounts()
			push(t, registry.Pusher, "3.0.0")
			remove(t, registry.Pusher, "1.0.0")
			b.ExpectQuietFor(t, 4*quickly)
			b.Restart(t)
			b.ExpectQuiet(t)
			n := registry.Counts().Total
			if n > 0 || b.entries() != entries || b.profile().Spec.CABundle == nil ||
				b.condition(v1alpha1.ConditionPaused).Status != metav1.ConditionTrue {
				t.Errorf("while paused: %d requests, entries %s, CA bundle %v, conditions %+v",
					n, b.entries(), b.profile().Spec.CABundle, b.managed().Status.Conditions)
			}

			b.edit(func(m *v1alpha1.ManagedCloudProfile) { pause(m, false) })
			b.expectReady("2.0.0 preview", "3.0.0")
			if paused := meta.FindStatusCondition(b.managed().Status.Conditions, v1alpha1.ConditionPaused); paused != nil {
				t.Errorf("after resuming there is still %+v", paused)
			}
		})
	}
}

func TestABadProfileHarmsNoOther(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0")

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).IncludeTags = []string{"*-metal"} })
	b.expect("InvalidSpec", "spec.machineImageUpdates[0].source.oci.includeTags[0]", "1.0.0")

	// The schema takes any string here, and Go's decoder does not.
	must(t, b.cluster.Client.Patch(t.Context(), b.managed(), client.RawPatch(types.JSONPatchType,
		[]byte(`[{"op":"add","path":"/spec/cloudProfile/machineTypes/0/machineControllerManager",`+
			`"value":{"machineCreationTimeout":"10 min"}}]`))))
	b.expect("InvalidSpec", "10 min", "1.0.0")
	b.Restart(t)
	other := b.metalProfile(registry.Repository(repository))
	other.Name += "-other"
	b.name = other.Name
	b.create(other)
	b.expectReady("1.0.0")
}

func TestTheSchemaRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	for want, spoil := range map[string]func(*v1alpha1.ManagedCloudProfile){
		"versionOffset": func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).VersionOffset = -1 },
		"30 days as 720h": func(m *v1alpha1.ManagedCloudProfile) {
			m.Spec.GarbageCollection = &v1alpha1.GarbageCollection{MaxAge: "30d"}
		},
		"not negative": func(m *v1alpha1.ManagedCloudProfile) {
			m.Spec.GarbageCollection = &v1alpha1.GarbageCollection{MaxAge: "-1h"}
		},
		"deletionPolicy": func(m *v1alpha1.ManagedCloudProfile) { m.Spec.DeletionPolicy = "Keep" },
	} {
		m := b.metalProfile(oci.Repository{Registry: "localhost", Name: repository})
		spoil(m)
		err := b.cluster.Client.Create(t.Context(), m, client.DryRunAll)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal that mentions %q", err, want)
		}
	}
}

func TestAnEditWaitsForItsSourcesButNotForLong(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.options.Scanner.Timeout = never
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0", "3.0.0")
	m := b.metalProfile(registry.Repository(repository))
	ociSource(m).KeepLatest = 1
	b.run(m, "3.0.0")
	b.Settle(t)
	b.Reset()
	b.edit(b.withBase(`machineImages: [{name: gardenlinux, versions: [{version: 1.0.0}]}]`)) // whose tag has not been read
	b.expectReady("1.0.0", "3.0.0")
	if writes := b.Writes().To("cloudprofiles"); len(writes) != 1 || !strings.Contains(b.entries(), "gardenlinux:1.0.0") {
		t.Errorf("providerConfig has %s after the writes%v", b.entries(), writes)
	}

	registry.Fail(ocitest.Fault{Hang: true})
	b.Restart(t)
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfile.CABundle = new(caBundle()) })
	eventually(b, "the edit is in", true, func() bool { return b.profile().Spec.CABundle != nil })
	b.Settle(t)
	b.ExpectQuiet(t)
}
