package cloudprofile

import (
	"context"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/objects"
)

// publish writes the CloudProfile.
func publish(ctx context.Context, p *converge.Pass, in inputs, d *decision) error {
	if in.live == nil {
		if first := render.ForCreation(&d.Spec, in.now); first != nil {
			if _, err := applySpec(ctx, p, in, d, first); err != nil {
				return err
			}
		}
	}
	profile, err := applySpec(ctx, p, in, d, &d.Spec)
	if err != nil {
		return err
	}
	*converge.State[specHash](p) = hashOf(&d.Spec)
	// Gardener keeps no generation for a CloudProfile. A repair that is delayed has written nothing.
	if stored := profile.GetResourceVersion(); stored != "" && (in.live == nil || in.live.GetResourceVersion() != stored) {
		recordChanges(ctx, p, &in.profile.Spec, d.Output)
	}
	return nil
}

// applySpec returns the CloudProfile as it is stored.
func applySpec(ctx context.Context, p *converge.Pass, in inputs, d *decision, spec *gardenv1beta1.CloudProfileSpec,
) (*unstructured.Unstructured, error) {
	m, live := in.profile, in.live
	profile, err := profileWith(m.Name, spec)
	if err != nil {
		return nil, err
	}
	setMetadata(profile, m.Spec.CloudProfileMetadata)
	objects.SetAnnotation(profile, recordAnnotation, d.record.String())
	storeClocks(profile, d.Clocks)
	if live == nil || createdBySettle(live, m) {
		objects.SetAnnotation(profile, createdAnnotation, format)
	}
	opts := []apply.Option{apply.OwnAll("spec")}
	// One that the cache lacks must not be adopted with our mark.
	if live != nil && (m.Spec.Adopt || isInherited(live, m)) {
		opts = append(opts, apply.Adopt())
	}
	if err := p.Apply(ctx, profile, opts...); err != nil {
		return nil, explainWriteError(err, spec)
	}
	return profile, nil
}
