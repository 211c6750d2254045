package cloudprofile

import (
	"context"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/poll"
)

// An Explanation is what the controller's decision says about a version.
type Explanation struct {
	Answers []render.Answer
	// Warnings limit what the answers are worth.
	Warnings []string
}

// Explain answers a question about a valid profile. Unlike [Planner.Plan], and like the controller, it goes on
// without a source that fails.
func (p *Planner) Explain(
	ctx context.Context, m *v1alpha1.ManagedCloudProfile, q render.Question,
) (*Explanation, error) {
	in, err := p.gather(ctx, m)
	if err != nil {
		return nil, err
	}
	in.forecast = true
	var d *decision
	err = poll.Await(ctx, func(reader poll.Reader) (err error) {
		in.reader = reader
		if p.sources.ask(ctx, in, d != nil).pending { // a rendering may go through years, so wait first
			return poll.ErrPending
		}
		d, err = p.sources.decide(ctx, in)
		if err == nil && d.pending {
			return poll.ErrPending
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	q.Failures = d.failures
	answers, err := d.Explain(q)
	return &Explanation{Answers: answers, Warnings: limitsOf(in, p.CheckChildren())}, err
}

func limitsOf(in inputs, missingChildren error) (warnings []string) {
	switch {
	case in.live == nil:
		warnings = append(warnings,
			"there is no live CloudProfile, so the answer is about the first one that would be written")
	case !in.profile.Spec.Adopt && hasNoOwner(in.live, in.profile):
		warnings = append(warnings,
			"the CloudProfile has no owner, so the controller leaves it alone unless spec.adopt is true")
	}
	switch {
	case in.usageErr != nil:
		warnings = append(warnings, in.usageErr.Error())
	case missingChildren != nil:
		warnings = append(warnings, missingChildren.Error())
	case in.fromFiles && in.usage.Shoots == 0:
		warnings = append(warnings, "the files hold no Shoot of this profile, so the answer assumes that there is none")
	}
	return warnings
}

// Live returns a CloudProfile's spec as it is, or nil if there is none. It asks no source.
func (p *Planner) Live(ctx context.Context, name string) (*gardenv1beta1.CloudProfileSpec, error) {
	live, err := getProfile(ctx, p.cluster, name)
	return specOf(live), err
}

// Usage returns what uses a CloudProfile.
func (p *Planner) Usage(ctx context.Context, name string) (*render.Usage, error) {
	return p.users.Of(ctx, name)
}
