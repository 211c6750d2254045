package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/term"
)

func init() {
	register(func(a *app) { a.addCommand(a.dnsCommand()) })
}

func (a *app) dnsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dns",
		Short: "Import zone files, and look after the zones in PowerDNS",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name what to do: settle dns handover | import")
		},
	}
	cmd.AddCommand(a.handoverCommand(), a.dnsImportCommand())
	return cmd
}

func (a *app) handoverCommand() *cobra.Command {
	var (
		cluster       clusterFlags
		from, account string
	)
	cmd := &cobra.Command{
		Use:   "handover --from UID [DOMAIN...]",
		Short: "Hand the zones of a former cluster to the one that replaces it",
		Long: `Hand all zones of a former cluster, or the named ones, to the cluster of the kubeconfig.
It changes no record, and prints each domain. The former cluster's agent leaves them alone from then on.

It reads PDNS_API_URL, and PDNS_API_KEY or PDNS_API_KEY_FILE. Without --from, it lists the clusters that have zones.`,
		Example: "  settle dns handover --kubeconfig rebuilt.yaml --from 0b7e6a52-3c1d-4e0f-9a44-5d2f8c7b1e90",
		RunE: func(cmd *cobra.Command, domains []string) error {
			server, err := connectPowerDNS(account)
			if err != nil {
				return err
			}
			to, err := cluster.uid(cmd.Context())
			if err != nil {
				return err
			}
			return a.handOver(cmd.Context(), server, types.UID(strings.TrimSpace(from)), to, domains)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.StringVar(&from, "from", "", "the former cluster's `UID`, as the ForeignZone message gives it")
	cluster.bind(fs,
		"kubeconfig file of the cluster in which dns-agent now runs (default $KUBECONFIG, or else ~/.kube/config)")
	fs.StringVar(&account, "pdns-account", pdns.DefaultAccount, "the account that marks our zones in PowerDNS")
	return cmd
}

func (f *clusterFlags) uid(ctx context.Context) (types.UID, error) {
	reader, err := f.connect(ctx, nil)
	if err != nil {
		return "", err
	}
	return protocol.ClusterUID(ctx, reader)
}

func (a *app) handOver(ctx context.Context, server *pdns.Client, from, to types.UID, named []string) error {
	if from == to {
		return errors.New("--from names the cluster of the kubeconfig; pass the kubeconfig of the cluster that replaces it")
	}
	served, err := server.DomainsByCluster(ctx, from, func(string) bool { return true })
	if err != nil {
		return err
	}
	delete(served, "") // these go to the first cluster that declares them
	domains := served[from]
	if len(domains) == 0 {
		problem := fmt.Sprintf("no zone belongs to the cluster %q", from)
		if from == "" {
			problem = "name the former cluster with --from"
		}
		return errors.New(problem + describeClusters(served, to))
	}
	if len(named) > 0 {
		domains = nil
	}
	for _, domain := range named {
		domain = strings.TrimSuffix(strings.ToLower(domain), ".")
		if !slices.Contains(served[from], domain) {
			return fmt.Errorf("%s is not a zone of the cluster %s, so nothing was handed over", domain, from)
		} else if !slices.Contains(domains, domain) {
			domains = append(domains, domain)
		}
	}
	for _, domain := range domains {
		if err := server.HandOver(ctx, domain, from, to); err != nil {
			return fmt.Errorf("%s: %w; run the command again for the rest", domain, err)
		}
		fmt.Fprintln(a.stdout, term.Safe(domain))
	}
	fmt.Fprintf(a.stderr, "Handed %s to the cluster %s.\n", report.Count(len(domains), "zone"), to)
	return nil
}

func describeClusters(served map[types.UID][]string, current types.UID) string {
	if len(served) == 0 {
		return "; no cluster has a zone in this account of PowerDNS"
	}
	var list strings.Builder
	list.WriteString("; these have zones:")
	for _, cluster := range slices.Sorted(maps.Keys(served)) {
		fmt.Fprintf(&list, "\n  %s  %s, such as %s", cluster, report.Count(len(served[cluster]), "zone"), served[cluster][0])
		if cluster == current {
			list.WriteString(" (the cluster of the kubeconfig)")
		}
	}
	return list.String()
}
