package conformance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
)

// A landscape is a world under release policies, with real Shoots.
type landscape struct {
	*history
	tenants
	seen counts

	strategy gardenv1beta1.MachineImageUpdateStrategy
	// policies has one for the synced image and one for Kubernetes. Each applies unless it is off.
	policies map[string]*v1alpha1.ReleasePolicy
	off      map[string]bool
	// These are added to the world's base.
	baseImages     map[string]v1alpha1.MachineImageVersion
	baseKubernetes *gardenv1beta1.ExpirableVersion
	bastion        *gardenv1beta1.Bastion

	// releases are all that were ever made, of the image and of Kubernetes.
	releases map[string][]string
	tags     []string // of Kubernetes
	// lastTags are the last answer since the restart.
	lastTags []string

	annotation string // the CloudProfile's clocks
	previews   map[v1alpha1.VersionReference]previewClock
	next       time.Time
	backup     *backup
	// absent are Shoots that a restore has yet to bring back.
	absent []*gardenv1beta1.Shoot
}

type backup struct {
	live       *gardenv1beta1.CloudProfile
	annotation string
	previews   map[v1alpha1.VersionReference]previewClock
}

// counts say how often each thing has happened.
type counts map[string]int

var policySetups = []setup{
	{}, {glance: true}, {capabilities: true}, {glance: true, capabilities: true}, {noProvider: true},
}

var strategies = []gardenv1beta1.MachineImageUpdateStrategy{"patch", "minor", "major"}

// newLandscape must run in a synctest bubble, whose clock it moves for Gardener.
func newLandscape(t *testing.T, seed uint64) *landscape {
	s := policySetups[seed%uint64(len(policySetups))]
	w := &world{
		setup: s, rand: rand.New(rand.NewPCG(seed, 1)), flag: s.capabilities, now: time.Now().UTC(),
		profile: &v1alpha1.ManagedCloudProfile{ObjectMeta: metav1.ObjectMeta{Name: "garden"}},
		base:    base{static: "1.0.0", kubernetes: "1.30.0"}, failing: map[string]bool{},
		sources: sources{listing: &render.Listing{}, regions: map[string][]glance.Image{}},
	}
	l := &landscape{
		history: &history{world: w, t: t}, seen: counts{}, strategy: strategies[seed%uint64(len(strategies))],
		policies: map[string]*v1alpha1.ReleasePolicy{synced: {}, kubernetes: {Versions: ">=1.29"}},
		off:      map[string]bool{synced: w.rand.IntN(4) == 0, kubernetes: w.rand.IntN(6) == 0},
		releases: map[string][]string{}, previews: map[v1alpha1.VersionReference]previewClock{},
		baseImages: map[string]v1alpha1.MachineImageVersion{},
	}
	time.Sleep(time.Millisecond) // for Gardener a version expires only after its date
	w.profile.Spec.MachineImageUpdates = []v1alpha1.MachineImageUpdate{ociUpdate()}
	if s.glance {
		w.profile.Spec.MachineImageUpdates = []v1alpha1.MachineImageUpdate{
			glanceUpdate("amd64"), glanceUpdate("arm64"),
		}[:oneOf(w, 1, 2, 2)]
	}
	if s.noProvider {
		w.profile.Spec.MachineImageUpdates[0].Provider = v1alpha1.ImageProvider{}
	}
	l.tell("%+v, updateStrategy %s, %d updates, policies off: %v", s, l.strategy, len(w.profile.Spec.MachineImageUpdates),
		l.off)
	l.seen["updateStrategy "+string(l.strategy)]++
	for range 2 + w.rand.IntN(4) {
		l.tell("%s; %s; %s", l.releaseImage(), l.releaseKubernetes(), l.editPolicy())
	}
	return l
}

func (l *landscape) tell(format string, args ...any) {
	l.story = append(l.story, l.now.Format(time.RFC3339Nano)+" "+fmt.Sprintf(format, args...))
}

func (l *landscape) moveClock(to time.Time) {
	time.Sleep(to.Sub(l.now))
	l.now = to
}

// policy returns the policy that applies to an image or to Kubernetes, or nil.
func (l *landscape) policy(image string) *v1alpha1.ReleasePolicy {
	if l.off[image] {
		return nil
	}
	return l.policies[image]
}

// input is the world's, with policies, Shoots and the tags of Kubernetes.
func (l *landscape) input() render.Input {
	in := l.world.input()
	spec := &in.Profile.Spec
	for i := range spec.MachineImageUpdates {
		spec.MachineImageUpdates[i].Policy = l.policy(synced).DeepCopy()
	}
	if !l.failing[component] {
		l.lastTags = shuffled(l.world, l.tags)
	}
	if policy := l.policy(kubernetes); policy != nil {
		spec.KubernetesUpdate = &v1alpha1.KubernetesUpdate{
			OCI: &v1alpha1.OCIRepository{Registry: "registry.example", Repository: "kube-apiserver"}, Policy: policy.DeepCopy(),
		}
		in.Kubernetes.Tags = l.lastTags
	}
	l.addToBase(&spec.CloudProfile)
	in.Clocks = render.ParseClocks(l.annotation)
	if in.Usage != nil {
		var err error
		if in.Usage, err = usage.FromCluster(context.Background(), tenantReader{tenants: l.tenants},
			l.profile.Name); err != nil {
			l.fatalf("reading usage: %v", err)
		}
	}
	return in
}

func (l *landscape) addToBase(spec *v1alpha1.CloudProfileSpec) {
	spec.Bastion = l.bastion
	spec.Kubernetes.Versions[0].Classification = nil
	if pin := l.baseKubernetes; pin != nil && l.policy(kubernetes) != nil {
		spec.Kubernetes.Versions = []gardenv1beta1.ExpirableVersion{*pin}
	}
	image := &spec.MachineImages[1]
	image.UpdateStrategy = new(l.strategy)
	for _, name := range slices.Sorted(maps.Keys(l.baseImages)) {
		image.Versions = append(image.Versions, l.baseImages[name])
	}
	arm := gardenv1beta1.MachineType{Name: "arm", Architecture: new("arm64")}
	secure := gardenv1beta1.MachineType{Name: "secure", Architecture: new("amd64")}
	if l.capabilities {
		arm.Capabilities = gardenv1beta1.Capabilities{"architecture": {"arm64"}}
		secure.Capabilities = gardenv1beta1.Capabilities{"architecture": {"amd64"}, "inPlace": {"true"}}
	}
	spec.MachineTypes = append(spec.MachineTypes, arm, secure)
}

// An offer is a release as the sources have it.
type offer struct {
	versions      []string // the release's own name and those of its variants, as far as they can be listed
	architectures []string
	lagging       bool // in some region
}

// offers returns the releases that the sources have, without pre-releases.
func (l *landscape) offers(image string) map[string]offer {
	offers := map[string]offer{}
	add := func(version, architecture string, lagging bool) {
		if release := releaseOf(version); !isPrerelease(release) {
			o := offers[release]
			offers[release] = offer{append(o.versions, version), append(o.architectures, architecture), o.lagging || lagging}
		}
	}
	switch {
	case image == kubernetes:
		for _, tag := range l.tags {
			if version := strings.TrimPrefix(tag, "v"); strings.HasPrefix(version, "1.") {
				add(version, "", false)
			}
		}
	case l.glance:
		found := map[string]int{}
		for _, region := range regions {
			for _, image := range l.sources.regions[region] {
				found[image.Name]++
			}
		}
		for name, n := range found {
			parts := strings.Split(name, "-")
			add(parts[1], parts[0], n < len(regions))
		}
	default:
		for _, tag := range l.sources.listing.Tags {
			add(strings.Replace(tag.Name, "_", "+", 1), tag.Architecture, false)
			if l.flag && tag.Version != "" && !isPrerelease(releaseOf(tag.Name)) {
				add(tag.Version, tag.Architecture, false)
			}
		}
	}
	return offers
}

// releaseOf returns the release of a variant, and any other version itself.
func releaseOf(version string) string {
	return strings.TrimSuffix(strings.TrimSuffix(version, "-usi"), "-arm")
}

func isPrerelease(release string) bool { return strings.Contains(release, "-") }

// state describes a version for a history.
func state(v *gardenv1beta1.ExpirableVersion) string {
	if v == nil {
		return "unlisted"
	}
	text := string(ptr.Deref(v.Classification, "unclassified"))
	if v.ExpirationDate != nil {
		text += " until " + v.ExpirationDate.UTC().Format(time.RFC3339)
	}
	for _, stage := range v.Lifecycle {
		text += fmt.Sprintf(" (%s from %v)", stage.Classification, stage.StartTime)
	}
	return text
}

func nameOf(image string) string { return cmp.Or(image, "Kubernetes") }
