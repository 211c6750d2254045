package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
)

func (c *catalog) sourceName(i int) string {
	source := c.spec.MachineImageUpdates[i].Source
	if source.OCI != nil {
		return "repository " + source.OCI.Registry + "/" + source.OCI.Repository
	}
	return fmt.Sprintf("Glance (machineImageUpdates[%d])", i)
}

// imageOrigin says who names or offers a version of an image, and who does not.
func (e *explanation) imageOrigin() {
	switch {
	case e.base != nil && e.listed != nil && !e.isFrozenByPause():
		e.say("The base names it, in cloudProfile.machineImages, so it is always listed.")
	case e.base == nil && len(e.updates) == 0:
		e.say("The base does not name it, in cloudProfile.machineImages, and the image has no source.")
	}
	for _, i := range e.updates {
		artifacts := e.artifactsOf(i)
		if e.trace.sources[i].offers.reader != nil {
			e.inRegistry(i, artifacts)
		} else {
			e.inGlance(i, artifacts)
		}
		if len(artifacts) > 0 && e.spec.MachineImageUpdates[i].Policy == nil {
			e.inWindow(i, artifacts)
		}
	}
}

func (e *explanation) artifactsOf(i int) []*artifact {
	return slices.DeleteFunc(slices.Clone(e.trace.sources[i].artifacts), func(a *artifact) bool {
		return (!a.listed || a.version != e.ref.Version) && (a.flavor == nil || a.annotated != e.ref.Version)
	})
}

// groupOf returns the version of which a tag may be a flavor, or "".
func (c *catalog) groupOf(tag oci.Tag) string {
	if !c.Capabilities {
		return ""
	}
	return normalised(tag.Version)
}

func (e *explanation) inRegistry(i int, artifacts []*artifact) {
	const mostSkipped = 5
	var offered, skipped []string
	for _, a := range artifacts {
		offered = append(offered, a.tag+" ("+a.location.Architecture+")")
	}
	sv, key := e.trace.sources[i], plain(e.ref.Version)
	floating := sv.offers.reader.floating(sv.offers.tags)
	for _, tag := range sv.offers.tags {
		// The annotation of a tag that was never fetched is unknown, so its name must do.
		mayBeFlavor := e.Capabilities && (tag.Excluded || tag.Unreadable != "") && strings.HasPrefix(tag.Name, key+"-")
		isOwn := plain(tag.Name) == key || e.groupOf(tag) == key || mayBeFlavor
		if isOwn && !slices.ContainsFunc(artifacts, func(a *artifact) bool { return a.tag == tag.Name }) {
			skipped = append(skipped, sv.whyNoVersion(tag, floating[tag.Name]))
		}
	}
	switch {
	case len(offered) > 0:
		e.say("The %s offers it as tag %s.", e.sourceName(i), policy.Names(offered))
	case len(skipped) == 0:
		e.say("The %s has no tag for it.", e.sourceName(i))
	}
	if len(skipped) > mostSkipped {
		skipped = append(skipped[:mostSkipped], fmt.Sprintf("It gets nothing from %s either.",
			count(len(skipped)-mostSkipped, "more tag")))
	}
	e.sentences = append(e.sentences, skipped...)
}

func (e *explanation) inGlance(i int, artifacts []*artifact) {
	var having []string
	lacking := map[string][]string{} // by the reason
	for _, region := range e.trace.sources[i].regions {
		matches := e.matches[i][region]
		closest := slices.IndexFunc(matches, func(m glance.Match) bool { return m.Version == e.ref.Version })
		switch _, answered := e.Images[i].Regions[region]; {
		case !answered:
		case slices.ContainsFunc(artifacts, func(a *artifact) bool { return a.region == region }):
			having = append(having, region)
		case closest >= 0:
			lacking[matches[closest].Rejected] = append(lacking[matches[closest].Rejected], region)
		default:
			const why = "no active image of the source's visibility has that version"
			lacking[why] = append(lacking[why], region)
		}
	}
	if len(having) > 0 {
		e.say("%s offers it in region %s.", e.sourceName(i), policy.Names(having))
	}
	for _, why := range slices.Sorted(maps.Keys(lacking)) {
		e.say("%s lacks it in region %s: %s.", e.sourceName(i), policy.Names(lacking[why]), why)
	}
}

// inWindow says what the window and garbage collection make of a version's artifacts.
func (e *explanation) inWindow(i int, artifacts []*artifact) {
	window := e.trace.sources[i].window
	dropped := slices.DeleteFunc(slices.Clone(artifacts), func(a *artifact) bool { return a.dropped == "" })
	a := artifacts[0]
	at, counts := slices.BinarySearchFunc(window.counted, a.release, release.compare)
	newer := len(window.counted) - 1 - at
	switch {
	case len(dropped) < len(artifacts):
		if counts && window.keep > 0 && e.base == nil && !e.isBastions() {
			e.say("It is in the window, since keepLatest is %d.", window.keep)
			e.addTrigger("it leaves the window after %s.", count(window.offset+window.keep-newer, "more release"))
		}
		return
	case window.skips(a.release):
		e.say("It is too new for the window, since %s.", a.dropped)
		if counts {
			e.addTrigger("it enters the window after %s.", count(window.offset-newer, "more release"))
		}
	case window.isTooOld(a.release):
		e.say("It is too old for the window, since %s.", a.dropped)
	default:
		e.say("Garbage collection leaves it out: tag %s dates from %s, so %s.", a.tag, timestamp(a.createdAt), a.dropped)
	}
	isKept := e.base != nil || e.isBastions() || e.isFrozen() || e.inUse(e.ref) || slices.Contains(e.out.Retained, e.ref)
	if e.listed != nil && !isKept && len(e.updates) == 1 {
		e.say("It is listed because it shares a tag with a version that the base or the bastion names.")
	}
}

func (e *explanation) inGlanceWindow() bool {
	return slices.ContainsFunc(e.updates, func(i int) bool {
		return slices.ContainsFunc(e.artifactsOf(i), func(a *artifact) bool { return a.classification != "" })
	})
}

// pausedBy names the fields that pause the image.
func (c *catalog) pausedBy() (fields []string) {
	if c.image != "" && c.spec.MachineImagesPaused && (c.Live != nil || len(c.updates) > 0) {
		return []string{"machineImagesPaused"}
	}
	for _, i := range c.updates {
		if c.trace.sources[i].paused {
			fields = append(fields, fmt.Sprintf("machineImageUpdates[%d].paused", i))
		}
	}
	return fields
}

// isFrozenByPause reports whether the image stays as it is published, whatever the base says.
func (c *catalog) isFrozenByPause() bool {
	if c.spec.MachineImagesPaused {
		return c.image != "" && c.Live != nil
	}
	return len(c.updates) > 0 && len(c.pausedBy()) == len(c.updates) &&
		len(findImage(c.live.MachineImages, c.image).Versions) > 0
}

// isFrozen reports whether no source can take a version of the image away.
func (c *catalog) isFrozen() bool { return len(c.whyFrozen()) > 0 }

// whyFrozen says which sources are paused, have failed or are not believed.
func (c *catalog) whyFrozen() (sentences []string) {
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if fields := c.pausedBy(); len(fields) > 0 {
		say("%s is set, so the source is not asked, and what is published of %s stays until the pause ends.",
			policy.Names(fields), c.image)
	}
	held := c.kubernetesProblems()
	failed := c.image == "" && c.spec.KubernetesUpdate != nil && !c.Kubernetes.Current
	for _, i := range c.updates {
		sv := c.trace.sources[i]
		held, failed = append(held, sv.problems...), failed || !sv.paused && !c.Images[i].Current
	}
	if failed {
		say("A source of %s has not answered, so this answer is partial. While the controller gets no answer either, "+
			"what is published stays.", c.title())
	}
	for _, failure := range c.failures {
		say("The error is: %s", failure)
	}
	for _, problem := range held {
		say("The source is held (%s): %s", problem.Reason, problem.Message)
	}
	return sentences
}

func (c *catalog) kubernetesProblems() []Problem {
	if c.image != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.out.Problems[c.trace.imageProblems:]), func(p Problem) bool {
		return p.Reason == ReasonUsageUnknown || p.Reason == ReasonNoCandidate
	})
}

func (c *catalog) kubernetesSourceName() string {
	update := c.spec.KubernetesUpdate
	if update.OCI != nil {
		return "repository " + update.OCI.Registry + "/" + update.OCI.Repository
	}
	return "OCM component " + update.LandscapeSetup.OCI.Registry + "/" + update.LandscapeSetup.OCI.Repository
}

// kubernetesOrigin says who names or offers a version of Kubernetes, and who does not.
func (e *explanation) kubernetesOrigin() {
	const path = "cloudProfile.kubernetes.versions"
	update := e.spec.KubernetesUpdate
	switch {
	case update == nil && e.base != nil:
		e.say("The base names it, in %s, so it is always listed.", path)
	case update == nil:
		e.say("The base does not name it, in %s, and there is no kubernetesUpdate.", path)
	case e.base != nil && e.listed == nil:
		e.say("The base names it, but kubernetesUpdate replaces %s.", path)
	case e.base != nil && e.published == nil && e.isFrozen():
		e.say("The base names it, in %s, which stands in until the source has offered a version.", path)
	}
	switch {
	case update == nil || !e.Kubernetes.Current:
	case update.OCI != nil:
		e.inKubernetesTags()
	default:
		e.inComponent(update)
	}
}

func (e *explanation) inKubernetesTags() {
	tags := slices.DeleteFunc(slices.Clone(e.Kubernetes.Tags), func(tag string) bool {
		return plain(tag) != plain(e.ref.Version)
	})
	isOffered := func(v policy.Version) bool { return v.Offered && v.Name == e.ref.Version }
	switch {
	case len(tags) == 0:
		e.say("The %s has no tag for it.", e.kubernetesSourceName())
	case e.isFrozen(), slices.ContainsFunc(e.trace.policyInputs[""].Versions, isOffered):
		e.say("The %s offers it as tag %s.", e.kubernetesSourceName(), policy.Names(tags))
	default:
		e.say("Tag %s is ignored, since it is not a full Kubernetes version such as v1.33.5.", policy.Names(tags))
	}
}

func (e *explanation) inComponent(update *v1alpha1.KubernetesUpdate) {
	offered := e.offeredByComponent()
	if offered == nil {
		e.say("The %s does not offer it: provider %s lacks it in kubernetes-version-data, or there is no kube-apiserver of "+
			"that version.",
			e.kubernetesSourceName(), update.LandscapeSetup.Provider)
		return
	}
	e.say("The %s offers it%s.",
		e.kubernetesSourceName(), strings.Replace(stateOf(offered), "expiring", "with the date", 1))
	switch {
	case offered.ExpirationDate == nil || e.isFrozen():
	case e.listed == nil, slices.Contains(e.out.Retained, e.ref), e.isKeptForUnknownUsers():
		threshold, _ := update.ExpirationThreshold.Parse()
		e.say("It has been expired for longer than kubernetesUpdate.expirationThreshold (%s).", threshold)
	case e.listed.ExpirationDate == nil:
		e.say("It gets no date, because Gardener refuses one for the highest Kubernetes version.")
	}
}
