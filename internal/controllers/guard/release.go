package guard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/cleanup"
	"github.com/settle/settle/internal/controllers/guard/identity"
	"github.com/settle/settle/internal/controllers/guard/limit"
	"github.com/settle/settle/internal/controllers/guard/pause"
	"github.com/settle/settle/internal/controllers/guard/state"
	"github.com/settle/settle/internal/kube/objects"
)

// releaseAttempts allows for objects that others change while we work.
const releaseAttempts = 5

// ReleaseOptions adjust [Release].
type ReleaseOptions struct {
	// Namespaces are all if empty. That of a HostedCluster includes its control plane's.
	Namespaces []string
	DryRun     bool
	// Did is called for each thing that was done, or would be.
	Did func(guardv1.Note)
}

// Release lifts the guards' pauses, refusals and quotas, and needs no controller. What fails does not stop the rest.
func Release(ctx context.Context, c client.Client, opts ReleaseOptions) error {
	var errs []error
	for range releaseAttempts {
		errs = releaseOnce(ctx, c, opts)
		if !slices.ContainsFunc(errs, isLostRace) {
			break
		}
	}
	return errors.Join(errs...)
}

func releaseOnce(ctx context.Context, c client.Client, opts ReleaseOptions) (errs []error) {
	namespaces, err := state.GatherAll(ctx, c, c.Scheme(), false)
	if err == nil {
		namespaces, err = choose(namespaces, opts.Namespaces)
	}
	if err != nil {
		return []error{err}
	}
	fail := func(more ...error) {
		for _, err := range more {
			if !slices.ContainsFunc(errs, func(other error) bool { return other.Error() == err.Error() }) {
				errs = append(errs, err)
			}
		}
	}
	var cluster action.Cluster = directCluster{c}
	shown := newFinding
	if opts.DryRun {
		cluster, shown = &unchangedCluster{live: c}, plannedFinding
	}
	for _, s := range namespaces {
		var actions []action.Action
		plans := []action.Plan{limit.Undo(s), cleanup.Release(s), pause.Undo(s), identity.Release(s, time.Now())}
		for _, plan := range plans {
			actions = append(actions, plan.Actions...)
			fail(plan.Errs...)
		}
		for _, o := range action.Execute(ctx, cluster, actions) {
			if o.Err != nil {
				fail(fmt.Errorf("%s: %w", action.Describe(action.Reference(o.Object)), o.Err))
			}
			for _, n := range o.Notes {
				if o.Result == action.Done {
					opts.Did(shown(n).note())
				}
			}
		}
	}
	return errs
}

func choose(all []*state.Namespace, names []string) ([]*state.Namespace, error) {
	for _, name := range names {
		if !slices.ContainsFunc(all, func(s *state.Namespace) bool { return s.Name == name || s.Scope.Name == name }) {
			return nil, fmt.Errorf("there is no namespace %q, so nothing was released", name)
		}
	}
	return slices.DeleteFunc(all, func(s *state.Namespace) bool {
		return len(names) > 0 && !slices.Contains(names, s.Name) && !slices.Contains(names, s.Scope.Name)
	}), nil
}

// directCluster sends actions with no engine. It creates nothing.
type directCluster struct{ client client.Client }

func (c directCluster) Live() client.Reader { return c.client }

func (c directCluster) Save(ctx context.Context, read, edited client.Object) error {
	body, err := objects.MergePatch(read, edited, false)
	if err != nil {
		return err
	}
	if err := objects.SpareHiddenKeys(body, read); err != nil {
		return err
	}
	patch, err := objects.LockedPatch(read, body)
	if err != nil {
		return err
	}
	return c.client.Patch(ctx, edited, patch, client.FieldOwner(namespacesController))
}

// Delete is not locked on the version, since a quota's status changes with every Machine.
func (c directCluster) Delete(ctx context.Context, read client.Object) error {
	return client.IgnoreNotFound(c.client.Delete(ctx, read, client.Preconditions{UID: new(read.GetUID())}))
}

// Enforcing returns the names of the guards that will do again what [Release] has undone.
func Enforcing(ctx context.Context, c client.Reader) (names []string, err error) {
	var guards guardv1.ClusterGuardList
	err = c.List(ctx, &guards)
	for i := range guards.Items {
		if g := &guards.Items[i]; enforces(g) && g.DeletionTimestamp == nil {
			names = append(names, g.Name)
		}
	}
	return names, err
}
