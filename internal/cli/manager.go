package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func managerOptions(f *runFlags, controllers []controller, log logr.Logger) (manager.Options, error) {
	var kinds []func(*runtime.Scheme) error
	for _, c := range controllers {
		kinds = append(kinds, c.addToScheme)
	}
	scheme, err := schemeWith(kinds...)
	if err != nil {
		return manager.Options{}, err
	}
	options := manager.Options{
		Scheme:                 scheme,
		Logger:                 log,
		Metrics:                metricsserver.Options{BindAddress: f.metricsAddress},
		HealthProbeBindAddress: f.probeAddress,
		PprofBindAddress:       f.pprofAddress,

		LeaderElection:                f.leaderElect,
		LeaderElectionID:              leaseName(controllers, f.selector.String()),
		LeaderElectionNamespace:       cmp.Or(f.leaseNamespace, ownNamespace()),
		LeaderElectionReleaseOnCancel: true, // safe, because the process ends with the manager
		LeaseDuration:                 &f.leaseDuration,
		RenewDeadline:                 new(f.leaseDuration * 2 / 3),
		RetryPeriod:                   new(f.leaseDuration * 2 / 15),
	}
	options.Controller.SkipNameValidation = new(true) // Run may be called again in one process
	for _, c := range controllers {
		if c.configure == nil {
			continue
		}
		if err := c.configure(&options, &f.runOptions); err != nil {
			return manager.Options{}, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return options, nil
}

// leaseName is the same for replicas, and differs between shards.
func leaseName(controllers []controller, selector string) string {
	name := "settle"
	for _, c := range controllers {
		name += "-" + c.name
	}
	if selector != "" {
		name += fmt.Sprintf("-%.4x", sha256.Sum256([]byte(selector)))
	}
	return name
}

// runManager runs controllers until ctx ends or one of them fails.
func runManager(
	ctx context.Context, cfg *rest.Config, options manager.Options, controllers []controller, shared *runOptions,
) error {
	mgr, err := manager.New(cfg, options)
	if err != nil {
		return fmt.Errorf("starting: %w", err)
	}
	for _, c := range controllers {
		if err := c.setup(ctx, mgr, shared); err != nil {
			return fmt.Errorf("setting up %s: %w", c.name, err)
		}
	}
	if err := addProbes(mgr, controllers); err != nil {
		return fmt.Errorf("adding probes: %w", err)
	}
	return mgr.Start(ctx)
}
