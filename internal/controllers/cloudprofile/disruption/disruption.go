// Package disruption finds the Shoots that a change to their CloudProfile disrupts. It does no I/O.
package disruption

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
)

// A Disruption is one thing that a change does to some Shoots.
type Disruption struct {
	Cause
	// Shoots are sorted, as namespace/name.
	Shoots []string `json:"shoots"`
}

// A Cause is what is taken away, or expires sooner.
type Cause struct {
	// Kind is MachineType, VolumeType, Region, Zone, Version or Expiry.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Reason is a sentence.
	Reason string `json:"reason"`
}

// Find returns what planned does to the Shoots that live does not. live is nil if it is unknown.
func Find(live, planned *gardenv1beta1.CloudProfileSpec, shoots []usage.Member, now time.Time) []Disruption {
	before, after := newProfile(live), newProfile(planned)
	found := map[Cause][]string{}
	for _, shoot := range shoots {
		causes := after.lacks(shoot)
		if live != nil {
			had := before.lacks(shoot)
			causes = slices.DeleteFunc(causes, func(c Cause) bool { return slices.Contains(had, c) })
			causes = append(causes, expiresSooner(before, after, shoot, now)...)
		}
		for _, cause := range causes {
			found[cause] = append(found[cause], shoot.Namespace+"/"+shoot.Name)
		}
	}
	var all []Disruption
	byReason := func(a, b Cause) int { return cmp.Compare(a.Reason, b.Reason) }
	for _, cause := range slices.SortedFunc(maps.Keys(found), byReason) {
		all = append(all, Disruption{cause, sets.List(sets.New(found[cause]...))})
	}
	return all
}

// A profile is a spec, by name.
type profile struct {
	machineTypes map[string]gardenv1beta1.MachineType
	volumeTypes  map[string]gardenv1beta1.VolumeType
	regions      map[string]gardenv1beta1.Region
	versions     map[v1alpha1.VersionReference]gardenv1beta1.MachineImageVersion
}

func newProfile(spec *gardenv1beta1.CloudProfileSpec) profile {
	spec = cmp.Or(spec, &gardenv1beta1.CloudProfileSpec{})
	p := profile{
		machineTypes: byName(spec.MachineTypes, func(t gardenv1beta1.MachineType) string { return t.Name }),
		volumeTypes:  byName(spec.VolumeTypes, func(t gardenv1beta1.VolumeType) string { return t.Name }),
		regions:      byName(spec.Regions, func(r gardenv1beta1.Region) string { return r.Name }),
		versions:     map[v1alpha1.VersionReference]gardenv1beta1.MachineImageVersion{},
	}
	for _, image := range spec.MachineImages {
		for _, v := range image.Versions {
			p.versions[v1alpha1.VersionReference{ImageName: image.Name, Version: v.Version}] = v
		}
	}
	for _, v := range spec.Kubernetes.Versions {
		p.versions[v1alpha1.VersionReference{Version: v.Version}] = gardenv1beta1.MachineImageVersion{ExpirableVersion: v}
	}
	return p
}

func byName[T any](items []T, name func(T) string) map[string]T {
	named := make(map[string]T, len(items))
	for _, item := range items {
		named[name(item)] = item
	}
	return named
}

type causes []Cause

func (c *causes) add(kind, name, format string, args ...any) {
	*c = append(*c, Cause{kind, name, fmt.Sprintf(format, args...)})
}

// lacks returns what a Shoot uses, and neither the profile nor the Shoot's NamespacedCloudProfile offers.
func (p profile) lacks(shoot usage.Member) (c causes) {
	region, exists := p.regions[shoot.Spec.Region]
	if !exists && shoot.Spec.Region != "" {
		c.add("Region", shoot.Spec.Region, "region %s is taken away", shoot.Spec.Region)
	}
	for _, worker := range shoot.Spec.Provider.Workers {
		p.checkMachine(&c, shoot.Child, worker.Machine)
		for _, name := range worker.VolumeTypes() {
			p.checkVolume(&c, shoot.Child, name)
		}
		if exists {
			checkZones(&c, region, worker)
		}
		p.checkFlavors(&c, shoot.Child, worker)
		p.checkKubelet(&c, worker, cmp.Or(worker.Kubernetes.Version, shoot.Spec.Kubernetes.Version))
	}
	for _, ref := range shoot.Versions() {
		if _, listed := p.versions[ref]; !listed && shoot.Child.Version(ref) == nil {
			c.add("Version", subject(ref), "%s is taken away", subject(ref))
		}
	}
	return c
}

func (p profile) checkMachine(c *causes, child *usage.ChildSpec, machine usage.Machine) {
	switch t, exists := p.machineTypes[machine.Type]; {
	case machine.Type == "", child.MachineType(machine.Type) != nil:
	case !exists:
		c.add("MachineType", machine.Type, "machine type %s is taken away", machine.Type)
	case t.Usable != nil && !*t.Usable:
		c.add("MachineType", machine.Type, "machine type %s is no longer usable", machine.Type)
	case t.Architecture != nil && machine.Architecture != "" && *t.Architecture != machine.Architecture:
		c.add("MachineType", machine.Type, "machine type %s is no longer %s", machine.Type, machine.Architecture)
	}
}

func (p profile) checkVolume(c *causes, child *usage.ChildSpec, name string) {
	switch t, exists := p.volumeTypes[name]; {
	case child.HasVolumeType(name):
	case !exists:
		c.add("VolumeType", name, "volume type %s is taken away", name)
	case t.Usable != nil && !*t.Usable:
		c.add("VolumeType", name, "volume type %s is no longer usable", name)
	}
}

func checkZones(c *causes, region gardenv1beta1.Region, worker usage.Worker) {
	for _, name := range worker.Zones {
		i := slices.IndexFunc(region.Zones, func(zone gardenv1beta1.AvailabilityZone) bool { return zone.Name == name })
		if i < 0 {
			c.add("Zone", name, "zone %s of region %s is taken away", name, region.Name)
			continue
		}
		if t := worker.Machine.Type; slices.Contains(region.Zones[i].UnavailableMachineTypes, t) {
			c.add("MachineType", t, "machine type %s becomes unavailable in zone %s", t, name)
		}
		for _, t := range worker.VolumeTypes() {
			if slices.Contains(region.Zones[i].UnavailableVolumeTypes, t) {
				c.add("VolumeType", t, "volume type %s becomes unavailable in zone %s", t, name)
			}
		}
	}
}

// checkFlavors and checkKubelet matter since Gardener's maintenance takes a version that does not fit a
// pool for expired.
func (p profile) checkFlavors(c *causes, child *usage.ChildSpec, worker usage.Worker) {
	ref, name := worker.Image(), worker.Machine.Type
	capabilities := p.machineTypes[name].Capabilities
	if own := child.MachineType(name); own != nil {
		capabilities = own.Capabilities
	}
	if !policy.FitsMachine(p.versions[ref].CapabilityFlavors, capabilities) {
		c.add("Version", subject(ref), "%s no longer has a flavor that fits machine type %s", subject(ref), name)
	}
}

func (p profile) checkKubelet(c *causes, worker usage.Worker, kubelet string) {
	ref := worker.Image()
	limit := p.versions[ref].KubeletVersionConstraint
	if limit == nil {
		return
	}
	constraint, badConstraint := semver.NewConstraint(*limit)
	version, badVersion := semver.NewVersion(kubelet)
	if badConstraint == nil && badVersion == nil && !constraint.Check(version) {
		c.add("Version", subject(ref), "%s no longer admits kubelet %s", subject(ref), kubelet)
	}
}

func expiresSooner(before, after profile, shoot usage.Member, now time.Time) (c causes) {
	for _, ref := range shoot.Versions() {
		published, listed := before.versions[ref]
		was, is := render.ExpiryOf(published.ExpirableVersion), render.ExpiryOf(after.versions[ref].ExpirableVersion)
		stage := render.StageName(after.versions[ref].ExpirableVersion, now)
		isOut := stage == string(gardenv1beta1.ClassificationUnavailable) ||
			stage == string(gardenv1beta1.ClassificationExpired) && is == nil
		switch own := shoot.Child.Version(ref); {
		case !listed, own != nil && own.ExpirationDate != "":
		case isOut && stage != render.StageName(published.ExpirableVersion, now):
			c.add("Expiry", subject(ref), "%s becomes %s at once, by its lifecycle", subject(ref), stage)
		case is == nil:
		case was == nil:
			c.add("Expiry", subject(ref), "%s expires at %s, and had no date", subject(ref), is.UTC().Format(time.RFC3339))
		case is.Before(was):
			c.add("Expiry", subject(ref), "%s expires at %s, and not at %s", subject(ref),
				is.UTC().Format(time.RFC3339), was.UTC().Format(time.RFC3339))
		}
	}
	return c
}

func subject(ref v1alpha1.VersionReference) string {
	return render.Change{VersionReference: ref}.Subject()
}
