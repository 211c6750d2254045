package render

import (
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
)

// An artifact is one image that a source has, for one architecture.
type artifact struct {
	// An image has a tag in a registry, and a region in Glance.
	tag, region, version string
	// listed is false if version is no SemVer, and so appears only in providerConfig.
	listed bool
	// annotated is the version in the manifest's annotation, normalised.
	annotated string
	// flavor is set if the artifact is also a flavor of the annotated version.
	flavor gardenv1beta1.Capabilities
	// release is what a window counts the artifact as.
	release  release
	location providerconfig.Location
	inPlace  bool
	// createdAt is zero, or the epoch, if the age is unknown.
	createdAt time.Time

	// dropped says why the artifact is not wanted, or is empty.
	dropped        string
	classification gardenv1beta1.VersionClassification
	// notice is set for the version that is to get an expiration date.
	notice *time.Duration
}

// unit returns the version under which the artifact is grouped, or else its own, and whether
// that is one which Shoots can choose.
func (a *artifact) unit() (version string, counts bool) {
	if a.flavor != nil || !a.listed {
		return a.annotated, a.flavor != nil
	}
	return a.version, true
}

// sourceVersions is what one update contributes to its image.
type sourceVersions struct {
	artifacts []*artifact
	template  *v1alpha1.VersionTemplate
	// regions are those of a Glance source.
	regions []string
	// mapped is set if the update writes providerConfig.
	mapped bool
	paused bool
	// frozen means that the source may add versions, but not remove or reclassify any.
	frozen bool
	// unsure means that what is dropped was decided on too little, so the source
	// adds only versions newer than those that are published.
	unsure bool
	// unread says why the window leaves out each version whose tags were not read.
	unread map[string]string
	// noted is the index of the source's status, if its tags are known and so its note is being written.
	noted *int

	// These are for explanations.
	window   span
	offers   tagOffers
	problems []Problem
}

// sourceVersions reads the answer to the i-th update, which is the nth for its image.
func (r *renderer) sourceVersions(i, nth int) *sourceVersions {
	update, answer := r.spec.MachineImageUpdates[i], r.Images[i]
	sv := &sourceVersions{
		template: update.VersionTemplate, mapped: apiVersionOf(update.Provider) != "",
		paused: update.Paused || r.spec.MachineImagesPaused,
	}
	if update.Source.OCI == nil {
		sv.regions = Regions(update.Source.Glance)
	}
	before, otherProblems := r.previousStatus(update.ImageName, nth), len(r.out.Problems)
	status := v1alpha1.SourceStatus{ImageName: update.ImageName}
	var window span
	var offers tagOffers
	whole := false // whether the artifacts are all that the source had, if perhaps not just now
	switch source := update.Source; {
	case sv.paused, r.Offline:
	case source.OCI == nil:
		sv.artifacts, status.Regions, whole = r.glanceArtifacts(update, answer.Regions)
		window = r.glanceSpan(sv.artifacts, update)
		status.Offered = countUnits(sv.artifacts)
	case answer.Listing != nil:
		window, offers = r.readListing(sv, update, answer.Listing, &status)
		whole, sv.noted = true, new(len(r.out.Sources))
	}
	status.Filter = r.filterHash(update.Source)

	switch name := "the source of image " + update.ImageName; {
	case !whole:
		sv.frozen, sv.unsure, status = true, true, before
	case r.holds(name, update, offers, before, &status):
		sv.frozen, sv.unsure = true, true
	case window.pastEnd():
		sv.frozen = true
		r.problem(ReasonOffsetPastEnd, "versionOffset %d skips all %s that %s offers, so what is published stays",
			window.offset, count(len(window.counted), "version"), name)
	default:
		sv.frozen = !answer.Current
	}

	for _, a := range sv.artifacts {
		a.dropped = window.drops(a.release)
	}
	if update.Source.OCI == nil && update.Policy == nil {
		r.classify(sv.artifacts, update.Source.Glance)
	}
	switch {
	case !whole:
	case update.Source.OCI == nil:
		addNote(&status, r.describeGaps(sv.artifacts, update.Source.Glance))
	case update.Policy == nil:
		addNote(&status, r.collect(sv, update, answer.Listing))
	}
	sv.window, sv.offers, sv.problems = window, offers, r.out.Problems[otherProblems:]
	r.out.Sources, r.trace.sources = append(r.out.Sources, status), append(r.trace.sources, sv)
	return sv
}

// readListing gives sv the artifacts of a registry, and status its counts.
func (r *renderer) readListing(sv *sourceVersions, update v1alpha1.MachineImageUpdate, listing *Listing,
	status *v1alpha1.SourceStatus,
) (span, tagOffers) {
	source := update.Source.OCI
	reader := &tagReader{source: source, declared: r.declared(), capabilities: r.Capabilities, order: r.order}
	sv.artifacts, status.Skipped = reader.artifacts(listing.Tags)
	window := reader.span(sv.artifacts).span
	for _, a := range sv.artifacts {
		if p := update.Provider.IroncoreMetal; p != nil {
			a.location.Image = p.Registry + "/" + p.Repository + ":" + a.tag
		}
		if AgeSource(r.spec.GarbageCollection, update) != v1alpha1.AgeFromAnnotation {
			a.createdAt = listing.Pushed[a.tag]
		}
	}
	sv.unread = reader.explainUnread(listing.Tags, window)
	offers := tagOffers{reader, listing.Tags, sv.artifacts}
	status.Offered, status.NewestUnread = offers.releases(""), offers.newestUnread()
	return window, offers
}

// addNote adds a sentence to a source's note.
func addNote(status *v1alpha1.SourceStatus, sentence string) {
	status.Note = strings.TrimSpace(status.Note + " " + sentence)
}
