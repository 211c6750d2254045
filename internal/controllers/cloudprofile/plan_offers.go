package cloudprofile

import (
	"context"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/importer"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// Offers asks the sources of a profile for all that they have, whatever is published or used.
// The warnings say what they have skipped.
func (p *Planner) Offers(
	ctx context.Context, m *v1alpha1.ManagedCloudProfile,
) (_ importer.Offers, warned []string, _ error) {
	in := inputs{profile: importer.Probe(m), usage: &render.Usage{}, now: p.now, secrets: p.cluster, fromFiles: true}
	d, err := p.decide(ctx, in)
	if err != nil {
		return importer.Offers{}, nil, err
	}
	return importer.Offers{Images: &d.Spec, KubernetesTags: d.kubernetes.Tags}, warnings(in, d), nil
}
