package cloudprofile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/disruption"
	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

// A Planner renders CloudProfiles as the controller would, and writes nothing.
type Planner struct {
	// FromFiles says that files stand in for the cluster.
	FromFiles bool
	// Offline takes each source to offer what the live profile lists, and asks none.
	Offline bool
	// At is the time to plan for. Zero means now.
	At time.Time
	// Forecast adds what time alone will bring after that to [Plan.Report].
	Forecast bool

	now     time.Time
	cluster client.Reader
	users   *usage.Snapshot
	sources *sources
}

// A Plan is one CloudProfile. Both sides hold only a name, the declared metadata, the release clocks and a spec.
type Plan struct {
	// Live is nil if there is none.
	Desired, Live *unstructured.Unstructured
	// Changes say which versions would come and go, and why.
	Changes []string
	// Warnings are what the controller would report in its status.
	Warnings []string

	// now is the real time, and since that of the first pass.
	now, since, at time.Time
	rendered       *render.Output
	usage          *render.Usage
	disruptions    []disruption.Disruption
	offline        bool
}

// NewPlanner returns a Planner that reads Secrets, live profiles and Shoots from cluster.
// All its plans share one present time and one list of Shoots.
func NewPlanner(cluster client.Reader, opts Options) *Planner {
	return &Planner{now: time.Now(), cluster: cluster, users: usage.NewSnapshot(cluster), sources: newSources(opts)}
}

// Plan renders one valid profile. A source that fails is an error, since the plan would be partial.
// Profiles share the answers of sources until ctx ends.
func (p *Planner) Plan(ctx context.Context, m *v1alpha1.ManagedCloudProfile) (*Plan, error) {
	in, err := p.gather(ctx, m)
	if err != nil {
		return nil, err
	}
	d, err := p.decide(ctx, in)
	if err != nil {
		return nil, err
	}
	plan := &Plan{Warnings: warnings(in, d), now: p.now, since: in.since, at: in.now, rendered: d.Output, usage: in.usage}
	plan.offline = p.Offline
	if err := p.CheckChildren(); err != nil {
		plan.Warnings = append(plan.Warnings, err.Error())
	}
	if in.usage != nil {
		plan.disruptions = disruption.Find(specOf(in.live), &d.Spec, p.users.Members(m.Name), in.now)
	}
	for _, change := range d.Changes {
		plan.Changes = append(plan.Changes, change.String())
	}
	if plan.Live, err = liveSide(in.live, m.Spec.CloudProfileMetadata); err != nil {
		return nil, err
	}
	if plan.Desired, err = profileWith(m.Name, &d.Spec); err != nil {
		return nil, err
	}
	setMetadata(plan.Desired, m.Spec.CloudProfileMetadata)
	storeClocks(plan.Desired, d.Clocks)
	return plan, nil
}

// CheckChildren fails if Shoots among the files name a NamespacedCloudProfile that is not. Call it after a plan.
func (p *Planner) CheckChildren() error {
	if !p.FromFiles {
		return nil
	}
	const most = 10
	if missing := p.users.MissingChildren(); len(missing) > 0 {
		return fmt.Errorf("some Shoots count for no profile, since the files lack their NamespacedCloudProfiles: %s",
			first(most, missing))
	}
	return nil
}

// isStored reports whether a CloudProfile, which may be nil, came from a server, and not from a person or a plan.
func isStored(live *unstructured.Unstructured) bool { return live != nil && live.GetUID() != "" }

// liveSide returns what a plan compares with, as a server holds it.
func liveSide(
	live *unstructured.Unstructured, declared v1alpha1.Metadata,
) (side *unstructured.Unstructured, err error) {
	switch {
	case live == nil:
		return nil, nil
	case isStored(live):
		side = newProfile(live.GetName())
		side.Object["spec"] = live.Object["spec"]
	default:
		if side, err = profileWith(live.GetName(), new(render.Defaulted(specOf(live)))); err != nil {
			return nil, err
		}
	}
	setMetadata(side, managedMetadata(live, declared))
	if clocks, ok := live.GetAnnotations()[render.ClocksAnnotation]; ok {
		objects.SetAnnotation(side, render.ClocksAnnotation, clocks)
	}
	return side, nil
}

func (p *Planner) gather(ctx context.Context, m *v1alpha1.ManagedCloudProfile) (in inputs, err error) {
	in = inputs{now: cmp.Or(p.At, p.now), since: p.now, forecast: p.Forecast, secrets: p.cluster, fromFiles: p.FromFiles}
	in.offline = p.Offline
	if in.now.Before(in.since) {
		in.since = in.now
	}
	if in.live, err = getProfile(ctx, p.cluster, m.Name); err != nil {
		return in, err
	}
	if in.profile, err = p.withStoredStatus(ctx, m); err != nil {
		return in, err
	}
	in.usage, in.usageErr = p.users.Of(ctx, m.Name)
	if p.FromFiles {
		return in, in.usageErr // a mistake in the files, where a cluster may just not let us see
	}
	return in, nil
}

// decide waits for the sources. It renders only when all have answered, since a rendering may go through years.
func (p *Planner) decide(ctx context.Context, in inputs) (d *decision, err error) {
	confirmedOnly := false
	err = poll.Await(ctx, func(reader poll.Reader) (err error) {
		in.reader = reader
		if err := errors.Join(p.sources.ask(ctx, in, confirmedOnly).errs...); err != nil {
			return err
		}
		if d, err = p.sources.decide(ctx, in); err != nil {
			return err
		}
		confirmedOnly = d.pending
		return d.sourceErr()
	})
	if err == nil && errors.Is(d.problems, errAges) {
		err = d.problems
	}
	return d, err
}

// Report returns the reasons and the disruptions. Call it after [Plan.Check].
func (p *Plan) Report() planreport.Profile {
	return planreport.Profile{
		Name: p.Desired.GetName(), Now: p.now, At: p.at, Live: specOf(p.Live), Planned: p.rendered, Usage: p.usage,
		OtherChanges: otherChanges(p.Live, p.Desired), Disruptions: p.disruptions, Warnings: p.Warnings,
	}
}

// withStoredStatus returns m with what the controller remembers about it.
func (p *Planner) withStoredStatus(
	ctx context.Context, m *v1alpha1.ManagedCloudProfile,
) (*v1alpha1.ManagedCloudProfile, error) {
	var stored v1alpha1.ManagedCloudProfile
	switch err := p.cluster.Get(ctx, client.ObjectKeyFromObject(m), &stored); {
	case apierrors.IsNotFound(err), meta.IsNoMatchError(err), apierrors.IsForbidden(err):
		return m, nil // the live profile says nearly as much
	case err != nil:
		return nil, fmt.Errorf("reading the stored ManagedCloudProfile: %w", err)
	}
	m = m.DeepCopy()
	m.UID, m.Status = stored.UID, stored.Status
	if p.FromFiles {
		// This makes an annotation in the file a new request.
		m.Status.ObservedGeneration = max(m.Status.ObservedGeneration, 1)
	}
	return m, nil
}

// hasNoOwner is false unless a server says so. An earlier plan, for one, shows no owner.
func hasNoOwner(live *unstructured.Unstructured, m *v1alpha1.ManagedCloudProfile) bool {
	return isStored(live) && !isManaged(live) && !isInherited(live, m) && metav1.GetControllerOf(live) == nil
}

func warnings(in inputs, d *decision) (all []string) {
	if !in.profile.Spec.Adopt && hasNoOwner(in.live, in.profile) {
		all = append(all, "the CloudProfile has no owner, so the controller will leave it alone unless spec.adopt is true")
	}
	all = append(all, deployerWarnings(in.live)...)
	if err := errors.Join(d.problems, checkTerminating(in.live)); err != nil {
		all = append(all, strings.Split(err.Error(), "\n")...)
	}
	if in.usageErr != nil {
		all = append(all, fmt.Sprintf("it is unknown which Shoots a change disrupts: %v", in.usageErr))
	}
	if len(d.Deferred) > 0 {
		all = append(all, describeGrace(d.Output))
	}
	all = append(all, d.Warnings...)
	if len(d.Stranded) > 0 {
		all = append(all, fmt.Sprintf("%s would be stranded, with no version to move to, so a date is held back: %s",
			planreport.Count(len(d.Stranded), "Shoot"), first(maxStranded, d.Stranded)))
	}
	for _, source := range d.Sources {
		if len(source.Skipped) > 0 && source.Offered > 0 {
			all = append(all, "image "+source.ImageName+": "+render.DescribeSkipped(source.Skipped))
		}
		if source.Note != "" {
			all = append(all, "image "+source.ImageName+": "+source.Note)
		}
	}
	return all
}
