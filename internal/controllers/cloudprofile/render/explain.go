package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
)

// A trace is what a rendering has worked out on the way, from which [Output.Explain] reads its reasons.
type trace struct {
	// sources has an entry for each update.
	sources []*sourceVersions
	// policyInputs are by image. Kubernetes has the name "".
	policyInputs map[string]policy.Input
	// imageProblems counts the problems that came before those of Kubernetes.
	imageProblems int
	// kept names what versions have only because their Shoots need it.
	kept map[v1alpha1.VersionReference][]string
}

func newTrace() trace {
	return trace{policyInputs: map[string]policy.Input{}, kept: map[v1alpha1.VersionReference][]string{}}
}

func (t *trace) keep(ref v1alpha1.VersionReference, kept needs) {
	for _, part := range kept.describe(ref.Version) {
		t.kept[ref] = append(t.kept[ref], strings.TrimSuffix(part, " in "+ref.Version))
	}
}

// A Question asks about a version.
type Question struct {
	// Version may be written loosely, or be the name of a tag or of an image in Glance.
	Version string
	// Image, if set, is the only image to look in, or "kubernetes".
	Image string
	// Failures say, by image, why sources have not answered. Kubernetes has the name "".
	Failures map[string][]string
}

// An Answer is about one version of one image, or says that there is none. It may hold text from a source.
type Answer struct {
	Headline  string
	Sentences []string
}

// Explain answers for each image that knows the version, and for Kubernetes. The rendering must have had a forecast.
func (o *Output) Explain(q Question) ([]Answer, error) {
	images, err := o.renderer.imagesToSearch(q.Image)
	if err != nil {
		return nil, err
	}
	var answers []Answer
	var searched []*catalog
	for _, image := range images {
		c := o.renderer.newCatalog(image, q.Failures[image])
		for _, name := range c.find(q.Version) {
			answers = append(answers, c.explain(name))
		}
		searched = append(searched, c)
	}
	unknown := Answer{Headline: q.Version + " is not listed, and no source is known to offer it."}
	for _, c := range searched {
		switch {
		case len(answers) == 0:
			unknown.Sentences = append(unknown.Sentences, c.describeSearch(q.Version)...)
		case len(c.failures) > 0 && len(c.find(q.Version)) == 0:
			answers = append(answers, Answer{c.title() + " may have it too, but its source has not answered.",
				c.describeSearch(q.Version)})
		}
	}
	if len(answers) == 0 {
		return []Answer{unknown}, nil
	}
	return answers, nil
}

// An explanation is an answer while it is being written.
type explanation struct {
	*catalog
	ref v1alpha1.VersionReference
	// listed, base and published are the version's entries, or nil.
	listed, base, published *gardenv1beta1.ExpirableVersion
	sentences               []string
	// triggers say what would change the answer, besides time.
	triggers []string
}

func (e *explanation) say(format string, args ...any) {
	e.sentences = append(e.sentences, fmt.Sprintf(format, args...))
}

func (e *explanation) addTrigger(format string, args ...any) {
	e.triggers = append(e.triggers, fmt.Sprintf(format, args...))
}

func (c *catalog) explain(name string) Answer {
	ref := refOf(c.image, name)
	e := &explanation{
		catalog: c, ref: ref, listed: entryIn(&c.out.Spec, ref), base: entryIn(&c.baseSpec, ref),
		published: entryIn(c.live, ref),
	}
	differs := e.compareWithLive()
	if c.image == "" {
		e.kubernetesOrigin()
	} else {
		e.imageOrigin()
	}
	e.sentences = append(e.sentences, c.whyFrozen()...)
	e.baseEntry()
	if in, ok := c.trace.policyInputs[c.image]; ok {
		e.byPolicy(in)
	} else {
		e.withoutPolicy()
	}
	if kept := c.trace.kept[ref]; len(kept) > 0 {
		e.say("It keeps %s, which the spec no longer gives it, while a Shoot may need that.", policy.Names(kept))
	}
	e.users()
	e.next()

	verb, subject := "is", Change{VersionReference: ref}.Subject()
	if differs {
		verb = "would be"
	}
	if c.isForLater() {
		verb, subject = "would be", "At "+timestamp(c.Now)+", "+subject
	}
	return Answer{Headline: subject + " " + verb + " " + describeEntry(e.listed, c.Now) + ".", Sentences: e.sentences}
}

func (r *renderer) isForLater() bool { return !r.Since.IsZero() && r.Since.Before(r.Now) }

// entryIn returns a version's entry in a spec, or nil.
func entryIn(spec *gardenv1beta1.CloudProfileSpec, ref v1alpha1.VersionReference) *gardenv1beta1.ExpirableVersion {
	if ref.ImageName == "" {
		return findVersion(spec.Kubernetes.Versions, ref.Version)
	}
	return expirable(versionsByName(findImage(spec.MachineImages, ref.ImageName).Versions)[ref.Version])
}

// describeEntry completes "it is", for an entry that may be nil.
func describeEntry(v *gardenv1beta1.ExpirableVersion, now time.Time) string {
	if v == nil {
		return "left out"
	}
	switch stage, date := StageName(*v, now), ExpiryOf(*v); {
	case date == nil:
		return "listed as " + stage
	case date.After(now):
		return "listed as " + stage + ", expiring at " + timestamp(date.Time)
	default:
		return "listed, and expired since " + timestamp(date.Time)
	}
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// compareWithLive reports whether the CloudProfile says something else of the version, or is absent.
func (e *explanation) compareWithLive() (differs bool) {
	const prefix = "The live CloudProfile differs from what the controller would write"
	changed := slices.ContainsFunc(e.out.Changes, func(c Change) bool { return c.VersionReference == e.ref })
	switch published, fields := describeEntry(e.published, cmp.Or(e.Since, e.Now)), e.amendedFields(); {
	case e.Live == nil:
		return true
	case !changed && len(fields) == 0:
		return false
	case e.isForLater():
		e.say("Today it is %s in the live CloudProfile.", published)
		return true
	case changed:
		e.say("%s: there it is %s.", prefix, published)
	default:
		e.say("%s, in this version's %s.", prefix, strings.Join(fields, ", "))
	}
	ready := meta.FindStatusCondition(e.Profile.Status.Conditions, "Ready")
	if ready != nil && ready.Status != metav1.ConditionTrue {
		e.say("The controller reports %s: %s", ready.Reason, ready.Message)
	}
	return true
}

func (e *explanation) amendedFields() []string {
	for _, a := range e.out.Amendments {
		if a.VersionReference == e.ref {
			return a.Fields
		}
	}
	return nil
}

// baseEntry says what the base and the bastion decide.
func (e *explanation) baseEntry() {
	if e.listed == nil || e.isFrozenByPause() {
		return
	}
	var fields []string
	base := cmp.Or(e.base, &gardenv1beta1.ExpirableVersion{})
	fromComponent := e.image == "" && e.spec.KubernetesUpdate != nil && e.spec.KubernetesUpdate.OCI == nil
	if base.Classification != nil && is(e.listed, *base.Classification) && !fromComponent {
		fields = append(fields, "classification")
	}
	if base.ExpirationDate != nil && base.ExpirationDate.Equal(e.listed.ExpirationDate) {
		fields = append(fields, "expirationDate")
	}
	if len(base.Lifecycle) > 0 {
		fields = append(fields, "lifecycle")
	}
	if len(fields) > 0 {
		e.say("The base sets its %s.", strings.Join(fields, " and "))
	}
	if e.isBastions() {
		e.say("cloudProfile.bastion names it, and Gardener demands that such a version stays, as supported.")
	}
}

func (e *explanation) isBastions() bool {
	image := bastionImage(e.spec.CloudProfile.Bastion, e.image)
	return image != nil && image.Version != nil && *image.Version == e.ref.Version
}

func (e *explanation) byPolicy(in policy.Input) {
	i := slices.IndexFunc(in.Versions, func(v policy.Version) bool { return v.Name == e.ref.Version })
	if i >= 0 && in.Versions[i].Fixed != nil && fixedByBase(e.ref.Version, e.base, nil) == nil && !e.isBastions() {
		e.say("It is the last supported version that cloudProfile.bastion can run, and Gardener demands one.")
	}
	e.sentences = append(e.sentences, policy.Explain(in, e.ref.Version)...)
	why := e.why[e.ref]
	if e.listed != nil && StageName(*e.listed, e.Now) == Unclassified && in.Suspended == "" && why != "" {
		e.say("It is unclassified, which counts as supported: %s.", why)
	}
}

func (e *explanation) withoutPolicy() {
	if e.listed == nil || e.isFrozen() {
		return
	}
	retained := slices.Contains(e.out.Retained, e.ref)
	switch why, stage := e.why[e.ref], StageName(*e.listed, e.Now); {
	case retained && e.Usage.Versions[e.ref]:
		e.say("It stays only because it is in use, and goes with its last user.")
	case retained && e.ref.Version == e.lastVersionNeeded(e.image):
		e.say("It stays because a NamespacedCloudProfile extends the image, which must therefore keep a version.")
	case retained:
		e.say("It stays only because it shares a tag with a version that is in use.")
	case e.isKeptForUnknownUsers(), isClassifiedBy(e.base), e.isBastions():
	case why != "" && e.listed.Classification != nil:
		e.say("It is %s, because %s.", *e.listed.Classification, why)
	case e.image == "":
	case stage == string(gardenv1beta1.ClassificationPreview):
		e.say("It is a preview, because its name marks a pre-release. Gardener moves no Shoot onto one.")
	case stage == Unclassified && e.inGlanceWindow():
		e.say("It is unclassified, which counts as supported: Gardener allows one supported version in a minor, " +
			"and the base has one.")
	case stage == Unclassified:
		e.say("Nothing classifies it, and Gardener takes that for supported.")
	}
	if slices.ContainsFunc(e.out.Expirations, func(x v1alpha1.Expiration) bool { return x.VersionReference == e.ref }) {
		e.say("A deprecated version keeps its first date, which a Glance source gives by expireAfter. To change it, " +
			"write it in the base.")
	}
}

// isKeptForUnknownUsers reports whether the version would go if it were known to be unused.
func (e *explanation) isKeptForUnknownUsers() bool {
	if e.Usage != nil || e.listed == nil {
		return slices.Contains(e.out.Deferred, e.ref)
	}
	in := e.Input
	in.Usage, in.GraceEnd, in.Forecast = &Usage{}, time.Time{}, false
	out, err := Profile(in)
	return err == nil && entryIn(&out.Spec, e.ref) == nil
}

func (e *explanation) users() {
	switch {
	case e.Usage == nil && e.isKeptForUnknownUsers():
		e.say("It stays only because Shoots cannot be listed, so that it may be in use.")
	case e.Usage == nil:
		e.say("Shoots cannot be listed, so it is unknown which run it.")
	case len(e.Usage.ShootsOn[e.ref]) > 0:
		e.say("It is used by %s: %s.", count(len(e.Usage.ShootsOn[e.ref]), "Shoot"), policy.Names(e.Usage.ShootsOn[e.ref]))
	case e.Usage.Versions[e.ref]:
		e.say("A NamespacedCloudProfile lists it, which counts as use.")
	case e.isKeptForUnknownUsers():
		e.say("It stays only for the grace period after a restore or an adoption (--restore-grace), since its Shoots may " +
			"be yet to come.")
	case e.listed != nil && e.Usage.Shoots > 0:
		e.say("No Shoot runs it.")
	}
}

// UsedCapabilities reports whether a profile's status shows that its controller groups tags as flavors.
func UsedCapabilities(m *v1alpha1.ManagedCloudProfile) bool {
	r := &renderer{Input: Input{Profile: m, Capabilities: true}, spec: &m.Spec}
	return slices.ContainsFunc(m.Spec.MachineImageUpdates, func(update v1alpha1.MachineImageUpdate) bool {
		return update.Source.OCI != nil && slices.ContainsFunc(m.Status.Sources, func(s v1alpha1.SourceStatus) bool {
			return s.Filter == r.filterHash(update.Source)
		})
	})
}
