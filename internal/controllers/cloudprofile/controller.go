// Package cloudprofile keeps Gardener CloudProfiles in sync with the sources that
// their ManagedCloudProfiles name. It gathers inputs and writes the result;
// package render decides what that is.
package cloudprofile

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/controllers/cloudprofile/usage"
	"github.com/settle/settle/internal/kube/objects"
)

//go:generate go tool controller-gen rbac:roleName=settle-cloud-profiles paths=. output:rbac:dir=../../../config/rbac/cloud-profiles

// +kubebuilder:rbac:groups=cloudprofilesync.cobaltcore.dev,resources=managedcloudprofiles,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=cloudprofilesync.cobaltcore.dev,resources=managedcloudprofiles/status,verbs=patch
// +kubebuilder:rbac:groups=core.gardener.cloud,resources=cloudprofiles,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=core.gardener.cloud,resources=shoots;namespacedcloudprofiles,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// To be bound in each namespace whose Secrets may be read:
// +kubebuilder:rbac:roleName=settle-cloud-profiles-secrets,groups="",resources=secrets,verbs=get;list;watch

// Name is the controller's name, and its field manager.
const Name = "settle-cloud-profiles"

// DefaultRestoreGrace is long enough for a restore that needs a person.
const DefaultRestoreGrace = 24 * time.Hour

// Options configure the controller and [Plan]. The zero value is ready to use.
type Options struct {
	// Scanner tunes the reading of registries. Its PollInterval, 5 minutes by
	// default, is that of every source.
	Scanner oci.Options
	// Capabilities groups tags under their version annotation, as flavors.
	Capabilities bool
	// RestoreGrace is how long no version is removed after a restore or an adoption. Zero means the default.
	RestoreGrace time.Duration
	// Selector, if set, limits the controller to some ManagedCloudProfiles.
	Selector labels.Selector
	// SecretNamespaces, if set, are the only ones whose Secrets the controller reads.
	SecretNamespaces []string
}

// AddToScheme registers the kinds that the controller needs, besides Kubernetes' own.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(v1alpha1.AddToScheme(scheme), usage.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme))
}

type reconciler struct {
	sources          *sources
	secretNamespaces []string
}

// Setup adds the controller to a manager.
func Setup(mgr manager.Manager, opts Options) error {
	opts.Scanner.Log = mgr.GetLogger().WithName(Name)
	r := &reconciler{sources: newSources(opts), secretNamespaces: opts.SecretNamespaces}
	return converge.For[*v1alpha1.ManagedCloudProfile](mgr, Name).
		Only(func(m *v1alpha1.ManagedCloudProfile) bool {
			return opts.Selector == nil || opts.Selector.Matches(labels.Set(m.Labels))
		}).
		Reads(&corev1.Secret{}, converge.Namespaces(opts.SecretNamespaces...)).
		Reads(&usage.Shoot{}, converge.Project((*usage.Shoot).Trim),
			converge.Index(usage.ByProfile, (*usage.Shoot).Profiles)).
		Reads(&usage.NamespacedCloudProfile{}, converge.Project((*usage.NamespacedCloudProfile).Trim)).
		Reads(&apiextensionsv1.CustomResourceDefinition{}, converge.Project(trimCRD)).
		Reads(newProfile("")).
		Applies(newProfile("")).
		NoOwnerReferences().
		Finalize(v1alpha1.Finalizer, finalize).
		Complete(r.reconcile)
}

func (r *reconciler) reconcile(ctx context.Context, p *converge.Pass, m *v1alpha1.ManagedCloudProfile) (err error) {
	defer func() { reportResult(m, err) }()
	notePruning(m)
	if !m.ConfirmsShrink() {
		markShrinkHandled(m)
	}
	live, err := getProfile(ctx, p, m.Name)
	if live != nil && protect(live, m) {
		return cmp.Or(p.Patch(ctx, live), converge.ErrSkip) // the confirming pass goes on
	}
	used, usageErr := usage.FromCache(ctx, p, m.Name)
	exportVersions(p, m.Name, specOf(live), used) // whatever fails below; the confirming pass brings what is written
	if err == nil {
		err = checkSchema(ctx, p, m, live)
	}
	if err := cmp.Or(err, validate(m)); err != nil {
		return err
	}
	if live != nil && dropSharedMetadata(live, m.Spec.CloudProfileMetadata) {
		return cmp.Or(p.Patch(ctx, live), converge.ErrSkip)
	}
	in := inputs{
		profile: m, live: live, usage: used, usageErr: usageErr, published: *converge.State[specHash](p), now: p.Now(),
		reader: p, secrets: objects.SecretsFrom(p, r.secretNamespaces),
	}
	d, err := r.sources.decide(ctx, in)
	if err != nil {
		return converge.Stalled(reasonInvalidSpec, "%w", err)
	}
	if !d.Next.IsZero() {
		p.After(d.Next.Sub(p.Now()))
	}
	if waitsForAnswers(p, in, d) {
		return d.sourceErr()
	}
	reportSources(m, d)
	heldBack := errors.Join(d.sourceErr(), d.problems)
	if live == nil && heldBack != nil && (len(d.Spec.MachineImages) == 0 || len(d.Spec.Kubernetes.Versions) == 0) {
		return heldBack // Gardener would refuse what little there is
	}
	if err := publish(ctx, p, in, d); err != nil {
		return errors.Join(err, heldBack)
	}
	reportPublished(p, m, d.Output)
	reportPolicies(m, d.Output, usageErr)
	if d.sourceErr() == nil {
		r.sources.markRechecked(m, d.answers)
	}
	return errors.Join(heldBack, checkTerminating(live))
}

// maxSourceWait is how long an edit or a transition waits for sources to answer. A slow one must not hold
// it up for longer.
const maxSourceWait = 5 * time.Second

// pendingWrite is the generation that waits, and since when.
type pendingWrite struct {
	generation int64
	since      time.Time
}

// waitsForAnswers reports whether to write nothing until all sources have answered.
// Only an edit to a profile that is ours, or a transition in it, goes ahead without them.
func waitsForAnswers(p *converge.Pass, in inputs, d *decision) bool {
	m, waiting := in.profile, converge.State[pendingWrite](p)
	if !d.pending {
		*waiting = pendingWrite{}
		return false
	}
	applied := meta.FindStatusCondition(m.Status.Conditions, v1alpha1.ConditionApplied)
	if in.live == nil || len(m.Status.Receipts) == 0 || applied == nil {
		return true
	}
	transitions, _ := splitChanges(&m.Spec, d.Changes)
	if len(transitions) == 0 && applied.ObservedGeneration == m.Generation {
		return true
	}
	if waiting.generation != m.Generation {
		*waiting = pendingWrite{m.Generation, p.Now()}
	}
	left := maxSourceWait - p.Now().Sub(waiting.since)
	if left > 0 {
		p.After(left)
	}
	return left > 0
}

func validate(m *v1alpha1.ManagedCloudProfile) error {
	if err := render.Validate(&m.Spec); err != nil {
		return converge.Stalled(reasonInvalidSpec, "%w", err)
	}
	return nil
}
