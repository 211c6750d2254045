package render

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

// policies are a profile's release policies, by image. Kubernetes has the name "".
type policies struct {
	rules  map[string]*policy.Rules
	clocks map[string]map[string]time.Time
	// firstPass is when the passes before Now begin, or zero. An edit of one policy applies as soon as any is due.
	firstPass time.Time
}

// strategyOf returns how Gardener updates an image.
func strategyOf(base *v1alpha1.CloudProfileSpec, image string) policy.Strategy {
	for _, candidate := range base.MachineImages {
		if candidate.Name == image && candidate.UpdateStrategy != nil {
			return policy.Strategy(*candidate.UpdateStrategy)
		}
	}
	return policy.Major
}

func (r *renderer) loadPolicies() {
	p := &r.policies
	p.rules, p.clocks = map[string]*policy.Rules{}, map[string]map[string]time.Time{}
	for ref, start := range r.Clocks {
		if p.clocks[ref.ImageName] == nil {
			p.clocks[ref.ImageName] = map[string]time.Time{}
		}
		p.clocks[ref.ImageName][ref.Version] = start
	}
	var due []time.Time
	load := func(
		image string, spec *v1alpha1.ReleasePolicy, strategy policy.Strategy, live []*gardenv1beta1.ExpirableVersion,
	) {
		if spec == nil || p.rules[image] != nil {
			return
		}
		p.rules[image], _ = policy.Parse(field.NewPath("policy"), spec, strategy) // it is valid
		due, r.out.Clocks = append(due, p.rules[image].FirstDue(live, p.clocks[image])), Clocks{}
		if strategy == policy.Major {
			r.warn("image %s has the updateStrategy major, which is Gardener's default, so automatic updates ignore its "+
				"lines; set minor or patch in spec.cloudProfile.machineImages", image)
		}
	}
	for _, update := range r.spec.MachineImageUpdates {
		name := update.ImageName
		load(name, update.Policy, strategyOf(&r.spec.CloudProfile, name),
			expirables(findImage(r.live.MachineImages, name).Versions))
	}
	if update := r.spec.KubernetesUpdate; update != nil {
		load("", update.Policy, policy.Kubernetes, pointersTo(r.live.Kubernetes.Versions))
	}
	if r.GraceEnd.After(r.Since) {
		due = append(due, r.GraceEnd)
	}
	due = slices.DeleteFunc(due, time.Time.IsZero)
	if len(due) > 0 && !r.Since.IsZero() {
		p.firstPass = slices.MaxFunc([]time.Time{r.Since, slices.MinFunc(due, time.Time.Compare)}, time.Time.Compare)
	}
}

// policyVersion returns what is known of a version by its name. A source that offers it may know better.
func (r *renderer) policyVersion(image, name string) policy.Version {
	ref, release := refOf(image, name), r.order.releaseOf(name)
	v := policy.Version{Name: name, Release: name, Unusable: r.undeclared[ref]}
	v.PreRelease = r.order.hasPreviewLabel(name) || release.serial != ""
	if !v.PreRelease {
		v.Release = release.stableName()
	}
	if r.Usage != nil {
		v.Used, v.Custom = r.Usage.Versions[ref], r.Usage.Custom[ref]
	}
	return v
}

// fixedByBase returns the user's word on a version's classification, date or lifecycle, or nil. A date alone leaves
// the classification as it is published. base and live may be nil.
func fixedByBase(name string, base, live *gardenv1beta1.ExpirableVersion) *gardenv1beta1.ExpirableVersion {
	if base == nil || base.Classification == nil && base.ExpirationDate == nil && len(base.Lifecycle) == 0 {
		return nil
	}
	fixed := base.DeepCopy()
	fixed.Version = name
	if live != nil && len(base.Lifecycle) == 0 {
		fixed.Classification = cmp.Or(fixed.Classification, live.Classification)
	}
	return fixed
}

// policyInput returns all but the versions.
func (r *renderer) policyInput(image string, suspended policy.Suspension) policy.Input {
	return policy.Input{
		Rules: r.policies.rules[image], Clocks: r.policies.clocks[image], Suspended: suspended,
		UsageUnknown: r.Usage == nil, GraceEnd: r.GraceEnd,
		KeepLast: image == "" || r.keepLastVersions || r.Usage != nil && r.Usage.Images[image],
		Now:      r.Now, FirstPass: r.policies.firstPass, Forecast: r.Forecast,
	}
}

// takeResult adds what a policy has decided to the output, but for the versions themselves.
func (r *renderer) takeResult(image string, in policy.Input, result policy.Result) {
	r.trace.policyInputs[image] = in
	for _, v := range in.Versions {
		r.why[refOf(image, v.Name)] = result.Reasons[v.Name]
		r.byPolicy[refOf(image, v.Name)] = v.Offered || in.Suspended != ""
		if _, listed := result.Listed[v.Name]; listed && in.Suspended != "" {
			r.carry(refOf(image, v.Name))
		}
	}
	for release, start := range result.Clocks {
		r.out.Clocks[refOf(image, release)] = start
	}
	for _, t := range result.Transitions {
		r.out.Transitions = append(r.out.Transitions, Transition{refOf(image, t.Version), t.At, t.After, t.Reason})
	}
	for _, line := range result.Lines {
		line.ImageName = image
		r.out.Lines = append(r.out.Lines, line)
	}
	for _, name := range result.Retained {
		if in.Suspended == "" {
			r.out.Retained = append(r.out.Retained, refOf(image, name))
		}
	}
	for _, name := range result.Deferred {
		r.out.Deferred = append(r.out.Deferred, refOf(image, name))
	}
	for _, name := range result.Overruled {
		r.warn("%s is withdrawn, but stays as it is, because the base classifies it or the bastion needs it",
			Change{VersionReference: refOf(image, name)}.Subject())
	}
	if len(result.Unmatched) > 0 && in.Suspended == "" && !r.Offline { // otherwise the source may have them
		r.warn("policy.withdraw of %s names what is neither listed nor offered, and so is mistyped or no longer needed: %s",
			cmp.Or(image, "Kubernetes"), policy.Names(result.Unmatched))
	}
	r.out.Stranded = slices.Compact(slices.Sorted(slices.Values(append(r.out.Stranded, result.Stranded...))))
	r.blocked += result.Blocked
	if !result.Next.IsZero() {
		r.wakeAt(result.Next)
	}
	r.checkCandidates(image, in)
}

// checkCandidates reports a policy that admits nothing of what its source offers.
func (r *renderer) checkCandidates(image string, in policy.Input) {
	offered, example := 0, ""
	for _, v := range in.Versions {
		if v.Offered && !v.PreRelease && in.Rules.Admits(r.order.parse(v.Release)) {
			return
		}
		if v.Offered {
			offered, example = offered+1, v.Name
		}
	}
	if offered > 0 {
		r.problem(ReasonNoCandidate, "the policy of %s admits none of the %s on offer, such as %s: each is outside "+
			"policy.versions, or has a suffix and no version annotation that names a release",
			cmp.Or(image, "Kubernetes"), count(offered, "version"), example)
	}
}

// decided returns a version's entry after a policy, and whether it is listed.
func decided(v policy.Version, in policy.Input, result policy.Result) (gardenv1beta1.ExpirableVersion, bool) {
	entry, listed := result.Listed[v.Name]
	if listed && in.Suspended != "" && result.Reasons[v.Name] == "" {
		return *v.Live, true // in whichever notation
	}
	return entry, listed
}

// unclassifyOthers leaves one supported version in a minor, as Gardener demands: the user's, or else the highest of
// those that are preferred, or of all. The others act as supported without counting.
func (r *renderer) unclassifyOthers(
	image string, versions []*gardenv1beta1.ExpirableVersion, byUser, preferred map[string]bool,
) {
	winners := map[[2]uint64]string{}
	for _, mayWin := range []map[string]bool{byUser, preferred, nil} {
		for _, v := range slices.Backward(versions) {
			if validation.ClaimsSupport(*v) && (mayWin == nil || mayWin[v.Version]) {
				winners[r.minorOf(v)] = cmp.Or(winners[r.minorOf(v)], v.Version)
			}
		}
	}
	named := map[string]*gardenv1beta1.ExpirableVersion{}
	for _, v := range versions {
		named[v.Version] = v
	}
	for _, v := range versions {
		winner := winners[r.minorOf(v)]
		switch {
		case !validation.ClaimsSupport(*v), v.Version == winner, byUser[v.Version]:
			continue
		case len(v.Lifecycle) == 0:
			v.Classification = nil
		case is(named[winner], gardenv1beta1.ClassificationSupported):
			*v = withoutLifecycle(*v, r.Now) // it has outlasted an outage
		default:
			continue // Gardener takes several lifecycles
		}
		r.why[refOf(image, v.Version)] = "Gardener allows one supported version in a minor, and that is " + winner
	}
}

// withoutLifecycle keeps a version's expiry, and its present stage unless that is supported.
func withoutLifecycle(v gardenv1beta1.ExpirableVersion, now time.Time) gardenv1beta1.ExpirableVersion {
	plain := gardenv1beta1.ExpirableVersion{Version: v.Version, ExpirationDate: ExpiryOf(v)}
	switch stage := stageAt(v, now); {
	case stage == gardenv1beta1.ClassificationPreview, stage == gardenv1beta1.ClassificationUnavailable:
		plain.Classification = new(gardenv1beta1.ClassificationPreview)
	case stage != gardenv1beta1.ClassificationSupported:
		plain.Classification = new(gardenv1beta1.ClassificationDeprecated)
	}
	return plain
}

func isClassifiedBy(base *gardenv1beta1.ExpirableVersion) bool {
	return base != nil && (base.Classification != nil || len(base.Lifecycle) > 0)
}

func (r *renderer) warn(format string, args ...any) {
	r.out.Warnings = append(r.out.Warnings, fmt.Sprintf(format, args...))
}
