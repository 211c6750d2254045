package validation

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
)

var (
	imagePath      = regexp.MustCompile(`^spec\.machineImages\[(\d+)\](?:\.versions\[(\d+)\])?(.*)`)
	kubernetesPath = regexp.MustCompile(`^spec\.kubernetes\.versions(?:\[(\d+)\])?(.*)`)
)

// InManifest moves a cause from a field of the rendered CloudProfile to the field of m that it came from. Rendering
// sorts and adds versions, so their indexes differ. Where a source gave the value, the message says which it is.
func InManifest(cause metav1.StatusCause, m *v1alpha1.ManagedCloudProfileSpec, rendered *gardenv1beta1.CloudProfileSpec,
) metav1.StatusCause {
	var subject string
	if match := imagePath.FindStringSubmatch(cause.Field); match != nil {
		cause.Field, subject = imageField(m, at(rendered.MachineImages, match[1]), match[2], match[3])
	} else if match := kubernetesPath.FindStringSubmatch(cause.Field); match != nil {
		cause.Field, subject = kubernetesField(m, at(rendered.Kubernetes.Versions, match[1]).Version, match[2])
	} else if rest, inSpec := strings.CutPrefix(cause.Field, "spec."); inSpec {
		cause.Field = "spec.cloudProfile." + rest
	}
	if subject != "" {
		cause.Message = subject + ": " + cause.Message
	}
	return cause
}

// at returns the zero value for an index that the list lacks.
func at[T any](list []T, index string) (item T) {
	if i, err := strconv.Atoi(index); err == nil && i < len(list) {
		return list[i]
	}
	return item
}

func imageField(m *v1alpha1.ManagedCloudProfileSpec, image gardenv1beta1.MachineImage, versionIndex, rest string,
) (path, subject string) {
	const images = "spec.cloudProfile.machineImages"
	version := at(image.Versions, versionIndex).Version
	for i, base := range m.CloudProfile.MachineImages {
		if base.Name != image.Name {
			continue
		}
		if versionIndex == "" {
			return fmt.Sprintf("%s[%d]%s", images, i, rest), ""
		}
		for j, v := range base.Versions {
			if v.Version == version {
				return fmt.Sprintf("%s[%d].versions[%d]%s", images, i, j, rest), ""
			}
		}
	}
	subject = describe(image.Name+" "+version, rest)
	i := slices.IndexFunc(m.MachineImageUpdates, func(u v1alpha1.MachineImageUpdate) bool {
		return u.ImageName == image.Name
	})
	switch {
	case i < 0: // it stays from the live profile
		return images, subject
	case rest == ".name":
		return fmt.Sprintf("spec.machineImageUpdates[%d].imageName", i), ""
	default:
		return fmt.Sprintf("spec.machineImageUpdates[%d]", i), subject
	}
}

func kubernetesField(m *v1alpha1.ManagedCloudProfileSpec, version, rest string) (path, subject string) {
	const versions = "spec.cloudProfile.kubernetes.versions"
	i := slices.IndexFunc(m.CloudProfile.Kubernetes.Versions, func(v gardenv1beta1.ExpirableVersion) bool {
		return v.Version == version
	})
	switch {
	case m.KubernetesUpdate != nil:
		return "spec.kubernetesUpdate", describe("Kubernetes "+version, rest)
	case i >= 0:
		return fmt.Sprintf("%s[%d]%s", versions, i, rest), ""
	case version == "":
		return versions + rest, ""
	default: // it stays from the live profile
		return versions, describe("Kubernetes "+version, rest)
	}
}

// describe gives "gardenlinux 1.2.0, classification".
func describe(what, rest string) string {
	what = strings.TrimSpace(what)
	rest = strings.TrimLeft(rest, "[].")
	if rest != "" {
		what += ", " + rest
	}
	return what
}
