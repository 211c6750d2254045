package cloudprofile

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

// A Deletion is a stored ManagedCloudProfile that is to go.
type Deletion struct {
	Managed *v1alpha1.ManagedCloudProfile
	// Profile is its CloudProfile if that would go too, and otherwise nil.
	Profile *unstructured.Unstructured
	// Outcome says what would become of the CloudProfile.
	Outcome string
}

// Prune returns what deleting the cluster's ManagedCloudProfiles would do, but for those that are named.
func (p *Planner) Prune(ctx context.Context, keep []string) (deletions []Deletion, err error) {
	var stored v1alpha1.ManagedCloudProfileList
	if err := p.cluster.List(ctx, &stored); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing ManagedCloudProfiles: %w", err)
	}
	for i := range stored.Items {
		m := &stored.Items[i]
		if slices.Contains(keep, m.Name) {
			continue
		}
		live, err := getProfile(ctx, p.cluster, m.Name)
		if err != nil {
			return nil, err
		}
		d := Deletion{Managed: m, Outcome: "it has no CloudProfile"}
		if live != nil {
			why := whyKeepAnyway(m, live)
			if why == "" {
				why = describeUse(p.users.Of(ctx, m.Name))
			}
			d.Outcome = "its CloudProfile would stay, with nobody to update it, because " + why
			if why == "" {
				d.Profile, d.Outcome = live, "its CloudProfile would be deleted too"
			}
		}
		deletions = append(deletions, d)
	}
	return deletions, nil
}
