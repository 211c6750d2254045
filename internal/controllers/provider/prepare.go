package provider

import (
	"context"
	"fmt"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
)

// prepare finds what it can of the reasons why a change would fail halfway, and
// then stops the old pods if they must not see it.
func (in installer) prepare(ctx context.Context) error {
	differing, mustStop, err := in.survey(ctx)
	if err != nil {
		return err
	}
	if mustStop && stoppingPods(in.provider) {
		if err := in.stopOldPods(ctx); err != nil {
			return err // the dry runs came before
		}
	}
	// One write needs no dry run, and a first install has nothing to lose.
	accepted := converge.State[acceptedHash](in.pass)
	if in.provider.GetStatus().InstalledVersion != "" && (len(differing) > 1 || mustStop) &&
		(!stoppingPods(in.provider) || string(*accepted) != in.result.Hash) {
		if err := in.dryRunAll(ctx, differing); err != nil {
			return in.failed(err)
		}
		*accepted = acceptedHash(in.result.Hash)
	}
	if mustStop {
		return in.stopOldPods(ctx)
	}
	return nil
}

// acceptedHash is that of the last render that passed its dry runs.
type acceptedHash string

// survey checks every component, and returns those that need a write.
func (in installer) survey(ctx context.Context) (differing []render.Component, mustStop bool, _ error) {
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
			if in.promptly(ctx, c, read) != nil {
				continue // its CRD comes first, and this very change may mend its webhook
			}
		} else if err := read(ctx); err != nil {
			return nil, false, in.failed(explainMissingKind(c, err))
		}
		if err := in.checkApplicable(t); err != nil {
			return nil, false, in.refused(err)
		}
		mustStop = mustStop || gainsConvertedVersion(t)
		if settled, err := in.pass.Settled(ctx, t.desired, t.options()...); err != nil {
			return nil, false, in.failed(err)
		} else if !settled {
			differing = append(differing, c)
		}
	}
	return differing, mustStop, nil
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
