package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// renderer holds one rendering. out.Spec and config start as the base.
type renderer struct {
	Input
	spec  *v1alpha1.ManagedCloudProfileSpec
	out   Output
	order versionOrder

	live                           *gardenv1beta1.CloudProfileSpec
	config, baseConfig, liveConfig *providerconfig.Config

	policies policies
	// byPolicy are the versions that no doubtful answer of a source makes a policy deprecate or remove.
	byPolicy map[v1alpha1.VersionReference]bool
	// keepLastVersions makes each policy leave its image a version.
	keepLastVersions bool

	// why explains the versions that are deprecated or removed.
	why map[v1alpha1.VersionReference]string
	// blocked counts the versions that stay because their use is unknown.
	blocked int
	// undeclared are the versions that a grace period does not keep.
	undeclared map[v1alpha1.VersionReference]bool
	trace      trace
}

// Profile renders a profile.
func Profile(in Input) (*Output, error) {
	out, err := render(in, false)
	if err == nil && out.Clocks != nil && len(out.Spec.MachineImages) == 0 { // Gardener would refuse that
		return render(in, true)
	}
	return out, err
}

func render(in Input, keepLastVersions bool) (*Output, error) {
	r := &renderer{
		Input: in, spec: &in.Profile.Spec, order: versionOrder{}, keepLastVersions: keepLastVersions,
		why: map[v1alpha1.VersionReference]string{}, byPolicy: map[v1alpha1.VersionReference]bool{},
	}
	r.out.renderer, r.trace = r, newTrace()
	if err := r.load(); err != nil {
		return nil, err
	}
	r.loadPolicies()
	if r.Now.Before(r.GraceEnd) {
		r.out.GraceEnd, r.undeclared = r.GraceEnd, r.undeclaredVersions()
		r.wakeAt(r.GraceEnd)
	}
	if r.Offline {
		r.warnOfUnpublished()
	}
	r.machineImages()
	r.out.Spec = Defaulted(&r.out.Spec)
	r.keepNeeds()
	for _, image := range r.out.Spec.MachineImages {
		updatesImage := func(u v1alpha1.MachineImageUpdate) bool { return u.ImageName == image.Name }
		if slices.ContainsFunc(r.spec.MachineImageUpdates, updatesImage) {
			r.warnOfGaps(image)
		}
	}
	r.trace.imageProblems = len(r.out.Problems)
	if r.policies.rules[""] != nil {
		r.kubernetesByPolicy()
	} else {
		r.kubernetes()
	}
	if r.blocked > 0 {
		r.problem(ReasonUsageUnknown, "%s would be removed or given a date, but may be in use", count(r.blocked, "version"))
	}
	var err error
	if r.out.Spec.ProviderConfig, err = r.providerConfig(); err != nil {
		return nil, err
	}
	r.supportBastion()
	r.out.Changes, r.out.Amendments = r.changes(), r.amendments()
	r.out.Withdraws = r.withdraws()
	return &r.out, nil
}

func (r *renderer) decodeBase() (spec gardenv1beta1.CloudProfileSpec, err error) {
	base, err := json.Marshal(r.spec.CloudProfile)
	if err == nil {
		err = json.Unmarshal(base, &spec)
	}
	return spec, err
}

func (r *renderer) load() (err error) {
	if r.out.Spec, err = r.decodeBase(); err != nil {
		return fmt.Errorf("reading spec.cloudProfile: %w", err)
	}
	r.live = new(Defaulted(cmp.Or(r.Live, &gardenv1beta1.CloudProfileSpec{}))) // one from a file has no defaults
	// Another extension's providerConfig may have any shape, and is then left alone.
	if r.config, err = providerconfig.Parse(r.out.Spec.ProviderConfig); err != nil {
		if r.extension() != "" {
			return fmt.Errorf("spec.cloudProfile: %w", err)
		}
		r.config, r.liveConfig = &providerconfig.Config{}, &providerconfig.Config{}
	} else if r.liveConfig, err = providerconfig.Parse(r.live.ProviderConfig); err != nil {
		r.liveConfig = &providerconfig.Config{} // a hand edit, which this rendering reverts
	}
	r.baseConfig = &providerconfig.Config{MachineImages: slices.Clone(r.config.MachineImages)}
	return nil
}

// extension returns the API version of the providerConfig that the updates write, or "".
func (r *renderer) extension() (apiVersion string) {
	for _, update := range r.spec.MachineImageUpdates {
		apiVersion = cmp.Or(apiVersion, apiVersionOf(update.Provider))
	}
	return apiVersion
}

func apiVersionOf(p v1alpha1.ImageProvider) string {
	switch {
	case p.IroncoreMetal != nil:
		return providerconfig.IroncoreMetal
	case p.OpenStack != nil:
		return providerconfig.OpenStack
	default:
		return ""
	}
}

// machineImages renders the images of the base, then those of the updates, then
// what must stay of the others that are published.
func (r *renderer) machineImages() {
	sources := map[string][]*sourceVersions{}
	names := imageNames(r.out.Spec.MachineImages)
	for i, update := range r.spec.MachineImageUpdates {
		name := update.ImageName
		sv := r.sourceVersions(i, len(sources[name]))
		names, sources[name] = appendNew(names, name), append(sources[name], sv)
		if sv.paused {
			r.out.Paused = appendNew(r.out.Paused, name)
		}
	}
	if r.spec.MachineImagesPaused && r.Live != nil {
		r.freezeAll()
		return
	}
	var images []gardenv1beta1.MachineImage
	for _, name := range appendNew(names, imageNames(r.live.MachineImages)...) {
		image := findImage(r.out.Spec.MachineImages, name)
		if !slices.Contains(names, name) { // what stays for its users goes on updating them as it did
			image.UpdateStrategy = findImage(r.live.MachineImages, name).UpdateStrategy
		}
		switch own := sources[name]; {
		case own == nil:
			image.Versions = r.staticVersions(image)
		case !slices.ContainsFunc(own, func(sv *sourceVersions) bool { return !sv.paused }):
			image.Versions = r.pausedVersions(image)
		case r.policies.rules[name] != nil:
			image.Versions = r.policyVersions(image, own)
		default:
			image.Versions = r.syncedVersions(image, own)
		}
		if len(image.Versions) > 0 { // Gardener refuses an image without any
			images = append(images, image)
		}
	}
	r.out.Spec.MachineImages = images
}

// appendNew appends the names that the list lacks.
func appendNew(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}

func imageNames(images []gardenv1beta1.MachineImage) []string {
	names := make([]string, len(images))
	for i, image := range images {
		names[i] = image.Name
	}
	return names
}

// findImage returns the image of that name, or an empty one.
func findImage(images []gardenv1beta1.MachineImage, name string) gardenv1beta1.MachineImage {
	if i := slices.IndexFunc(images, func(image gardenv1beta1.MachineImage) bool { return image.Name == name }); i >= 0 {
		return images[i]
	}
	return gardenv1beta1.MachineImage{Name: name}
}

func (r *renderer) setEntries(image string, entries []providerconfig.Entry) {
	if len(entries)+len(r.config.Entries(image)) > 0 {
		r.config.SetEntries(image, entries)
	}
}

// providerConfig returns the base's providerConfig with the edits. The extensions
// refuse one that does not say what it is.
func (r *renderer) providerConfig() (*runtime.RawExtension, error) {
	base, extension := r.out.Spec.ProviderConfig, r.extension()
	switch unedited, err := providerconfig.Parse(base); {
	case err != nil, (extension == "" || base == nil) && reflect.DeepEqual(unedited, r.config):
		return base, nil
	case extension != "":
		r.config.APIVersion = cmp.Or(r.config.APIVersion, extension)
		r.config.Kind = cmp.Or(r.config.Kind, "CloudProfileConfig")
	default: // only published entries were added
		r.config.APIVersion = cmp.Or(r.config.APIVersion, r.liveConfig.APIVersion)
		r.config.Kind = cmp.Or(r.config.Kind, r.liveConfig.Kind)
	}
	return r.config.Encode()
}

func (r *renderer) problem(reason, format string, args ...any) {
	r.out.Problems = append(r.out.Problems, Problem{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// wakeAt notes a time after which the output will differ.
func (r *renderer) wakeAt(t time.Time) {
	if r.out.Next.IsZero() || t.Before(r.out.Next) {
		r.out.Next = t
	}
}

// refOf names a version of an image, or of Kubernetes if that is "".
func refOf(image, version string) v1alpha1.VersionReference {
	return v1alpha1.VersionReference{ImageName: image, Version: version}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
