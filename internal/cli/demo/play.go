package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const (
	idlePolls = 5
	timeout   = 5 * time.Minute
	release   = "2150.1.0"
)

type status = v1alpha1.ManagedCloudProfileStatus

// Play runs the four steps, and prints the result of each.
func (d *Demo) Play(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// A watch shows every state, even a preview that is over before a slow machine could look.
	profiles, err := d.client.Watch(ctx, &gardenv1beta1.CloudProfileList{})
	if err != nil {
		return fmt.Errorf("watching CloudProfiles: %w", err)
	}
	defer profiles.Stop()

	d.step("1. Push 1877.9.0, 1877.10.0 and 2150.0.0, and apply examples/cloud-profiles/policy.yaml")
	if err := errors.Join(d.push("1877.9.0"), d.push("1877.10.0"), d.push("2150.0.0")); err != nil {
		return err
	}
	if err := d.client.Create(ctx, d.profile.DeepCopy()); err != nil {
		return fmt.Errorf("creating the ManagedCloudProfile: %w", err)
	}
	ready := func(s status) bool { return meta.IsStatusConditionTrue(s.Conditions, converge.ConditionReady) }
	if err := d.showNext(ctx, profiles, ready); err != nil {
		return err
	}

	d.step("2. Push %s", release)
	if err := d.push(release); err != nil {
		return err
	}
	if err := d.showNext(ctx, profiles, func(s status) bool { return s.ImageVersions == 3 }); err != nil {
		return err
	}

	d.step("3. Wait for promoteAfter, which is %v here instead of a week", promoteAfter)
	promoted := func(s status) bool { return len(s.Lines) > 0 && s.Lines[0].Current == release }
	if err := d.showNext(ctx, profiles, promoted); err != nil {
		return err
	}

	d.step("4. Change nothing for %d polls", idlePolls)
	polled := func(context.Context) (bool, error) { return d.registry.Counts().Lists >= idlePolls, nil }
	if err := until(ctx, "the idle polls", polled); err != nil {
		return err
	}
	d.showCost()
	return nil
}

func (d *Demo) push(version string) error {
	return d.registry.PushImage(d.source().Repository, version, ocitest.Image{Architecture: "amd64", Version: version})
}

func (d *Demo) step(format string, args ...any) {
	fmt.Fprintf(d.out, "\n%s\n", d.colours.Bold(fmt.Sprintf(format, args...)))
}

// showNext prints the CloudProfile's next state, and what that has cost once the status reports it.
func (d *Demo) showNext(ctx context.Context, profiles watch.Interface, reported func(status) bool) error {
	profile, ok := (<-profiles.ResultChan()).Object.(*gardenv1beta1.CloudProfile)
	if !ok {
		return errors.Join(errors.New("the watch of CloudProfiles has ended"), ctx.Err())
	}
	for _, image := range profile.Spec.MachineImages {
		for _, v := range image.Versions {
			fmt.Fprintf(d.out, "   %s %-9s  %s\n", image.Name, v.Version, d.describe(v.ExpirableVersion))
		}
	}
	err := until(ctx, "the status", func(ctx context.Context) (bool, error) {
		var m v1alpha1.ManagedCloudProfile
		err := d.client.Get(ctx, client.ObjectKeyFromObject(&d.profile), &m)
		return reported(m.Status), err
	})
	if err == nil {
		d.showCost()
	}
	return err
}

func (d *Demo) describe(v gardenv1beta1.ExpirableVersion) string {
	switch stage := render.StageName(v, time.Now()); {
	case v.ExpirationDate != nil:
		return d.colours.Yellow(stage + ", expires on " + v.ExpirationDate.UTC().Format(time.DateOnly))
	case stage == string(gardenv1beta1.ClassificationPreview):
		return d.colours.Cyan(stage)
	default:
		return d.colours.Green(stage)
	}
}

func (d *Demo) showCost() {
	cost := fmt.Sprintf("%d registry requests, %d API writes", d.registry.TakeCounts().Total, d.writes.Swap(0))
	fmt.Fprintf(d.out, "   %s\n", d.colours.Dim(cost))
}

func until(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
