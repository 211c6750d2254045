package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/oci"
	"github.com/settle/settle/internal/term"
)

func init() {
	register(func(a *app) { a.addCommand(a.providersCommand(provider.Options{})) })
}

func (a *app) providersCommand(opts provider.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "providers",
		Short: "Prepare Cluster API providers for a cluster without a network",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return errors.New("name what to do: settle providers bundle") },
	}
	cmd.AddCommand(a.bundleCommand(opts))
	return cmd
}

func (a *app) bundleCommand(opts provider.Options) *cobra.Command {
	var (
		files   []string
		to      string
		images  bool
		cluster clusterFlags
	)
	cmd := &cobra.Command{
		Use:   "bundle -f PATH...",
		Short: "Write the releases that providers need, or list their images",
		Long: `Write the releases that the providers in some files need, for a cluster that cannot reach their sources.

By default it prints ConfigMaps, which the controller uses in place of a download. With --to it
pushes the releases to a registry, and prints each provider's fetchConfig.oci. The login is in the
variables OCI_USERNAME and OCI_PASSWORD, OCI_ACCESS_TOKEN or OCI_REFRESH_TOKEN.

With --images it prints the images that the providers' pods would pull, one to a line.`,
		Example: `  settle providers bundle -f providers.yaml >releases.yaml
  settle providers bundle -f providers.yaml --to registry.example.com/capi
  helm template settle charts/settle -f values.yaml | settle providers bundle -f - --images`,
		RunE: func(cmd *cobra.Command, more []string) error {
			write := (*bundleRun).writeConfigMaps
			switch pushes := cmd.Flags().Changed("to"); {
			case len(files) == 0:
				return errors.New("name the providers' manifests with -f: a file, a folder, or - for standard input")
			case images && pushes:
				return errors.New("--images only lists images, and --to pushes releases; run one after the other")
			case images:
				write = (*bundleRun).writeImages
			case pushes:
				destination, err := oci.ParseDestination(to, registryLogin())
				if err != nil {
					return fmt.Errorf("--to must be like registry.example.com/capi: %w", err)
				}
				write = func(run *bundleRun, ctx context.Context) error { return run.push(ctx, destination) }
			}
			run, err := a.newBundleRun(cmd.Context(), append(files, more...), &cluster, opts)
			if err != nil {
				return err
			}
			// Nothing is printed after a failure, since a part could pass for the whole.
			err = write(run, cmd.Context())
			run.progress.Done()
			if err != nil {
				return cmp.Or(cmd.Context().Err(), err)
			}
			text := run.out.String()
			if term.IsTerminal(a.stdout) {
				text = term.SafeLines(text)
			}
			_, err = io.WriteString(a.stdout, text)
			return err
		},
	}
	fs := cmd.Flags()
	fs.SortFlags = false
	addFilenameFlag(cmd, &files, "the providers, and the Secrets and ConfigMaps that they name")
	fs.StringVar(&to, "to", "", "push to repositories below this HOST[:PORT]/PATH; the prefix http:// turns TLS off")
	fs.BoolVar(&images, "images", false, "print the images in place of the releases")
	fs.StringVar(&opts.ConfigPath, "clusterctl-config", clusterctl.DefaultPath,
		"file with further providers and image overrides; the default need not exist")
	cluster.bind(fs, "kubeconfig file of a cluster with what the files lack (default: use no cluster)")
	return cmd
}

// registryLogin is from the environment, since the credentials in a config Secret are for the provider's source.
func registryLogin() map[string]string {
	login := map[string]string{}
	for _, name := range []string{"OCI_USERNAME", "OCI_PASSWORD", "OCI_ACCESS_TOKEN", "OCI_REFRESH_TOKEN"} {
		login[name] = os.Getenv(name)
	}
	return login
}
