package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard"
	"github.com/settle/settle/internal/term"
)

func (a *app) guardsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "guards",
		Short: "Undo what the guards have done, with no controller running",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name what to do: settle guards release")
		},
	}
	cmd.AddCommand(a.releaseCommand())
	return cmd
}

func (a *app) releaseCommand() *cobra.Command {
	var (
		cluster clusterFlags
		opts    guard.ReleaseOptions
	)
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Lift Settle's pauses, its refusals of Machines and its quotas",
		Long: `Lift Settle's pauses, its refusals of Machines and its quotas, and print each. No controller has to run.

Other people's pauses stay. So do the policies that keep the IDs of a control plane that exists.
A guard that enforces does its work again when Settle runs, so set its mode to Report first if it must not.`,
		Example: `  settle guards release --dry-run
  settle guards release --namespace clusters-demo`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable in a script must not release the whole fleet.
			if cmd.Flags().Changed("namespace") && (len(opts.Namespaces) == 0 || slices.Contains(opts.Namespaces, "")) {
				return errors.New("--namespace is empty; name a namespace, or leave the flag out to release all")
			}
			c, err := cluster.connect(cmd.Context(), guard.AddToScheme)
			if err != nil {
				return err
			}
			return a.release(cmd.Context(), c, opts)
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	fs.StringSliceVarP(&opts.Namespaces, "namespace", "n", nil,
		"release only here; the namespace of HostedClusters includes their control planes' (default: everywhere)")
	fs.BoolVar(&opts.DryRun, "dry-run", false, "print what would be done, and write nothing")
	cluster.bind(fs, "kubeconfig file of the cluster (default $KUBECONFIG, or else ~/.kube/config)")
	return cmd
}

func (a *app) release(ctx context.Context, c client.Client, opts guard.ReleaseOptions) error {
	released := false
	opts.Did = func(n guardv1.Note) {
		released = true
		fmt.Fprintln(a.stdout, term.Safe(describeAction(n)))
	}
	if err := guard.Release(ctx, c, opts); err != nil {
		return err
	}
	if !released {
		fmt.Fprintln(a.stderr, "There is nothing to release.")
	}
	enforcing, _ := guard.Enforcing(ctx, c) // only a hint, and the CRD may be gone
	for _, name := range enforcing {
		fmt.Fprintf(a.stderr, "ClusterGuard %[1]s enforces again when Settle runs. To prevent that:\n"+
			`  kubectl patch clusterguard %[1]s --type=merge -p '{"spec":{"mode":"Report"}}'`+"\n", name)
	}
	return nil
}
