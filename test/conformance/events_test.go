package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

// events are what can happen to a world, with their weights. Each says what it did.
var events = []struct {
	weight int
	happen func(*world) string
}{
	{10, (*world).push}, {4, (*world).deleteImages}, {2, (*world).confirmShrink},
	{4, (*world).fail}, {4, (*world).heal}, {3, (*world).restart},
	{3, (*world).togglePause}, {4, (*world).moveWindow}, {2, (*world).changeFilters},
	{5, (*world).addShoot}, {2, (*world).removeShoot},
	{4, (*world).editBase}, {1, (*world).deleteProfile}, {4, (*world).wait},
	{1, (*world).restore}, {2, (*world).releaseKubernetes}, {1, (*world).toggleKubernetesUpdate},
}

func (w *world) step() string {
	var lots []int
	for i, event := range events {
		lots = append(lots, slices.Repeat([]int{i}, event.weight)...)
	}
	return events[oneOf(w, lots...)].happen(w)
}

// push adds an image, or replaces one. Versions are few, so that they meet in minors.
func (w *world) push() string {
	short := fmt.Sprintf("%d.%d", 1+w.rand.IntN(5), w.rand.IntN(2))
	version, architecture := fmt.Sprintf("%s.%d", short, w.rand.IntN(3)), oneOf(w, "amd64", "amd64", "arm64")
	w.serial++
	if w.glance {
		name, where := architecture+"-"+oneOf(w, version, version, short)+"-c0ffee",
			shuffled(w, regions)[:oneOf(w, 1, 2, 3, 3)]
		for _, region := range where {
			image := glance.Image{ID: fmt.Sprint(region, "-", w.serial), Name: name, CreatedAt: w.now}
			w.sources.regions[region] = append(w.sources.regions[region], image)
		}
		return fmt.Sprint("upload ", name, " to ", where)
	}
	tag := oci.Tag{
		Name: oneOf(w, version, short, version+"_build", version+"-sci", version+"-usi", version+"-"+architecture,
			short+"-a_b_c", "latest"),
		Image: oci.Image{
			Architecture: oneOf(w, architecture, architecture, architecture, "x86_64", "aarch64", "riscv64"),
			Version:      oneOf(w, version, version, version, short, ""),
			FeatureSet:   oneOf(w, "sci", "sci,_usi", "_usi,log", ""),
		},
	}
	if w.rand.IntN(6) == 0 {
		tag.Index, tag.Architecture, tag.Entries = true, "", []oci.Image{{Architecture: "arm64"}, {Architecture: "amd64"}}
	}
	listing := w.sources.listing
	listing.Tags = append(slices.DeleteFunc(listing.Tags, func(t oci.Tag) bool { return t.Name == tag.Name }), tag)
	listing.Pushed[tag.Name] = oneOf(w, w.now, w.now, w.now, time.Time{})
	return fmt.Sprintf("push %s: %s %s %s, index %t", tag.Name, tag.Architecture, tag.Version, tag.FeatureSet, tag.Index)
}

func (w *world) deleteImages() string {
	percent := oneOf(w, 15, 15, 40, 100)
	doomed := func() bool { return w.rand.IntN(100) < percent }
	w.sources.listing.Tags = slices.DeleteFunc(w.sources.listing.Tags, func(oci.Tag) bool { return doomed() })
	for _, region := range regions[:oneOf(w, 1, 3)] {
		w.sources.regions[region] = slices.DeleteFunc(w.sources.regions[region], func(glance.Image) bool { return doomed() })
	}
	return fmt.Sprintf("delete %d%% of the images", percent)
}

func (w *world) confirmShrink() string {
	w.serial++
	w.profile.Annotations = map[string]string{v1alpha1.AcceptShrinkAnnotation: strconv.Itoa(w.serial)}
	return "confirm that sources have shrunk"
}

func (w *world) fail() string {
	part := oneOf(w, registry, registry, keppel)
	if w.glance {
		part = oneOf(w, regions...)
	}
	part = oneOf(w, part, part, part, component, shootList)
	w.failing[part] = true
	return part + " fails"
}

func (w *world) heal() string {
	w.failing = map[string]bool{}
	return "all faults end"
}

// restart forgets the answers. Without declared capabilities the flag stays off
// for ironcore-metal, since it is not known whether the extension takes flavors then.
func (w *world) restart() string {
	w.remembered = sources{}
	if (w.capabilities || w.glance || w.noProvider) && w.rand.IntN(3) == 0 {
		w.flag = !w.flag
	}
	return fmt.Sprint("restart with capabilities ", w.flag)
}

func (w *world) update() *v1alpha1.MachineImageUpdate {
	updates := w.profile.Spec.MachineImageUpdates
	return &updates[w.rand.IntN(len(updates))]
}

func (w *world) togglePause() string {
	switch {
	case w.pausedUpdates() > 0:
		return w.resume()
	case w.rand.IntN(3) == 0:
		w.profile.Spec.MachineImagesPaused = true
		return "pause all images"
	default:
		w.update().Paused = true
		return "pause an update"
	}
}

func (w *world) resume() string {
	w.profile.Spec.MachineImagesPaused = false
	for i := range w.profile.Spec.MachineImageUpdates {
		w.profile.Spec.MachineImageUpdates[i].Paused = false
	}
	return "resume"
}

func (w *world) moveWindow() string {
	offset, keep := oneOf(w, 0, 0, 0, 1, 2, 9), oneOf(w, -1, 0, 1, 2, 4)
	source := w.update().Source
	if w.glance {
		source.Glance.VersionOffset, source.Glance.KeepLatest = offset, keep
	} else {
		source.OCI.VersionOffset, source.OCI.KeepLatest = offset, keep
	}
	return fmt.Sprintf("set offset %d, keep %d", offset, keep)
}

func (w *world) changeFilters() string {
	source := w.update().Source
	if w.glance {
		source.Glance.ExpireAfter = oneOf[v1alpha1.Duration](w, "", "1h", "2400h")
		return fmt.Sprint("set expireAfter ", source.Glance.ExpireAfter)
	}
	gc := &v1alpha1.GarbageCollection{
		Enabled: oneOf(w, true, true, false), MaxAge: oneOf[v1alpha1.Duration](w, "", "240h"),
	}
	w.profile.Spec.GarbageCollection = gc
	source.OCI.LooseVersions, source.OCI.IncludeIndexes = oneOf(w, true, false), oneOf(w, true, false)
	return fmt.Sprintf("set clean-up %v, loose %t, indexes %t", *gc, source.OCI.LooseVersions, source.OCI.IncludeIndexes)
}

func (w *world) addShoot() string {
	if w.live == nil {
		return "nothing"
	}
	ref := oneOf(w, list(&w.live.Spec).refs...)
	w.used[ref] = true
	return fmt.Sprint("a Shoot uses ", ref)
}

func (w *world) removeShoot() string {
	if len(w.used) == 0 {
		return "nothing"
	}
	ref := oneOf(w, slices.DeleteFunc(list(&w.live.Spec).refs, func(ref v1alpha1.VersionReference) bool {
		return !w.used[ref]
	})...)
	delete(w.used, ref)
	return fmt.Sprint("no Shoot uses ", ref)
}

func (w *world) editBase() string {
	w.base = base{
		own: oneOf(w, true, false), static: oneOf(w, "1.0.0", "1.0.1", "2.0.0"),
		kubernetes: oneOf(w, "1.30.0", "1.30.1", "1.31.0"),
	}
	did := fmt.Sprintf("set the base to %+v", w.base)
	if w.live == nil {
		return did
	}
	ref := oneOf(w, list(&w.live.Spec).refs...)
	if ref.ImageName != synced || ref.Version == ownVersion {
		return did
	}
	w.base.pin = &v1alpha1.MachineImageVersion{ExpirableVersion: gardenv1beta1.ExpirableVersion{
		Version: ref.Version, ExpirationDate: oneOf(w, nil, &metav1.Time{Time: w.now.Add(99 * day)}),
		Classification: oneOf(w, nil, new(gardenv1beta1.ClassificationPreview), new(gardenv1beta1.ClassificationDeprecated),
			new(gardenv1beta1.ClassificationSupported)),
	}}
	w.base.own = false // the user would not support two versions of a minor
	return did + " and pin " + describe(w.base.pin.ExpirableVersion)
}

// deleteProfile leaves only the status to remember dates by. Gardener allows it once no Shoot is left.
func (w *world) deleteProfile() string {
	w.live, w.base.pin, w.used = nil, nil, map[v1alpha1.VersionReference]bool{}
	return "delete the Shoots and the CloudProfile"
}

func (w *world) restore() string {
	w.graceEnd = w.now.Add(day)
	return "a restore begins a grace period"
}

func (w *world) wait() string {
	d := oneOf(w, time.Minute, 6*day, 40*day)
	w.now = w.now.Add(d)
	return fmt.Sprint("wait ", d)
}

func (w *world) releaseKubernetes() string {
	w.sources.kubernetes = []oci.KubernetesVersion{{Version: "1.30.5", Classification: "supported"}}
	for range w.rand.IntN(6) {
		w.sources.kubernetes = append(w.sources.kubernetes, oci.KubernetesVersion{
			Version:        fmt.Sprintf("1.%d.%d", 30+w.rand.IntN(3), w.rand.IntN(3)),
			Classification: oneOf(w, "", "preview", "supported", "supported", "deprecated", "expired"),
			ExpirationDate: oneOf(w, time.Time{}, time.Time{}, w.now.Add(-day), w.now.Add(10*day)),
		})
	}
	return fmt.Sprint("release Kubernetes ", w.sources.kubernetes)
}

func (w *world) toggleKubernetesUpdate() string {
	w.profile.Spec.KubernetesUpdate = oneOf(w, nil, &v1alpha1.KubernetesUpdate{
		ExpirationThreshold: oneOf[v1alpha1.Duration](w, "", "120h"),
		LandscapeSetup: v1alpha1.LandscapeSetup{
			OCI: v1alpha1.OCIRepository{Registry: "ocm.example", Repository: "setup"}, Provider: "p",
		},
	})
	return fmt.Sprint("set kubernetesUpdate ", w.profile.Spec.KubernetesUpdate != nil)
}
