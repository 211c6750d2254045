package render

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
)

// Validate finds what is wrong with a spec. It repeats the schema's rules, since
// no schema has checked a file, and perhaps only an older one a stored object.
func Validate(spec *v1alpha1.ManagedCloudProfileSpec) error {
	if reason := spec.Unreadable(); reason != "" {
		return fmt.Errorf("spec has a value that cannot be read: %s", reason)
	}
	var c checker
	path := field.NewPath("spec")
	c.base(path.Child("cloudProfile"), &spec.CloudProfile)
	oneOf(&c, path.Child("deletionPolicy"), spec.DeletionPolicy, v1alpha1.DeletionPolicyDelete,
		v1alpha1.DeletionPolicyOrphan)
	for i, update := range spec.MachineImageUpdates {
		c.update(path.Child("machineImageUpdates").Index(i), update, spec.CloudProfile.MachineCapabilities)
	}
	c.metadata(path.Child("cloudProfileMetadata"), spec.CloudProfileMetadata)
	c.imagePolicies(path.Child("machineImageUpdates"), spec)
	if gc := spec.GarbageCollection; gc != nil {
		c.duration(path.Child("garbageCollection", "maxAge"), gc.MaxAge)
		oneOf(&c, path.Child("garbageCollection", "ageFrom"), gc.AgeFrom, v1alpha1.AgeFromAnnotation, v1alpha1.AgeFromKeppel)
	}
	if update := spec.KubernetesUpdate; update != nil {
		c.kubernetes(path.Child("kubernetesUpdate"), update)
	}
	if len(c) == 0 {
		return nil
	}
	return errors.New(strings.Join(c, "; "))
}

type checker []string

func (c *checker) fail(path *field.Path, format string, args ...any) {
	*c = append(*c, path.String()+": "+fmt.Sprintf(format, args...))
}

func (c *checker) failAll(errs field.ErrorList) {
	for _, err := range errs {
		*c = append(*c, err.Error())
	}
}

func (c *checker) metadata(path *field.Path, metadata v1alpha1.Metadata) {
	errs := append(metav1validation.ValidateLabels(metadata.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(metadata.Annotations, path.Child("annotations"))...)
	for name, keys := range map[string]map[string]string{"labels": metadata.Labels, "annotations": metadata.Annotations} {
		for key := range keys {
			if strings.HasPrefix(key, "settle.dev/") {
				errs = append(errs, field.Forbidden(path.Child(name).Key(key), "keys that begin with settle.dev/ are Settle's own"))
			}
		}
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) }) // for a steady status
	c.failAll(errs)
}

func (c *checker) required(path *field.Path, value string) {
	if value == "" {
		c.fail(path, "a value is required")
	}
}

func (c *checker) duration(path *field.Path, d v1alpha1.Duration) {
	if _, err := d.Parse(); err != nil {
		c.fail(path, "%v", err)
	}
}

func (c *checker) offset(path *field.Path, offset int) {
	if offset < 0 {
		c.fail(path.Child("versionOffset"), "%d must not be negative", offset)
	}
}

func oneOf[T ~string](c *checker, path *field.Path, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		c.fail(path, "%q is not one of %q", value, allowed)
	}
}

func (c *checker) base(path *field.Path, base *v1alpha1.CloudProfileSpec) {
	c.required(path.Child("type"), base.Type)
	images := map[string]bool{}
	for i, image := range base.MachineImages {
		path := path.Child("machineImages").Index(i)
		c.required(path.Child("name"), image.Name)
		if images[image.Name] {
			c.fail(path, "image %s is listed twice", image.Name)
		}
		images[image.Name] = true
		versions := map[string]bool{}
		for j, v := range image.Versions {
			c.required(path.Child("versions").Index(j).Child("version"), v.Version)
			if versions[v.Version] {
				c.fail(path.Child("versions").Index(j), "version %s is listed twice", v.Version)
			}
			versions[v.Version] = true
		}
	}
}

func (c *checker) update(path *field.Path, update v1alpha1.MachineImageUpdate, capabilities declared) {
	c.required(path.Child("imageName"), update.ImageName)
	if template := update.VersionTemplate; template != nil {
		var v gardenv1beta1.MachineImageVersion
		ApplyTemplate(&v, template)
		c.failAll(validation.CheckVersionFields(path.Child("versionTemplate"), v))
	}
	metal := update.Provider.IroncoreMetal
	switch source := update.Source; {
	case source.OCI != nil:
		c.oci(path.Child("source", "oci"), source.OCI)
		if metal == nil && update.Provider.OpenStack != nil {
			c.fail(path.Child("provider", "openStack"), "it needs source.glance, since a registry has no image IDs")
		}
	case source.Glance != nil:
		c.glance(path.Child("source", "glance"), source.Glance, capabilities)
		if metal != nil {
			c.fail(path.Child("provider", "ironcoreMetal"), "it needs source.oci, since Glance has no tags")
		}
	default:
		c.fail(path.Child("source"), "set oci or glance")
	}
	if metal != nil {
		c.required(path.Child("provider", "ironcoreMetal", "registry"), metal.Registry)
		c.required(path.Child("provider", "ironcoreMetal", "repository"), metal.Repository)
	}
}

func (c *checker) repository(path *field.Path, repo v1alpha1.OCIRepository) {
	address := oci.Repository{Registry: repo.Registry, Name: repo.Repository, CABundle: repo.CABundle}
	if err := address.Validate(); err != nil {
		c.fail(path, "%v", err)
	}
	if repo.Username != "" && repo.Password.Name != "" && repo.Password.Namespace == "" {
		c.fail(path.Child("password"), "name, namespace and key are required, or the first two for a Docker config")
	}
}

func (c *checker) secret(path *field.Path, ref v1alpha1.SecretReference) {
	if ref.Name == "" || ref.Namespace == "" || ref.Key == "" {
		c.fail(path, "name, namespace and key are required")
	}
}

func (c *checker) oci(path *field.Path, source *v1alpha1.OCISource) {
	c.repository(path, source.OCIRepository)
	c.offset(path, source.VersionOffset)
	c.patterns(path.Child("includeTags"), source.IncludeTags)
	c.patterns(path.Child("excludeTags"), source.ExcludeTags)
}

func (c *checker) patterns(path *field.Path, patterns []string) {
	for i, pattern := range patterns {
		if _, err := regexp.Compile(pattern); err != nil {
			c.fail(path.Index(i), "%v (patterns are regular expressions, so write .* for any text)", err)
		}
		c.required(path.Index(i), pattern)
	}
}

func (c *checker) glance(path *field.Path, source *v1alpha1.GlanceSource, capabilities declared) {
	c.required(path.Child("authURLFormat"), source.AuthURLFormat)
	if len(source.Regions) == 0 || slices.Contains(source.Regions, "") {
		c.fail(path.Child("regions"), "at least one region is required, and each needs a name")
	}
	c.glanceFilter(path, source)
	c.offset(path, source.VersionOffset)
	c.duration(path.Child("expireAfter"), source.ExpireAfter)
	oneOf(c, path.Child("visibility"), source.Visibility, "public", "community", "shared", "private", "all")
	oneOf(c, path.Child("architecture"), source.Architecture, constants.ArchitectureAMD64, constants.ArchitectureARM64)
	if architecture := cmp.Or(source.Architecture, constants.ArchitectureAMD64); !capabilities.allows(architecture) {
		c.fail(path.Child("architecture"), "%s is not declared in spec.cloudProfile.machineCapabilities", architecture)
	}
	if credential := source.ApplicationCredential; credential != nil {
		c.required(path.Child("applicationCredential", "id"), credential.ID)
		c.secret(path.Child("applicationCredential", "secret"), credential.Secret)
		return
	}
	if source.Username == "" || source.UserDomainName == "" || source.ProjectName == "" || source.ProjectDomainName == "" {
		c.fail(path, "set applicationCredential, or else username, userDomainName, projectName, projectDomainName and "+
			"passwordSecret")
	} else {
		c.secret(path.Child("passwordSecret"), source.PasswordSecret)
	}
}
