package render

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/policy"
)

// policy returns nil if there is none, or it is malformed.
func (c *checker) policy(path *field.Path, spec *v1alpha1.ReleasePolicy, strategy policy.Strategy) *policy.Rules {
	if spec == nil {
		return nil
	}
	rules, err := policy.Parse(path, spec, strategy)
	if err != nil {
		*c = append(*c, strings.Split(err.Error(), "\n")...)
		return nil
	}
	return rules
}

func (c *checker) notBesidePolicy(path *field.Path, isSet bool, instead string) {
	if isSet {
		c.fail(path, "it cannot stand beside a policy; use %s", instead)
	}
}

func (c *checker) imagePolicies(path *field.Path, spec *v1alpha1.ManagedCloudProfileSpec) {
	updates := spec.MachineImageUpdates
	rules, first := make([]*policy.Rules, len(updates)), map[string]int{}
	for i, update := range updates {
		rules[i] = c.policy(path.Index(i).Child("policy"), update.Policy, strategyOf(&spec.CloudProfile, update.ImageName))
		if update.Policy != nil {
			c.noWindow(path.Index(i).Child("source"), update.Source)
		}
		j, seen := first[update.ImageName]
		switch {
		case !seen:
			first[update.ImageName] = i
		case (update.Policy == nil) != (updates[j].Policy == nil),
			rules[i] != nil && rules[j] != nil && !rules[i].Equal(rules[j]):
			c.fail(path.Index(i).Child("policy"), "it differs from that of %s, but all updates of image %s need the same",
				path.Index(j), update.ImageName)
		}
	}
}

func (c *checker) noWindow(path *field.Path, source v1alpha1.ImageSource) {
	const lines, versions = "policy.keepLines", "policy.promoteAfter or policy.versions"
	if s := source.OCI; s != nil {
		c.notBesidePolicy(path.Child("oci", "keepLatest"), s.KeepLatest != 0, lines)
		c.notBesidePolicy(path.Child("oci", "versionOffset"), s.VersionOffset != 0, versions)
	} else if s := source.Glance; s != nil {
		c.notBesidePolicy(path.Child("glance", "keepLatest"), s.KeepLatest != 0, lines)
		c.notBesidePolicy(path.Child("glance", "versionOffset"), s.VersionOffset != 0, versions)
		c.notBesidePolicy(path.Child("glance", "expireAfter"), s.ExpireAfter != "", "policy.expireAfter")
	}
}

func (c *checker) kubernetes(path *field.Path, update *v1alpha1.KubernetesUpdate) {
	hasComponent := update.LandscapeSetup != v1alpha1.LandscapeSetup{}
	switch {
	case update.OCI == nil && update.Policy == nil && !hasComponent:
		c.fail(path, "set landscapeSetup, or else oci and policy")
		return
	case update.OCI == nil && update.Policy == nil:
		c.duration(path.Child("expirationThreshold"), update.ExpirationThreshold)
		c.required(path.Child("landscapeSetup", "provider"), update.LandscapeSetup.Provider)
		c.repository(path.Child("landscapeSetup", "oci"), update.LandscapeSetup.OCI)
		return
	case update.OCI != nil:
		c.repository(path.Child("oci"), *update.OCI)
	case !hasComponent:
		c.fail(path.Child("oci"), "a policy needs a repository whose tags are the versions")
	}
	if update.OCI != nil && (update.Policy == nil || update.Policy.Versions == "") {
		c.fail(path.Child("policy", "versions"),
			`oci needs a range of the versions that your Gardener supports, such as ">=1.31 <1.35"`)
	}
	c.policy(path.Child("policy"), update.Policy, policy.Kubernetes)
	c.notBesidePolicy(path.Child("landscapeSetup"), hasComponent,
		"oci alone, or landscapeSetup with neither oci nor policy")
	c.notBesidePolicy(path.Child("expirationThreshold"), update.ExpirationThreshold != "", "policy.expireAfter")
}
