package cloudprofile

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/kube/deployer"
)

// deployerWarnings say what Helm, Flux or Argo CD may still do to a CloudProfile, which may be nil.
func deployerWarnings(live *unstructured.Unstructured) (all []string) {
	if live == nil {
		return nil
	}
	warn := func(format string, args ...any) {
		all = append(all, "the CloudProfile "+fmt.Sprintf(format, args...)+"; see docs/cloud-profiles-migration.md")
	}
	if deployer.IsHelmHook(live) {
		warn("is a hook of a Helm release, which deletes it whenever the hook runs")
		return all
	}
	for _, owner := range deployer.Owners(live) {
		if owner.Kept {
			warn("still has the marks of %s, which will leave it behind: take it out of there, and then remove them", owner.Name)
		} else {
			warn("belongs to %s, which may delete it once it is taken out of there, unless it first gets the annotation %q",
				owner.Name, owner.Keep)
		}
	}
	if all == nil && !isManaged(live) {
		for _, tool := range deployer.SpecWriters(live) {
			warn("was written by %s, which may delete it if it still deploys it", tool)
		}
	}
	return all
}
