package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/term"
)

const cloudProfiles = "cloud-profiles"

var (
	cloudProfileKind = gardenv1beta1.SchemeGroupVersion.WithKind("CloudProfile")
	shootKind        = gardenv1beta1.SchemeGroupVersion.WithKind("Shoot")
)

// cloudProfileLiveKinds are what a CloudProfile's plan starts from.
var cloudProfileLiveKinds = []schema.GroupVersionKind{
	cloudProfileKind,
	gardenv1beta1.SchemeGroupVersion.WithKind("NamespacedCloudProfile"),
	shootKind,
}

func init() { register(addCloudProfiles) }

func addCloudProfiles(a *app) {
	var opts cloudprofile.Options
	sharedFlags := func(fs *pflag.FlagSet) { bindCloudProfileFlags(fs, &opts) }
	a.addController(controller{
		name:        cloudProfiles,
		summary:     "keep Gardener CloudProfiles in sync with OCI registries and Glance",
		resources:   resourcesOf(v1alpha1.GroupVersion, "managedcloudprofiles"),
		addToScheme: cloudprofile.AddToScheme,
		flags: func(fs *pflag.FlagSet) {
			sharedFlags(fs)
			fs.DurationVar(&opts.Scanner.RecheckWithin, "recheck-within", 24*time.Hour,
				"cloud-profiles: the longest that a moved tag goes unnoticed")
		},
		configure: func(*manager.Options, *runOptions) error {
			if opts.Scanner.RecheckWithin <= 0 {
				return fmt.Errorf("--recheck-within must be more than zero, but is %v", opts.Scanner.RecheckWithin)
			}
			return checkRestoreGrace(opts)
		},
		setup: func(_ context.Context, mgr manager.Manager, run *runOptions) error {
			opts.Selector, opts.SecretNamespaces = run.selector, cloudProfileSecrets(run.secretNamespaces)
			opts.Scanner.PollInterval, opts.Scanner.CacheDir = run.pollInterval, run.cacheDir
			collectGarbageSooner(40)
			return cloudprofile.Setup(mgr, opts)
		},
	})
	a.addPlanner(planner{
		kinds:    []schema.GroupKind{{Group: v1alpha1.GroupVersion.Group, Kind: "ManagedCloudProfile"}},
		live:     cloudProfileLiveKinds,
		usesTime: true, offline: true, prunes: true,
		flags:       sharedFlags,
		addToScheme: cloudprofile.AddToScheme,
		validate:    func(obj runtime.Object) error { return render.Validate(&obj.(*v1alpha1.ManagedCloudProfile).Spec) },
		plan:        func(ctx context.Context, in planInput) ([]planned, error) { return planCloudProfiles(ctx, in, opts) },
	})
}

const capabilitiesFlag = "enable-machine-image-capabilities"

// bindCloudProfileFlags adds the flags on which the content of a CloudProfile depends.
func bindCloudProfileFlags(fs *pflag.FlagSet, opts *cloudprofile.Options) {
	fs.BoolVar(&opts.Capabilities, capabilitiesFlag, false,
		"cloud-profiles: group tags under their version annotation, as capability flavors")
	fs.DurationVar(&opts.RestoreGrace, "restore-grace", cloudprofile.DefaultRestoreGrace,
		"cloud-profiles: how long no version is removed after a restore or an adoption")
}

func checkRestoreGrace(opts cloudprofile.Options) error {
	if opts.RestoreGrace <= 0 {
		return fmt.Errorf("--restore-grace must be more than zero, but is %v; 1s is as good as none", opts.RestoreGrace)
	}
	return nil
}

// cloudProfileSecrets leaves out the namespaces of Gardener's projects, whose Secrets are their members' own.
func cloudProfileSecrets(flag secretNamespaces) []string {
	return flag.or(ownNamespace(), constants.GardenNamespace)
}

// checkLiveProfiles refuses values in the files that no server would have stored, and that a plan would
// take for absent.
func checkLiveProfiles(in planInput) error {
	if in.cluster != nil {
		return nil
	}
	var errs []error
	for _, doc := range in.byKind[cloudProfileKind] {
		errs = append(errs, doc.DecodeKnown(&gardenv1beta1.CloudProfile{}))
	}
	return errors.Join(errs...)
}

func (in planInput) cloudProfilePlanner(opts cloudprofile.Options) *cloudprofile.Planner {
	opts.Scanner.Progress = func(repository string, done, total int) {
		in.progress.Update("Reading %s: %d of %d manifests", repository, done, total)
	}
	planner := cloudprofile.NewPlanner(in.reader(cloudProfileSecrets(in.secretNamespaces)), opts)
	planner.FromFiles, planner.At, planner.Forecast = in.cluster == nil, in.at, in.format == formatHTML
	return planner
}

func planCloudProfiles(ctx context.Context, in planInput, opts cloudprofile.Options) ([]planned, error) {
	if err := cmp.Or(checkRestoreGrace(opts), checkLiveProfiles(in)); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	planner := in.cloudProfilePlanner(opts)
	planner.Offline = in.gate.offline
	plans, err := pruneCloudProfiles(ctx, in, planner)
	if err != nil {
		return nil, err
	}
	var refusals []error
	for i, doc := range in.own {
		in.progress.Update("Asking the sources of %s", term.Safe(doc.Name))
		m := in.objects[i].(*v1alpha1.ManagedCloudProfile)
		written, err := doc.Unstructured()
		if err != nil {
			return nil, err
		}
		plan, err := planner.Plan(ctx, m)
		var causes []metav1.StatusCause
		if err == nil {
			causes, err = plan.Check(ctx, in.cluster, m, written)
		}
		if err != nil {
			return nil, cmp.Or(ctx.Err(), errors.Join(append(refusals, doc.Errorf("%v", err))...))
		}
		if in.gate.failOn == failOnDisruption && in.cluster == nil && len(in.byKind[shootKind]) == 0 {
			plan.Warnings = append(plan.Warnings,
				"no Shoot is among the files, and no cluster is named, so no disruption can be found")
		}
		report := plan.Report()
		for _, warning := range slices.Concat(plan.Warnings, report.DisruptionLines()) {
			in.progress.Printf("%s: %s", term.Safe(doc.String()), term.Safe(warning))
		}
		refusals = append(refusals, doc.Refusal(causes))
		notes := slices.Concat(plan.Changes, report.DisruptionLines())
		plans = append(plans, planned{desired: plan.Desired, live: plan.Live, notes: notes, profile: &report})
	}
	if err := planner.CheckChildren(); err != nil && in.gate.failOn == failOnDisruption {
		refusals = append(refusals, fmt.Errorf("it is unknown whether any Shoot is disrupted: %w", err))
	}
	return plans, errors.Join(refusals...)
}

// pruneCloudProfiles plans the deletion of the cluster's ManagedCloudProfiles that the files lack, if that
// was asked for.
func pruneCloudProfiles(ctx context.Context, in planInput, planner *cloudprofile.Planner) (plans []planned, err error) {
	if !in.gate.prune {
		return nil, nil
	}
	var keep []string
	for _, doc := range in.own {
		keep = append(keep, doc.Name)
	}
	deletions, err := planner.Prune(ctx, keep)
	for _, d := range deletions {
		note := "ManagedCloudProfile " + d.Managed.Name + " is in the cluster and not in the files; if it is deleted, " +
			d.Outcome
		in.progress.Printf("%s", term.Safe(note))
		stored := &v1alpha1.ManagedCloudProfile{ObjectMeta: metav1.ObjectMeta{Name: d.Managed.Name}, Spec: d.Managed.Spec}
		plans = append(plans, planned{live: stored, notes: []string{note}})
		if d.Profile != nil {
			plans = append(plans, planned{live: d.Profile})
		}
	}
	return plans, err
}
