package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

const (
	synced = "gardenlinux" // the image that has sources
	static = "flatcar"     // the image that has only the base

	day = 24 * time.Hour

	// These can fail, and so can each region.
	registry  = "registry"
	keppel    = "keppel"
	component = "component"
	shootList = "Shoots"
)

var regions = []string{"north", "south", "west"}

// A setup is what stays the same throughout a history.
type setup struct {
	glance       bool // with OpenStack, or else OCI with ironcore-metal
	capabilities bool // whether the base declares any
	noProvider   bool
}

// A world is a garden, its sources and the controller's memory.
type world struct {
	setup
	rand          *rand.Rand
	now, graceEnd time.Time

	profile *v1alpha1.ManagedCloudProfile
	base    base
	live    *gardenv1beta1.CloudProfile
	used    map[v1alpha1.VersionReference]bool
	flag    bool // --enable-machine-image-capabilities

	sources    sources
	remembered sources // each source's last answer since the restart
	failing    map[string]bool
	serial     int
}

type sources struct {
	listing    *render.Listing
	regions    map[string][]glance.Image
	kubernetes []oci.KubernetesVersion
}

// base is what the user edits in spec.cloudProfile.
type base struct {
	own        bool                          // a version of the synced image, with its own mapping
	pin        *v1alpha1.MachineImageVersion // a version that a source has offered
	static     string
	kubernetes string
}

func newWorld(s setup, seed uint64) *world {
	w := &world{
		setup: s, rand: rand.New(rand.NewPCG(seed, 0)), flag: s.capabilities,
		now:     time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC), // Gardener expires versions by the wall clock
		profile: &v1alpha1.ManagedCloudProfile{ObjectMeta: metav1.ObjectMeta{Name: "garden"}},
		base:    base{static: "1.0.0", kubernetes: "1.30.0"},
		used:    map[v1alpha1.VersionReference]bool{}, failing: map[string]bool{},
		sources: sources{listing: &render.Listing{Pushed: map[string]time.Time{}}, regions: map[string][]glance.Image{}},
	}
	if s.glance {
		w.profile.Spec.MachineImageUpdates = []v1alpha1.MachineImageUpdate{
			glanceUpdate("amd64"), glanceUpdate("arm64"),
		}[:1+seed%2]
	} else {
		w.profile.Spec.MachineImageUpdates = []v1alpha1.MachineImageUpdate{ociUpdate()}
	}
	if s.noProvider {
		w.profile.Spec.MachineImageUpdates[0].Provider = v1alpha1.ImageProvider{}
	}
	w.releaseKubernetes()
	w.toggleKubernetesUpdate()
	for range w.rand.IntN(8) {
		w.push()
	}
	return w
}

func glanceUpdate(architecture string) v1alpha1.MachineImageUpdate {
	return v1alpha1.MachineImageUpdate{
		ImageName: synced, Provider: v1alpha1.ImageProvider{OpenStack: &v1alpha1.OpenStackProvider{}},
		Source: v1alpha1.ImageSource{Glance: &v1alpha1.GlanceSource{
			AuthURLFormat: "https://%s.example/v3", Regions: regions, Architecture: architecture, NamePrefix: architecture + "-",
			ApplicationCredential: &v1alpha1.ApplicationCredential{
				ID: "id", Secret: v1alpha1.SecretReference{Name: "s", Namespace: "n", Key: "k"},
			},
		}},
	}
}

func ociUpdate() v1alpha1.MachineImageUpdate {
	return v1alpha1.MachineImageUpdate{
		ImageName: synced,
		Provider: v1alpha1.ImageProvider{
			IroncoreMetal: &v1alpha1.IroncoreMetalProvider{Registry: "mirror.example", Repository: "os"},
		},
		Source: v1alpha1.ImageSource{OCI: &v1alpha1.OCISource{
			OCIRepository:          v1alpha1.OCIRepository{Registry: "keppel.example", Repository: "account/os"},
			FeatureToCapabilityMap: map[string]string{"_usi": "inPlace"},
		}},
	}
}

// input polls every source that is up, and returns what the controller would then know.
func (w *world) input() render.Input {
	w.profile.Spec.CloudProfile = w.baseSpec()
	in := render.Input{Profile: w.profile.DeepCopy(), Capabilities: w.flag, GraceEnd: w.graceEnd, Now: w.now}
	if w.live != nil {
		in.Live = w.live.Spec.DeepCopy()
	}
	if !w.failing[shootList] {
		in.Usage = &render.Usage{Versions: maps.Clone(w.used), Regions: map[v1alpha1.VersionReference][]string{}}
		for ref := range w.used {
			in.Usage.Regions[ref] = regions[:1]
		}
	}
	for _, update := range w.profile.Spec.MachineImageUpdates {
		switch {
		case update.Paused || w.profile.Spec.MachineImagesPaused:
			in.Images = append(in.Images, render.ImageAnswer{})
		case w.glance:
			in.Images = append(in.Images, w.pollRegions())
		default:
			in.Images = append(in.Images, w.pollRegistry())
		}
	}
	if !w.failing[component] {
		w.remembered.kubernetes = slices.Clone(w.sources.kubernetes)
	}
	in.Kubernetes = render.KubernetesAnswer{Current: !w.failing[component], Versions: w.remembered.kubernetes}
	return in
}

func (w *world) pollRegions() render.ImageAnswer {
	answer := render.ImageAnswer{Current: true, Regions: map[string][]glance.Image{}}
	maps.Copy(answer.Regions, w.remembered.regions)
	for _, region := range regions {
		if w.failing[region] {
			answer.Current = false
		} else {
			answer.Regions[region] = shuffled(w, w.sources.regions[region])
		}
	}
	w.remembered.regions = answer.Regions
	return answer
}

func (w *world) pollRegistry() render.ImageAnswer {
	if !w.failing[registry] {
		listing := &render.Listing{Tags: shuffled(w, w.sources.listing.Tags), Pushed: maps.Clone(w.sources.listing.Pushed)}
		if w.failing[keppel] {
			listing.Pushed, listing.PushedError = nil, "status 500"
		}
		w.remembered.listing = listing
	}
	return render.ImageAnswer{Current: !w.failing[registry], Listing: w.remembered.listing}
}

// record feeds a rendering back into the status, as the controller does.
func (w *world) record(out *render.Output) {
	status := &w.profile.Status
	status.ObservedGeneration = 1
	status.Sources, status.Retained, status.Expirations = out.Sources, out.Retained, out.Expirations
	status.Handled.AcceptShrink = w.profile.Annotations[v1alpha1.AcceptShrinkAnnotation]
}

func (w *world) imageSourceFails() bool {
	return w.failing[registry] || slices.ContainsFunc(regions, func(region string) bool { return w.failing[region] })
}

// pausedUpdates counts the updates that are paused, in either way.
func (w *world) pausedUpdates() (n int) {
	for _, update := range w.profile.Spec.MachineImageUpdates {
		if update.Paused || w.profile.Spec.MachineImagesPaused {
			n++
		}
	}
	return n
}

func (w *world) baseSpec() v1alpha1.CloudProfileSpec {
	spec := v1alpha1.CloudProfileSpec{
		Type: "ironcore-metal",
		Kubernetes: gardenv1beta1.KubernetesSettings{
			Versions: []gardenv1beta1.ExpirableVersion{supported(w.base.kubernetes)},
		},
		MachineTypes: []gardenv1beta1.MachineType{{Name: "small", Architecture: new("amd64")}},
		Regions:      []gardenv1beta1.Region{{Name: regions[0]}},
		MachineImages: []v1alpha1.MachineImage{
			{Name: static, Versions: []v1alpha1.MachineImageVersion{{ExpirableVersion: supported(w.base.static)}}},
			{Name: synced},
		},
	}
	if w.capabilities {
		spec.MachineTypes[0].Capabilities = gardenv1beta1.Capabilities{"architecture": {"amd64"}}
		spec.MachineCapabilities = []v1alpha1.CapabilityDefinition{
			{Name: "architecture", Values: []string{"amd64", "arm64"}},
			{Name: "feature", Values: []string{"sci", "usi"}},
			{Name: "inPlace", Values: []string{"true", "false"}},
		}
	}
	config, location := `"regionConfigs":[{"name":"north","server":"https://north.example"}]`,
		`"image":"base.example/os:1"`
	if w.glance {
		spec.Type, location = "openstack", `"regions":[{"name":"north","id":"from-base"}]`
		config = `"keystoneURL":"https://north.example/v3","constraints":{"floatingPools":[{"name":"pool"}],` +
			`"loadBalancerProviders":[{"name":"lb"}]}`
	}
	if w.noProvider {
		spec.Type, config = "other", config+`,"apiVersion":"other/v1"`
	}
	entry := func(image, version string) string {
		return fmt.Sprintf(`{"name":%q,"versions":[{"version":%q,%s}]}`, image, version, location)
	}
	entries, image := entry(static, w.base.static), &spec.MachineImages[1]
	if w.base.own {
		image.Versions = append(image.Versions, v1alpha1.MachineImageVersion{
			ExpirableVersion: supported(ownVersion), Architectures: []string{"amd64"},
		})
		entries += "," + entry(synced, ownVersion)
	}
	if pin := w.base.pin; pin != nil {
		image.Versions = append(image.Versions, *pin)
	}
	spec.ProviderConfig = &runtime.RawExtension{Raw: fmt.Appendf(nil, `{%s,"machineImages":[%s]}`, config, entries)}
	return spec
}

// ownVersion is in a minor that sources offer too, with patches on both sides.
const ownVersion = "3.0.1"

func supported(version string) gardenv1beta1.ExpirableVersion {
	return gardenv1beta1.ExpirableVersion{Version: version, Classification: new(gardenv1beta1.ClassificationSupported)}
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func shuffled[T any](w *world, list []T) []T {
	list = slices.Clone(list)
	w.rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	return list
}
