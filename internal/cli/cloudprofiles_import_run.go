package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/crdschema"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

// An importRun imports the profiles of one command.
type importRun struct {
	progress *term.Progress
	sources  importer.Sources
	planner  *cloudprofile.Planner
	crd      *crdschema.Validator
	now      time.Time

	// report has the plans of proposals.
	report planreport.Report
	// hasFindings is set once a manifest would lose something, or be refused.
	hasFindings bool
}

func (r *importRun) say(doc manifest.Document, lines ...string) {
	for _, line := range lines {
		r.progress.Printf("%s: %s", term.Safe(doc.String()), term.Safe(line))
	}
}

// importProfile returns the manifest for one CloudProfile.
func (r *importRun) importProfile(ctx context.Context, doc manifest.Document) ([]byte, error) {
	var profile gardenv1beta1.CloudProfile
	if err := doc.DecodeKnown(&profile); err != nil {
		return nil, err
	}
	written, err := doc.Unstructured()
	if err != nil {
		return nil, err
	}
	out, err := r.convert(ctx, doc, &profile)
	if err != nil {
		return nil, doc.Errorf("%v", err)
	}
	differences, err := importer.Verify(out.profile, &profile, written.Object, r.now)
	if err != nil {
		return nil, doc.Errorf("%v", err)
	}
	r.say(doc, differences...)
	r.hasFindings = r.hasFindings || len(differences) > 0

	proposes := r.sources != importer.Sources{}
	if proposes {
		if out, err = r.propose(ctx, doc, out.profile); err != nil {
			return nil, doc.Errorf("%v", err)
		}
	}
	plan, err := r.plan(ctx, doc, out)
	switch {
	case err != nil:
		return nil, doc.Errorf("%v", err)
	case proposes:
		r.report.Profiles = append(r.report.Profiles, plan.Report())
	default:
		r.say(doc, plan.Warnings...)
	}
	return out.text, nil
}

func (r *importRun) convert(ctx context.Context, doc manifest.Document, profile *gardenv1beta1.CloudProfile,
) (*printedProfile, error) {
	m, undeclared, err := importer.Convert(profile)
	if err != nil {
		return nil, err
	}
	if len(undeclared) > 0 {
		r.say(doc, "left out, as labels and annotations of other programs: "+strings.Join(undeclared, ", "))
	}
	switch owner := metav1.GetControllerOf(profile); {
	case hasManagedProfile(profile):
		r.say(doc, "it has a ManagedCloudProfile already, which would lose its sources if this manifest were applied")
		r.hasFindings = true
	case owner != nil:
		r.say(doc, fmt.Sprintf("it belongs to the %s %s, and cannot be adopted from that", owner.Kind, owner.Name))
		r.hasFindings = true
	}
	return r.print(ctx, m)
}

func (r *importRun) propose(ctx context.Context, doc manifest.Document, m *v1alpha1.ManagedCloudProfile,
) (*printedProfile, error) {
	if err := importer.AddSources(m, r.sources); err != nil {
		return nil, err
	}
	if err := render.Validate(&m.Spec); err != nil {
		return nil, err
	}
	r.progress.Update("Asking the sources of %s", term.Safe(doc.Name))
	offers, warnings, err := r.planner.Offers(ctx, m)
	if err != nil {
		return nil, err
	}
	notes, err := importer.Propose(m, offers, r.now)
	if err != nil {
		r.say(doc, warnings...) // they say what the source skipped
		return nil, err
	}
	r.say(doc, notes...)
	return r.print(ctx, m)
}

// plan judges by the local rules even with a cluster, since a dry run needs the right to write.
func (r *importRun) plan(ctx context.Context, doc manifest.Document, out *printedProfile) (*cloudprofile.Plan, error) {
	plan, err := r.planner.Plan(ctx, out.profile)
	if err != nil {
		return nil, err
	}
	causes, err := plan.Check(ctx, nil, out.profile, out.written)
	for _, cause := range causes {
		r.say(doc, "Gardener would refuse "+cause.Field+": "+cause.Message)
		r.hasFindings = true
	}
	return plan, err
}

// A printedProfile is a manifest, and what it gives when it is read again. All checks are of that.
type printedProfile struct {
	text    []byte
	profile *v1alpha1.ManagedCloudProfile
	written *unstructured.Unstructured
}

func (r *importRun) print(ctx context.Context, m *v1alpha1.ManagedCloudProfile) (*printedProfile, error) {
	if err := render.Validate(&m.Spec); err != nil {
		return nil, err
	}
	text, err := importer.Marshal(m)
	if err != nil {
		return nil, err
	}
	docs, err := manifest.Parse("its import", text)
	if err != nil {
		return nil, err
	}
	out := &printedProfile{text: text, profile: &v1alpha1.ManagedCloudProfile{}}
	if out.written, err = docs[0].Unstructured(); err != nil {
		return nil, err
	}
	if errs := r.crd.Validate(ctx, out.written.DeepCopy()); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return out, docs[0].Decode(out.profile)
}
