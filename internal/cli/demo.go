package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/settle/settle/internal/cli/demo"
)

func init() { register(addDemo) }

func addDemo(a *app) {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a release go from preview to supported",
		Long: `Run the cloud-profile controller on a private local control plane, against a registry
inside this process. It takes a release from preview to supported, gives the one before
its date, and goes quiet. Every request is counted. No cluster of yours is touched.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runDemo(cmd.Context(), keep) },
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "afterwards keep running until Ctrl-C, and print how to reach the cluster")
	a.addCommand(cmd)
}

func (a *app) runDemo(ctx context.Context, keep bool) (err error) {
	controllers, err := a.findControllers(cloudProfiles)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.stderr, "Starting a local control plane, a registry and the controller.")
	cluster, err := a.startLocal(ctx, controllers)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	d, err := demo.Start(ctx, cluster.Config(), a.stdout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Stop()) }()
	if err := d.Play(ctx); err != nil {
		return err
	}
	if !keep {
		return nil
	}
	fmt.Fprintf(a.stdout, `
It runs until you press Ctrl-C. The repository is %s, over plain HTTP. From another terminal:

  export KUBECONFIG=%s
  kubectl get managedcloudprofiles
  kubectl get cloudprofiles -o yaml
`, d.Repository(), cluster.Kubeconfig())
	<-ctx.Done()
	return nil
}
