package provider

import (
	"context"
	"fmt"
	"maps"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
)

// prepare finds what it can of the reasons why a change would fail halfway, and
// then stops the old pods if they must not see it.
func (in installer) prepare(ctx context.Context) error {
	s, err := in.summarizeChange(ctx)
	if err != nil {
		return err
	}
	if s.mustStop && stoppingPods(in.provider) {
		if err := in.stopOldPods(ctx); err != nil {
			return err // the dry runs came before
		}
	}
	// One write needs no dry run, and a first install has nothing to lose.
	accepted := converge.State[acceptedHash](in.pass)
	if in.provider.GetStatus().InstalledVersion != "" && (len(s.differing) > 1 || s.mustStop) &&
		(!stoppingPods(in.provider) || string(*accepted) != in.result.Hash) {
		if err := in.dryRunAll(ctx, s.differing); err != nil {
			return in.failed(err)
		}
		*accepted = acceptedHash(in.result.Hash)
	}
	if err := in.recordChange(ctx, s); err != nil || !s.mustStop {
		return in.failed(err)
	}
	return in.stopOldPods(ctx)
}

// recordChange costs a write, so it is only for a change that alters a CRD or replaces a Deployment that was scaled.
func (in installer) recordChange(ctx context.Context, s changeSummary) error {
	if !s.altersCRD && len(s.replicas) == 0 || in.provider.GetStatus().InstalledVersion == "" {
		return nil
	}
	changeRecord.set(in.provider, changeUnderWay{in.provider.GetSpec().Version, s.replicas})
	return in.pass.Patch(ctx, in.provider)
}

// acceptedHash is that of the last render that passed its dry runs.
type acceptedHash string

// A changeSummary is what a change would come to.
type changeSummary struct {
	// differing are the components that need a write.
	differing           []render.Component
	altersCRD, mustStop bool
	// replicas are as in a changeUnderWay.
	replicas map[string]int64
}

// summarizeChange checks every component.
func (in installer) summarizeChange(ctx context.Context) (changeSummary, error) {
	s := changeSummary{replicas: map[string]int64{}}
	maps.Copy(s.replicas, changeRecord.get(in.provider).Replicas)
	for _, c := range in.result.Components {
		if in.isOthers(c) {
			continue
		}
		var t *target
		read := func(ctx context.Context) (err error) {
			t, err = in.target(ctx, c)
			return err
		}
		if c.OwnKind {
			if in.withTimeout(ctx, c, read) != nil {
				continue // its CRD comes first, and this very change may fix its webhook
			}
		} else if err := read(ctx); err != nil {
			return s, in.failed(explainMissingKind(c, err))
		}
		if err := in.checkApplicable(t); err != nil {
			return s, in.refused(err)
		}
		s.mustStop = s.mustStop || gainsConvertedVersion(t)
		if count, chosen := t.chosenReplicas(); c.GroupKind == render.Deployment && chosen && t.changesSelector() {
			s.replicas[c.Name] = count
		}
		if settled, err := in.pass.Settled(ctx, t.desired, t.options()...); err != nil {
			return s, in.failed(err)
		} else if !settled {
			s.differing, s.altersCRD = append(s.differing, c), s.altersCRD || altersCRD(t)
		}
	}
	return s, nil
}

// dryRunAll asks the server whether it would take the components.
func (in installer) dryRunAll(ctx context.Context, components []render.Component) error {
	for _, c := range components {
		if c.OwnKind {
			continue // it may need its new CRD, or the new webhook
		}
		t, err := in.target(ctx, c)
		if err != nil {
			return err
		}
		if t.live != nil && !t.owned() {
			continue // the predecessors' fields may clash in a dry run, though not in the apply
		}
		if err := in.pass.Preview(ctx, t.desired, t.options()...); err != nil {
			return fmt.Errorf("the change would fail: %w", in.result.Redact(err))
		}
	}
	return nil
}
