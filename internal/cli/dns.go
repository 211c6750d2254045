package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	dnsv1alpha1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/agent"
	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/quota"
	"github.com/settle/settle/internal/controllers/dns/replicator"
)

const (
	dnsCRDFolder       = "dns-replicator"
	defaultPowerDNSURL = "http://127.0.0.1:8081"
)

var errMaxEntries = errors.New("--dns-max-entries must be at least 1")

func addMaxEntriesFlag(fs *pflag.FlagSet, limit *int, prefix string) {
	fs.IntVar(limit, "dns-max-entries", quota.DefaultLimit,
		prefix+"the most entries in all record sets of one namespace")
}

func init() {
	register(func(a *app) {
		a.addController(dnsReplicator())
		a.addController(dnsAgent())
		a.addPlanner(dnsPlanner())
	})
}

func dnsReplicator() controller {
	var opts replicator.Options
	return controller{
		name:        "dns-replicator",
		summary:     "copy a tenant's DNS zones to a shared cluster, and mirror their status back",
		resources:   resourcesOf(dnsv1alpha1.GroupVersion, "dnszones", "dnsrecordsets", "dnszonediscoveries"),
		addToScheme: dnsv1alpha1.AddToScheme,
		flags: func(fs *pflag.FlagSet) {
			fs.StringVar(&opts.ClusterName, "cluster-name", replicator.DefaultClusterName,
				"dns-replicator: this cluster's name, unique among those that share a downstream")
			fs.StringVar(&opts.AccountingNamespace, "dns-accounting-namespace", replicator.DefaultAccountingNamespace,
				"dns-replicator: downstream namespace of the domain claims")
			fs.StringSliceVar(&opts.Resolver.Servers, "dns-resolver", nil,
				"dns-replicator: host[:port] that discoveries ask (default: those of /etc/resolv.conf)")
		},
		configure: func(_ *manager.Options, shared *runOptions) (err error) {
			opts.Selector, opts.SweepInterval = shared.selector, shared.pollInterval
			opts.MaxEntries = shared.dnsMaxEntries
			if opts.ClusterName == "" || strings.ContainsFunc(opts.ClusterName, func(c rune) bool { return c <= ' ' }) {
				return errors.New("--cluster-name must not be empty or contain white space")
			}
			if problems := validation.IsDNS1123Label(opts.AccountingNamespace); len(problems) > 0 {
				return fmt.Errorf("--dns-accounting-namespace: %s", problems[0])
			}
			for i, server := range opts.Resolver.Servers {
				if opts.Resolver.Servers[i], err = lookup.Address(server); err != nil {
					return fmt.Errorf("--dns-resolver: %w", err)
				}
			}
			if shared.downstreamKubeconfig != "" {
				if opts.Downstream, err = loadKubeconfig(shared.downstreamKubeconfig, ""); err != nil {
					return fmt.Errorf("--downstream-kubeconfig: %w", err)
				}
			}
			return nil
		},
		setup: func(ctx context.Context, mgr manager.Manager, _ *runOptions) error {
			collectGarbageSooner(35)
			return replicator.Setup(ctx, mgr, opts)
		},
	}
}

func dnsAgent() controller {
	var opts agent.Options
	var account string
	return controller{
		name:        "dns-agent",
		summary:     "serve DNS zones from PowerDNS; reads PDNS_API_URL, and PDNS_API_KEY or PDNS_API_KEY_FILE",
		crdFolders:  []string{dnsCRDFolder},
		resources:   resourcesOf(dnsv1alpha1.GroupVersion, "dnszones", "dnsrecordsets"),
		addToScheme: dnsv1alpha1.AddToScheme,
		flags: func(fs *pflag.FlagSet) {
			fs.StringVar(&account, "pdns-account", pdns.DefaultAccount,
				"dns-agent: the account that marks our zones in PowerDNS")
		},
		configure: func(_ *manager.Options, shared *runOptions) (err error) {
			if shared.downstreamKubeconfig != "" {
				return errors.New("it takes no --downstream-kubeconfig: run it in a process of its own, with the shared cluster " +
					"as --kubeconfig")
			}
			opts.Selector, opts.Interval = shared.selector, shared.pollInterval
			opts.MaxEntries = shared.dnsMaxEntries
			opts.PowerDNS, err = connectPowerDNS(account)
			return err
		},
		setup: func(ctx context.Context, mgr manager.Manager, _ *runOptions) error {
			collectGarbageSooner(50)
			return agent.Setup(ctx, mgr, opts)
		},
	}
}

// connectPowerDNS returns a client of the server that the environment names.
func connectPowerDNS(account string) (*pdns.Client, error) {
	cfg := pdns.Config{
		URL: cmp.Or(strings.TrimSpace(os.Getenv("PDNS_API_URL")), defaultPowerDNSURL),
		Key: os.Getenv("PDNS_API_KEY"), KeyFile: os.Getenv("PDNS_API_KEY_FILE"), Account: account,
	}
	if cfg.Key == "" && cfg.KeyFile == "" {
		return nil, errors.New("set PDNS_API_KEY, or PDNS_API_KEY_FILE, to the API key of PowerDNS")
	}
	server, err := pdns.New(cfg)
	if err != nil {
		return nil, fmt.Errorf("checking PDNS_API_URL, the key and --pdns-account: %w", err)
	}
	return server, nil
}
