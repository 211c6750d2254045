package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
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

// checkCluster explains an unreachable cluster or missing CRDs at once. The
// manager would retry for two minutes first.
func checkCluster(ctx context.Context, cfg *rest.Config, controllers []controller) error {
	disc, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", cfg.Host, err)
	}
	list, err := disc.ServerGroupsWithContext(ctx)
	if err != nil {
		return fmt.Errorf("reaching the cluster at %s: %w", cfg.Host, err)
	}
	served := sets.New[string]()
	for _, group := range list.Groups {
		served.Insert(group.Name)
	}
	for _, c := range controllers {
		docs, err := crdDocuments([]controller{c}, false)
		if err != nil {
			return err
		}
		// Some of a controller's kinds may be optional, but not all.
		needed := sets.New[string]()
		for _, doc := range docs {
			_, group, _ := strings.Cut(doc.Name, ".")
			needed.Insert(group)
		}
		if needed.Len() > 0 && !served.HasAny(needed.UnsortedList()...) {
			return fmt.Errorf("the cluster at %s lacks the CRDs of %s; install them with:\n  settle crds %[2]s | kubectl apply --server-side -f -", cfg.Host, c.name)
		}
	}
	return nil
}

// runManager runs controllers until ctx ends or one of them fails.
func runManager(ctx context.Context, cfg *rest.Config, options manager.Options, controllers []controller, shared *runOptions) error {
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
