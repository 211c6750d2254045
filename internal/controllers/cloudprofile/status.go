package cloudprofile

import (
	"errors"
	"fmt"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/poll"
)

const (
	reasonApplied       = "Applied"
	reasonApplyFailed   = "ApplyFailed"
	reasonInvalidSpec   = "InvalidSpec"
	reasonSecretMissing = "SecretMissing"
	reasonSecretRefused = "SecretNotAllowed"
	reasonTooLarge      = "ProfileTooLarge"
	reasonForeignCRD    = "ForeignCRD"
	reasonFieldsLost    = "FieldsLost"

	maxRetained = 100
	maxStranded = 10
)

// errAges marks the failure that CloudProfileApplied has a reason of its own for.
var errAges = errors.New("no version is collected")

// reportResult keeps status.status and CloudProfileApplied as cloud-profile-sync's users know them.
func reportResult(m *v1alpha1.ManagedCloudProfile, err error) {
	switch {
	case err == nil:
		m.Status.Result = v1alpha1.ResultSucceeded
		converge.SetCondition(m, v1alpha1.ConditionApplied, metav1.ConditionTrue, reasonApplied, "")
	case !errors.Is(err, poll.ErrPending):
		reason := reasonApplyFailed
		if errors.Is(err, errAges) {
			reason = render.ReasonAgesUnknown
		}
		m.Status.Result = v1alpha1.ResultFailed
		converge.SetCondition(m, v1alpha1.ConditionApplied, metav1.ConditionFalse, reason, errtext.Stable(err))
	case meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionApplied) == nil:
		// One that exists still describes the generation that it names.
		converge.SetCondition(m, v1alpha1.ConditionApplied, metav1.ConditionUnknown, "Pending", errtext.Stable(err))
	}
}

// reportSources records what holds whether or not the CloudProfile can be written.
func reportSources(m *v1alpha1.ManagedCloudProfile, d *decision) {
	m.Status.Sources = d.Sources
	if !d.pending {
		markShrinkHandled(m) // whatever else fails, or it would confirm the next shrink
	}
	switch {
	case m.Spec.MachineImagesPaused:
		converge.SetCondition(m, v1alpha1.ConditionPaused, metav1.ConditionTrue,
			"MachineImagesPaused", "All machine images are paused")
	case len(d.Paused) > 0:
		converge.SetCondition(m, v1alpha1.ConditionPaused, metav1.ConditionTrue,
			"UpdatePaused", "Paused images: "+strings.Join(d.Paused, ", "))
	default:
		meta.RemoveStatusCondition(&m.Status.Conditions, v1alpha1.ConditionPaused)
	}
}

func markShrinkHandled(m *v1alpha1.ManagedCloudProfile) {
	m.Status.Handled.AcceptShrink = m.Annotations[v1alpha1.AcceptShrinkAnnotation]
}

// reportPublished records what the CloudProfile now holds. A date counts only
// from here, or a refused write would use up the notice that Shoots get.
func reportPublished(p *converge.Pass, m *v1alpha1.ManagedCloudProfile, out *render.Output) {
	m.Status.ImageVersions = imageVersions(&out.Spec)
	m.Status.Retained = out.Retained[:min(len(out.Retained), maxRetained)]
	m.Status.Expirations = out.Expirations
	p.Ready(reasonApplied, "The CloudProfile is up to date")
	if out.GraceEnd.IsZero() {
		meta.RemoveStatusCondition(&m.Status.Conditions, v1alpha1.ConditionGracePeriod)
	} else {
		converge.SetCondition(m, v1alpha1.ConditionGracePeriod, metav1.ConditionTrue, "RestoredOrAdopted", describeGrace(out))
	}
}

// reportPolicies records where the release lines stand, once that is published.
func reportPolicies(m *v1alpha1.ManagedCloudProfile, out *render.Output, usageErr error) {
	m.Status.Lines = out.Lines
	if len(out.Warnings) == 0 {
		meta.RemoveStatusCondition(&m.Status.Conditions, v1alpha1.ConditionWarning)
	} else {
		converge.SetCondition(m, v1alpha1.ConditionWarning, metav1.ConditionTrue,
			"CheckSpec", strings.Join(out.Warnings, "; "))
	}
	const stranded = v1alpha1.ConditionShootsStranded
	switch {
	case len(withPolicy(&m.Spec)) == 0:
		meta.RemoveStatusCondition(&m.Status.Conditions, stranded)
	case errors.Is(usageErr, converge.ErrSyncing): // or a slow start would cost two writes
	case usageErr != nil:
		converge.SetCondition(m, stranded, metav1.ConditionUnknown, render.ReasonUsageUnknown, errtext.Stable(usageErr))
	case len(out.Stranded) > 0:
		converge.SetCondition(m, stranded, metav1.ConditionTrue, "NoUpdateTarget", describeStranded(out.Stranded))
	default:
		converge.SetCondition(m, stranded, metav1.ConditionFalse, "NoDateHeldBack", "")
	}
}

func describeStranded(shoots []string) string {
	subject := fmt.Sprintf("%d Shoots have", len(shoots))
	if len(shoots) == 1 {
		subject = "1 Shoot has"
	}
	return subject + " no version to move to, so an expiration date is held back: " + first(maxStranded, shoots)
}

func describeGrace(out *render.Output) string {
	text := "No version is removed until " + out.GraceEnd.UTC().Format(time.RFC3339) +
		", since Shoots may be yet to be restored"
	if len(out.Deferred) == 0 {
		return text
	}
	var names []string
	for _, ref := range out.Deferred {
		names = append(names, render.Change{VersionReference: ref}.Subject())
	}
	return text + ". Unless they are in use by then, these go: " + firstOf(names)
}

// checkTerminating fails for a CloudProfile that is being deleted. live may be nil.
func checkTerminating(live *unstructured.Unstructured) error {
	if live == nil || live.GetDeletionTimestamp() == nil {
		return nil
	}
	return converge.Waiting("Terminating", "CloudProfile %s is being deleted, and is held by %s; "+
		"it is created again once it has gone", live.GetName(), strings.Join(live.GetFinalizers(), ", "))
}

func imageVersions(spec *gardenv1beta1.CloudProfileSpec) (n int) {
	for _, image := range spec.MachineImages {
		n += len(image.Versions)
	}
	return n
}

// problemsOf turns what rendering held back into errors. None needs a retry: the
// poll, the watch or the edit that ends it wakes the controller.
func problemsOf(out *render.Output, usageErr error) error {
	var errs []error
	for _, problem := range out.Problems {
		switch problem.Reason {
		case render.ReasonUsageUnknown:
			errs = append(errs, converge.Waiting(problem.Reason, "%s: %w", problem.Message, usageErr))
		case render.ReasonAgesUnknown:
			errs = append(errs, converge.Waiting(problem.Reason, "%w: %s", errAges, problem.Message))
		default:
			errs = append(errs, converge.Stalled(problem.Reason, "%s", problem.Message))
		}
	}
	return errors.Join(errs...)
}

// explainWriteError says what to do about a write that failed.
func explainWriteError(err error, spec *gardenv1beta1.CloudProfileSpec) error {
	if notOwned, ok := errors.AsType[*apply.NotOwnedError](err); ok {
		if notOwned.Owner == "" {
			return fmt.Errorf("%w; set spec.adopt to true to replace its spec", err)
		}
		return err
	}
	switch text := err.Error(); {
	// etcd's limit is lower than the API server's, and comes back as a plain 500.
	case apierrors.IsRequestEntityTooLargeError(err), strings.Contains(text, "request is too large"),
		strings.Contains(text, "message larger than max"):
		return converge.Stalled(reasonTooLarge, "a CloudProfile with %d image versions is too large for the API server; "+
			"publish fewer with keepLatest, includeTags, imageFilter or garbageCollection", imageVersions(spec))
	case apierrors.IsInvalid(err):
		return converge.Stalled(reasonApplyFailed, "%w", err)
	default:
		return converge.WithReason(reasonApplyFailed, err)
	}
}

func firstOf(parts []string) string { return first(8, parts) }

func first(most int, parts []string) string {
	if len(parts) > most {
		parts = append(parts[:most:most], fmt.Sprintf("and %d more", len(parts)-most))
	}
	return strings.Join(parts, ", ")
}
