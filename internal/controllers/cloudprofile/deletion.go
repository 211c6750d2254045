package cloudprofile

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

const (
	// createdAnnotation marks a CloudProfile that Settle created, and did not just adopt. Its value is the format.
	createdAnnotation = "settle.dev/created"
	// inheritedAnnotation holds the format, and the UID of the owner that cloud-profile-sync had given
	// a profile. It stands in for that reference until the first apply.
	inheritedAnnotation = "settle.dev/inherited-by"
	format              = "v1"
)

func isManaged(live *unstructured.Unstructured) bool { return live.GetLabels()[apply.OwnerLabel] != "" }

// createdBySettle reports whether there is proof that Settle created a CloudProfile that it manages.
func createdBySettle(live *unstructured.Unstructured, m *v1alpha1.ManagedCloudProfile) bool {
	if !isManaged(live) {
		return false
	}
	if live.GetAnnotations()[createdAnnotation] == format {
		return true
	}
	// From before the annotation: it is no older than its owner, and nobody else made that its owner.
	if !metav1.IsControlledBy(live, m) || m.Spec.Adopt ||
		live.GetCreationTimestamp().Time.Before(m.CreationTimestamp.Time) {
		return false
	}
	reference := fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(m.UID)))
	ours, errOurs := fields.AppliedSet(live.GetManagedFields(), Name)
	others, errOthers := fields.Foreign(live.GetManagedFields(), Name)
	return errOurs == nil && errOthers == nil && ours.Has(reference) && !others.Has(reference)
}

func isInherited(live *unstructured.Unstructured, m *v1alpha1.ManagedCloudProfile) bool {
	return m.UID != "" && live.GetAnnotations()[inheritedAnnotation] == format+":"+string(m.UID)
}

// protect edits a CloudProfile so that no deletion can take it wrongly, whatever state m is in, and reports
// whether it did.
func protect(live *unstructured.Unstructured, m *v1alpha1.ManagedCloudProfile) bool {
	switch {
	case metav1.IsControlledBy(live, m):
		// In a foreground deletion the garbage collector would delete it before any finalizer could ask whether it is in use.
		if createdBySettle(live, m) {
			objects.SetAnnotation(live, createdAnnotation, format)
		} else if !isManaged(live) {
			objects.SetAnnotation(live, inheritedAnnotation, format+":"+string(m.UID))
		}
		live.SetOwnerReferences(slices.DeleteFunc(live.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.UID == m.UID
		}))
	case m.Spec.Adopt && !isManaged(live) && live.GetAnnotations()[createdAnnotation] != "":
		// It was released, or was copied from one of ours.
		unstructured.RemoveNestedField(live.Object, "metadata", "annotations", createdAnnotation)
	default:
		return false
	}
	return true
}

// finalize deletes the CloudProfile, or releases it if anybody may still want it.
// It reads past the caches, which may lack a new profile or a new Shoot.
func finalize(ctx context.Context, p *converge.Pass, m *v1alpha1.ManagedCloudProfile) error {
	notePruning(m)
	live, err := getProfile(ctx, p.Live(), m.Name)
	switch {
	case meta.IsNoMatchError(err):
		return nil
	case err != nil || live == nil:
		return err
	case !isManaged(live) && !isInherited(live, m) && !metav1.IsControlledBy(live, m):
		return p.Release(ctx, live) // in case that somebody removed our label
	}
	keep := whyKeep(ctx, p, m, live)
	if keep == "" {
		return p.Delete(ctx, live)
	}
	if err := p.Release(ctx, live); err != nil {
		return err
	}
	p.Event(corev1.EventTypeNormal, "Released", "CloudProfile %s stays, with no owner, because %s", m.Name, keep)
	return nil
}

// whyKeep returns "" if the CloudProfile may be deleted.
func whyKeep(ctx context.Context, p *converge.Pass, m *v1alpha1.ManagedCloudProfile, live *unstructured.Unstructured,
) string {
	if why := whyKeepAnyway(m, live); why != "" {
		return why
	}
	orphaned, err := retryRead(ctx, func() (bool, error) { return p.Orphaned(ctx) })
	switch {
	case err != nil:
		return fmt.Sprintf("it is unknown whether the deletion had --cascade=orphan: %v", err)
	case orphaned:
		return "the deletion had --cascade=orphan"
	}
	return describeUse(retryRead(ctx, func() (*render.Usage, error) {
		return usage.FromCluster(ctx, p.Live(), m.Name)
	}))
}

// whyKeepAnyway returns "" unless the CloudProfile stays however it is deleted, and whoever uses it.
func whyKeepAnyway(m *v1alpha1.ManagedCloudProfile, live *unstructured.Unstructured) string {
	switch {
	case m.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan:
		return "spec.deletionPolicy is Orphan"
	case !createdBySettle(live, m):
		return "Settle did not create it"
	case slices.Contains(lostFields(m, live), "spec.deletionPolicy"):
		return "a CRD that is not Settle's has dropped spec.deletionPolicy"
	}
	return ""
}

// describeUse returns "" if nothing uses a profile.
func describeUse(used *render.Usage, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("it is unknown whether Shoots use it: %v", err)
	case used.Shoots > 0 || used.Children > 0:
		return fmt.Sprintf("it is in use (Shoots: %d, NamespacedCloudProfiles: %d)", used.Shoots, used.Children)
	}
	return ""
}

// retryRead tries a read for about three seconds. A release is for good, so one failed request must not cause it.
func retryRead[T any](ctx context.Context, read func() (T, error)) (value T, err error) {
	mayPass := func(error) bool { return ctx.Err() == nil } // even a refusal may, while an API server starts
	// Its own result is nil if the context has ended.
	_ = retry.OnError(wait.Backoff{Steps: 6, Duration: 100 * time.Millisecond, Factor: 2}, mayPass, func() error {
		value, err = read()
		return err
	})
	return value, err
}
