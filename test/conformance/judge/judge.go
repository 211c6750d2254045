// Package judge says what Gardener would make of a CloudProfile, by running
// Gardener's own code and that of its OpenStack extension. The ironcore-metal
// extension is not linked; its published rules stand in for it.
//
// The refusal to remove a version in use needs a cluster and is not judged here.
package judge

import (
	"context"
	"errors"
	"fmt"

	gardenapi "github.com/gardener/gardener/pkg/api"
	"github.com/gardener/gardener/pkg/apis/core"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apiserver/registry/core/cloudprofile"
	"github.com/gardener/gardener/pkg/features"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

func init() {
	// The validator panics on a gate that nobody registered. Both keep their defaults.
	utilruntime.Must(features.DefaultFeatureGate.Add(
		features.GetFeatures(features.CloudProfileCapabilities, features.VersionClassificationLifecycle)))
}

// An extension is the pair of admission webhooks of one provider type.
type extension interface {
	mutate(*gardenv1beta1.CloudProfile) error
	validate(*core.CloudProfile) error
}

var extensions = map[string]extension{
	"openstack":      newOpenStack(),
	"ironcore-metal": ironcoreMetal{},
}

// Validate returns Gardener's objections to a new profile, after defaulting
// and the extension's webhook. Versions that have expired are judged too,
// although Gardener would drop them on create. The argument is not changed.
func Validate(profile *gardenv1beta1.CloudProfile) error {
	p, err := admit(profile)
	if err != nil {
		return err
	}
	return errors.Join(cloudprofile.Strategy.Validate(context.Background(), p).ToAggregate(), validateProvider(p))
}

// ValidateUpdate returns Gardener's objections to replacing before with after.
// Neither needs a resourceVersion, and neither is changed.
func ValidateUpdate(before, after *gardenv1beta1.CloudProfile) error {
	old, p, err := admitUpdate(before, after)
	if err != nil {
		return err
	}
	return errors.Join(cloudprofile.Strategy.ValidateUpdate(context.Background(), p, old).ToAggregate(),
		validateProvider(p))
}

// Stored returns what Gardener would store for a valid write of after over
// before, which is nil for a create. A generator is at rest when the spec comes
// back as it was sent. Expiry goes by the wall clock.
func Stored(before, after *gardenv1beta1.CloudProfile) (*gardenv1beta1.CloudProfile, error) {
	var (
		p   *core.CloudProfile
		err error
	)
	if before != nil {
		_, p, err = admitUpdate(before, after)
	} else {
		p, err = admit(after)
		if err != nil {
			return nil, err
		}
		cloudprofile.Strategy.PrepareForCreate(context.Background(), p)
	}
	if err != nil {
		return nil, err
	}
	cloudprofile.Strategy.Canonicalize(p)

	var stored gardenv1beta1.CloudProfile
	if err := gardenapi.Scheme.Convert(p, &stored, nil); err != nil {
		return nil, fmt.Errorf("converting from the internal type: %w", err)
	}
	gardenapi.Scheme.Default(&stored)
	return &stored, nil
}

// admit takes a copy of profile as far as the API server does before its storage strategy.
func admit(profile *gardenv1beta1.CloudProfile) (*core.CloudProfile, error) {
	profile = profile.DeepCopy()
	gardenapi.Scheme.Default(profile)
	if ext, ok := extensions[profile.Spec.Type]; ok {
		if err := ext.mutate(profile); err != nil {
			return nil, err
		}
	}
	var p core.CloudProfile
	if err := gardenapi.Scheme.Convert(profile, &p, nil); err != nil {
		return nil, fmt.Errorf("converting to the internal type: %w", err)
	}
	return &p, nil
}

func admitUpdate(before, after *gardenv1beta1.CloudProfile) (old, p *core.CloudProfile, err error) {
	if old, err = admit(before); err != nil {
		return nil, nil, fmt.Errorf("the old profile: %w", err)
	}
	if p, err = admit(after); err != nil {
		return nil, nil, err
	}
	// The API server carries these over before it validates.
	old.ResourceVersion, p.ResourceVersion = "1", "1"
	p.UID, p.Generation, p.CreationTimestamp = old.UID, old.Generation, old.CreationTimestamp
	cloudprofile.Strategy.PrepareForUpdate(context.Background(), p, old)
	return old, p, nil
}

func validateProvider(p *core.CloudProfile) error {
	if ext, ok := extensions[p.Spec.Type]; ok {
		return ext.validate(p)
	}
	return nil
}
