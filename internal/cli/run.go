package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
)

// runOptions are the flags of `settle run` that controllers share.
type runOptions struct {
	// selector limits which of its own objects a controller manages. It is never nil.
	selector labels.Selector
	// pollInterval is zero unless the user chose one.
	pollInterval time.Duration
	// cacheDir is empty if nothing is to be kept on disk.
	cacheDir string
	// downstreamKubeconfig is a path for [loadKubeconfig], or empty.
	downstreamKubeconfig string
	// dnsMaxEntries is for both DNS controllers, which may run in one process.
	dnsMaxEntries int
	// secretNamespaces are the only ones whose Secrets a manifest may name.
	secretNamespaces secretNamespaces
	// local is true on a private local control plane.
	local bool
}

// runFlags are all the flags of `settle run`.
type runFlags struct {
	runOptions
	cluster      clusterFlags
	log          logFlags
	selectorText string
	files        []string

	leaderElect                  bool
	leaseNamespace               string
	leaseDuration                time.Duration
	metricsAddress, probeAddress string
	pprofAddress                 string
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run CONTROLLER...",
		Short: "Run controllers",
		Long:  "Run controllers in one process, until it is interrupted.\n\n" + a.controllerHelp(),
		Example: `  settle run cloud-profiles --leader-elect
  settle run cloud-profiles --local -f my.yaml`,
		ValidArgsFunction: a.completeControllers,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 {
				return fmt.Errorf("name the controllers to run: %s", strings.Join(a.controllerNames(), ", "))
			}
			controllers, err := a.findControllers(names...)
			if err != nil {
				return err
			}
			if err := f.complete(cmd); err != nil {
				return err
			}
			if err := followContainerMemoryLimit(); err != nil {
				return err
			}
			err = a.runControllers(cmd.Context(), &f, controllers)
			if cmd.Context().Err() != nil && errors.Is(err, context.Canceled) {
				return nil // an interrupt is how this command ends
			}
			return err
		},
	}

	fs := cmd.Flags()
	fs.SortFlags = false
	f.cluster.bind(fs, "kubeconfig file (default $KUBECONFIG, the Pod's ServiceAccount, or ~/.kube/config)")
	fs.BoolVar(&f.local, "local", false, "run on a private local control plane, with the CRDs installed")
	addFilenameFlag(cmd, &f.files, "with --local, manifests to apply")
	fs.StringVarP(&f.selectorText, "selector", "l", "", "manage only the objects that match this label selector")
	fs.DurationVar(&f.pollInterval, "poll-interval", 0,
		"how often to ask outside sources for news (default: each controller's own)")
	fs.StringVar(&f.cacheDir, "cache-dir", "", "folder that keeps what sources said across restarts")
	fs.StringVar(&f.downstreamKubeconfig, "downstream-kubeconfig", "", "kubeconfig file of the cluster to replicate to")
	addMaxEntriesFlag(fs, &f.dnsMaxEntries, "dns-replicator, dns-agent: ")
	f.secretNamespaces.bind(fs)
	fs.BoolVar(&f.leaderElect, "leader-elect", false, "let one replica at a time act")
	fs.StringVar(&f.leaseNamespace, "leader-election-namespace", "",
		`namespace of the leader's Lease (default: the Pod's, or else "default")`)
	fs.DurationVar(&f.leaseDuration, "leader-election-lease-duration", 15*time.Second,
		"how long a standby waits for a leader that has gone silent")
	fs.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080",
		"address of /metrics; 0 turns it off, as --local does")
	fs.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081",
		"address of /healthz and /readyz; 0 turns them off, as --local does")
	fs.StringVar(&f.pprofAddress, "pprof-bind-address", "",
		"address of /debug/pprof, such as 127.0.0.1:6060 (default: off)")
	for _, c := range a.controllers {
		addOwnFlags(fs, c.flags)
	}
	f.log.bind(fs)
	return cmd
}

// complete checks the flags against each other, and fills in what follows from them.
func (f *runFlags) complete(cmd *cobra.Command) (err error) {
	switch {
	case len(f.files) > 0 && !f.local:
		return errors.New("-f needs --local; to put manifests on your own cluster, use kubectl apply")
	case f.local && f.cluster.given():
		return errors.New("--local starts a cluster of its own, so it takes no --kubeconfig or --kubecontext")
	case cmd.Flags().Changed("poll-interval") && f.pollInterval <= 0:
		return fmt.Errorf("--poll-interval must be more than zero, but is %v", f.pollInterval)
	case f.dnsMaxEntries < 1:
		return errMaxEntries
	case f.leaseDuration < 2*time.Second || f.leaseDuration%time.Second != 0:
		return fmt.Errorf("--leader-election-lease-duration must be 2 or more whole seconds, but is %v", f.leaseDuration)
	}
	if err := f.secretNamespaces.validate(cmd.Flags()); err != nil {
		return err
	}
	if f.selector, err = labels.Parse(f.selectorText); err != nil {
		return fmt.Errorf("--selector should look like shard=a or 'env in (dev,qa)': %w", err)
	}
	if f.local && !cmd.Flags().Changed("metrics-bind-address") {
		f.metricsAddress = "0"
	}
	if f.local && !cmd.Flags().Changed("health-probe-bind-address") {
		f.probeAddress = "0"
	}
	return nil
}

func (a *app) runControllers(ctx context.Context, f *runFlags, controllers []controller) (err error) {
	log := a.newLogger(&f.log)
	defer logLibrariesTo(log)()
	options, err := managerOptions(f, controllers, log)
	if err != nil {
		return err
	}

	var cfg *rest.Config
	if f.local {
		cluster, startErr := a.startLocalWith(ctx, controllers, options.Scheme, f.files)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, cluster.Stop()) }()
		cfg = cluster.Config()
	} else {
		cfg, err = f.cluster.load()
	}
	if errors.Is(err, errNoCluster) {
		return fmt.Errorf("%w, or try --local", err)
	} else if err != nil {
		return err
	}
	if err := awaitCRDs(ctx, cfg, controllers, log); err != nil {
		return err
	}
	return runManager(ctx, cfg, options, controllers, &f.runOptions)
}
