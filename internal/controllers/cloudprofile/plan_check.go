package cloudprofile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/validation"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/kube/objects"
)

// Check returns why the ManagedCloudProfile, which has passed the shipped schema, or its CloudProfile would be
// refused, by the fields of the manifest. It asks cluster, unless that is nil, by dry run, and Desired becomes the
// answer. What it could not ask is added to Warnings.
//
// A server knows only the present, so it judges a plan for another time as if that were written today.
func (p *Plan) Check(ctx context.Context, cluster client.Client, m *v1alpha1.ManagedCloudProfile,
	written *unstructured.Unstructured,
) ([]metav1.StatusCause, error) {
	p.Warnings = append(p.Warnings, blankPolicies(written)...)
	if cluster == nil {
		return p.checkLocally(m), nil
	}
	causes, err := p.checkManifest(ctx, cluster, m, written)
	if err != nil {
		return nil, fmt.Errorf("a dry run of the ManagedCloudProfile: %w", err)
	}
	more, err := p.checkProfile(ctx, cluster, m)
	if err != nil {
		return nil, fmt.Errorf("a dry run of the CloudProfile: %w", err)
	}
	return append(causes, more...), nil
}

// blankPolicies warns of "policy:" with nothing after it, which an API server drops.
func blankPolicies(written *unstructured.Unstructured) (warnings []string) {
	check := func(path string, update any) {
		content, _ := update.(map[string]any)
		if policy, named := content["policy"]; named && policy == nil {
			warnings = append(warnings, path+".policy has no value, so there is no policy; write policy: {} for the defaults")
		}
	}
	spec, _ := written.Object["spec"].(map[string]any)
	updates, _ := spec["machineImageUpdates"].([]any)
	for i, update := range updates {
		check(fmt.Sprintf("spec.machineImageUpdates[%d]", i), update)
	}
	check("spec.kubernetesUpdate", spec["kubernetesUpdate"])
	return warnings
}

func (p *Plan) checkLocally(m *v1alpha1.ManagedCloudProfile) (causes []metav1.StatusCause) {
	// Paused versions are those of the live profile, which may exist although we do not see it.
	unseen := p.Live == nil && (p.offline || m.Spec.MachineImagesPaused ||
		slices.ContainsFunc(m.Spec.MachineImageUpdates, func(u v1alpha1.MachineImageUpdate) bool { return u.Paused }))
	spec := specOf(p.Desired)
	// Expiry only makes Gardener more lenient, and edits are written in the first pass.
	for _, cause := range manifest.Causes(validation.Check(spec, specOf(p.Live), p.since)) {
		needsVersions := cause.Field == "spec.machineImages" ||
			strings.HasPrefix(cause.Field, "spec.bastion.machineImage.") ||
			cause.Field == "spec.kubernetes.versions" && p.offline && m.Spec.KubernetesUpdate != nil
		if !unseen || !needsVersions {
			causes = append(causes, validation.InManifest(cause, &m.Spec, spec))
		}
	}
	return causes
}

func (p *Plan) checkManifest(ctx context.Context, cluster client.Client, m *v1alpha1.ManagedCloudProfile,
	written *unstructured.Unstructured,
) ([]metav1.StatusCause, error) {
	sent := objects.Unstructured(written.GroupVersionKind())
	sent.SetName(m.Name)
	sent.SetLabels(m.Labels)
	sent.SetAnnotations(m.Annotations)
	sent.Object["spec"] = written.DeepCopy().Object["spec"]
	// cloud-profile-sync's CRD lacks this field, and is recognised by dropping it.
	if err := unstructured.SetNestedField(sent.Object, m.Spec.Adopt, "spec", "adopt"); err != nil {
		return nil, err
	}
	const (
		locally = ", so the manifest was checked only against the CRD that Settle ships"
		install = "; run: " + installCRD
	)
	answer, causes, err := dryRun(ctx, cluster, sent)
	switch {
	case meta.IsNoMatchError(err):
		p.Warnings = append(p.Warnings, "the cluster has no CRD for ManagedCloudProfiles"+locally+install)
	case errors.Is(err, errNotAllowed):
		p.Warnings = append(p.Warnings, err.Error()+locally)
	case err != nil:
		return nil, err
	case answer != nil && !fields.Contains(answer.Object["spec"], sent.Object["spec"]),
		slices.ContainsFunc(causes, isBySchema): // ours has passed
		p.Warnings = append(p.Warnings, "the cluster's CRD is not this Settle's"+locally+install)
	default:
		return causes, nil
	}
	return nil, nil
}

// isBySchema goes by the field, which a policy does not name.
func isBySchema(cause metav1.StatusCause) bool {
	return strings.HasPrefix(cause.Field, "spec") && cause.Type != byWebhook
}

func (p *Plan) checkProfile(ctx context.Context, cluster client.Client, m *v1alpha1.ManagedCloudProfile,
) ([]metav1.StatusCause, error) {
	if p.offline && p.Live == nil {
		return p.checkLocally(m), nil // the server would miss the sources' versions
	}
	sent, err := p.firstWrite()
	if err != nil {
		return nil, err
	}
	answer, causes, err := dryRun(ctx, cluster, sent)
	if errors.Is(err, errNotAllowed) {
		p.Warnings = append(p.Warnings, err.Error()+", so only the rules of Gardener that Settle knows were checked")
		return p.checkLocally(m), nil
	}
	if err != nil {
		return nil, err
	}
	spec := specOf(sent)
	for i, cause := range causes {
		causes[i] = validation.InManifest(cause, &m.Spec, spec)
	}
	switch {
	case answer == nil:
		return causes, nil
	case sent != p.Desired:
		return p.checkLocally(m), nil // a second write brings the rest, and no dry run can show that
	case mayBeStandIn(ctx, cluster):
		causes = p.checkLocally(m)
	}
	p.Desired.Object["spec"] = answer.Object["spec"]
	return causes, nil
}

// firstWrite is Desired, unless the controller would have to create the CloudProfile with less.
func (p *Plan) firstWrite() (*unstructured.Unstructured, error) {
	if p.Live != nil {
		return p.Desired, nil
	}
	first := render.ForCreation(specOf(p.Desired), p.now) // the server goes by its own clock
	if first == nil {
		return p.Desired, nil
	}
	return profileWith(p.Desired.GetName(), first)
}

// mayBeStandIn reports whether a CRD, which takes anything, may serve CloudProfiles in Gardener's place.
func mayBeStandIn(ctx context.Context, cluster client.Reader) bool {
	crd := &metav1.PartialObjectMetadata{}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return !apierrors.IsNotFound(cluster.Get(ctx, client.ObjectKey{Name: "cloudprofiles.core.gardener.cloud"}, crd))
}
