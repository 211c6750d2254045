package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// Offers are what the sources of a ManagedCloudProfile have.
type Offers struct {
	// Images is the rendering of [Probe].
	Images *gardenv1beta1.CloudProfileSpec
	// KubernetesTags are the names in the repository's tag list.
	KubernetesTags []string
}

// Probe returns a profile that lists all that the image sources of m offer, and nothing else.
func Probe(m *v1alpha1.ManagedCloudProfile) *v1alpha1.ManagedCloudProfile {
	probe := m.DeepCopy()
	base := &probe.Spec.CloudProfile
	base.MachineImages, base.ProviderConfig, base.Bastion = nil, nil, nil
	for _, update := range probe.Spec.MachineImageUpdates {
		if update.Source.Glance != nil {
			update.Source.Glance.KeepLatest = -1
		}
	}
	return probe
}

// Propose gives the sources of m, which [AddSources] added, a policy and a template that continue what the base shows,
// and takes out of the base what they replace. Its notes say what stays there and why, and what else to look at.
func Propose(m *v1alpha1.ManagedCloudProfile, offers Offers, now time.Time) (notes []string, err error) {
	p := &proposal{spec: &m.Spec, offers: offers, now: now}
	if len(m.Spec.MachineImageUpdates) > 0 {
		err = p.image(m.Spec.MachineImageUpdates[0].ImageName)
	}
	if err == nil && m.Spec.KubernetesUpdate != nil {
		err = p.kubernetes()
	}
	return p.notes, err
}

type proposal struct {
	spec   *v1alpha1.ManagedCloudProfileSpec
	offers Offers
	now    time.Time
	notes  []string
}

func (p *proposal) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// remarks collects versions under what there is to say about them.
type remarks map[string][]string

func (r remarks) add(remark, version string) { r[remark] = append(r[remark], version) }

const (
	notOffered          = "stays in the base, since the source does not offer it"
	hasLifecycle        = "stays in the base, since its lifecycle has stages to come"
	hasOwnFields        = "stays in the base for its own %s; the policy dates it, and you remove it"
	needsClassification = "becomes deprecated, since an entry of the base without a classification or a date " +
		"would not count"
	keepsMapping  = "keeps its providerConfig entry in the base, since the source would not write the same"
	willBeCurrent = "is a preview, which the policy promotes after a week unless policy.hold names it"
)

func (p *proposal) noteAll(subject string, r remarks) {
	for _, remark := range slices.Sorted(maps.Keys(r)) {
		if versions := r[remark]; len(versions) == 1 {
			p.note("%s %s %s", subject, versions[0], remark)
		} else {
			p.note("each of %s %s %s", subject, strings.Join(versions, ", "), remark)
		}
	}
}

// handOver reports whether a policy can take over a version's classification and dates.
func (p *proposal) handOver(v gardenv1beta1.ExpirableVersion, offered bool, r remarks) bool {
	switch {
	case !offered:
		r.add(notOffered, v.Version)
		return false
	case hasComingStage(v, p.now):
		r.add(hasLifecycle, v.Version)
		return false
	default:
		return true
	}
}

// notePreviews names those that the user may have meant to stay previews.
func notePreviews(listed []version, offered func(string) bool, prefix v1alpha1.LinePrefix, r remarks) {
	for i, v := range listed {
		isOvertaken := slices.ContainsFunc(listed[i:], func(higher version) bool {
			return higher.isCurrent() && higher.line(prefix) == v.line(prefix)
		})
		isPreview := v.stage == gardenv1beta1.ClassificationPreview && len(v.Lifecycle) == 0
		if isPreview && v.parsed.Prerelease() == "" && offered(v.Version) && !isOvertaken {
			r.add(willBeCurrent, v.Version)
		}
	}
}

func (p *proposal) kubernetes() error {
	base := &p.spec.CloudProfile.Kubernetes
	listed := parseVersions(base.Versions, p.now)
	if len(listed) == 0 {
		return errors.New("it lists no Kubernetes version from which to derive a policy")
	}
	var tags []gardenv1beta1.ExpirableVersion
	offered := map[string]bool{}
	for _, tag := range p.offers.KubernetesTags {
		name := strings.TrimPrefix(tag, "v")
		tags, offered[name] = append(tags, gardenv1beta1.ExpirableVersion{Version: name}), true
	}
	if !slices.ContainsFunc(listed, func(v version) bool { return offered[v.Version] }) {
		return errNothingOffered("Kubernetes", listed, parseVersions(tags, p.now))
	}
	policy, highest := derivePolicy(listed, parseVersions(tags, p.now), v1alpha1.LineMinor), listed[len(listed)-1]
	for _, v := range listed {
		if v.isInService() {
			highest = v
		}
	}
	// Only the operator knows whether Gardener supports the next minor.
	policy.Versions += fmt.Sprintf(" <%d.%d", highest.parsed.Major(), highest.parsed.Minor()+1)
	policy.Line, p.spec.KubernetesUpdate.Policy = "", policy

	r := remarks{}
	notePreviews(listed, func(name string) bool { return offered[name] }, v1alpha1.LineMinor, r)
	base.Versions = slices.DeleteFunc(base.Versions, func(v gardenv1beta1.ExpirableVersion) bool {
		return p.handOver(v, offered[v.Version], r)
	})
	for i, v := range base.Versions {
		if v.Classification == nil && v.ExpirationDate == nil && len(v.Lifecycle) == 0 {
			base.Versions[i].Classification = new(gardenv1beta1.ClassificationDeprecated)
			r.add(needsClassification, v.Version)
		}
	}
	p.noteAll("Kubernetes", r)
	return nil
}

// errNothingOffered refuses what is most likely the wrong source, whose policy would retire every version.
func errNothingOffered(subject string, listed, offered []version) error {
	has := "no usable version at all"
	if len(offered) > 0 {
		has = "others, such as " + offered[len(offered)-1].Version
	}
	return fmt.Errorf("the source offers none of the listed versions of %s, such as %s, but %s",
		subject, listed[len(listed)-1].Version, has)
}
