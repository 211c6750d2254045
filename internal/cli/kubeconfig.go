package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// clusterFlags choose a cluster.
type clusterFlags struct {
	kubeconfig  string
	kubecontext string
}

func (f *clusterFlags) bind(fs *pflag.FlagSet, kubeconfigUsage string) {
	fs.StringVar(&f.kubeconfig, "kubeconfig", "", kubeconfigUsage)
	fs.StringVar(&f.kubecontext, "kubecontext", "",
		"context of the kubeconfig (default $KUBECONTEXT, or else the current one)")
}

// given reports whether the command line names a cluster.
func (f *clusterFlags) given() bool { return f.kubeconfig != "" || f.kubecontext != "" }

// load tries --kubeconfig, $KUBECONFIG, the Pod's ServiceAccount and ~/.kube/config, in that order.
func (f *clusterFlags) load() (*rest.Config, error) {
	if f.kubeconfig == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		if cfg, err := rest.InClusterConfig(); err == nil {
			return unthrottled(cfg), nil
		}
	}
	return loadKubeconfig(f.kubeconfig, cmp.Or(f.kubecontext, os.Getenv("KUBECONTEXT")))
}

// connect returns a client of a cluster that answers.
func (f *clusterFlags) connect(ctx context.Context, addToScheme func(*runtime.Scheme) error) (client.Client, error) {
	cfg, err := f.load()
	if err != nil {
		return nil, err
	}
	if _, err := checkCluster(ctx, cfg); err != nil {
		return nil, err
	}
	scheme, err := schemeWith(addToScheme)
	if err != nil {
		return nil, err
	}
	return client.New(cfg, client.Options{Scheme: scheme})
}

// loadKubeconfig reads one context of a kubeconfig file; empty arguments mean
// what they do to kubectl. It never falls back on the Pod's own cluster.
func loadKubeconfig(path, kubecontext string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = path, nil
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	cfg, err := clientcmd.NewNonInteractiveClientConfig(*file, kubecontext, &clientcmd.ConfigOverrides{}, rules).
		ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && path != "":
		return nil, fmt.Errorf("%s names no cluster, or has no current context", path)
	case clientcmd.IsEmptyConfig(err):
		return nil, errNoCluster
	case err != nil:
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return unthrottled(cfg), nil
}

var errNoCluster = errors.New("no cluster is configured: pass --kubeconfig or set KUBECONFIG")

// unthrottled leaves rate limits to the API server's priority and fairness.
func unthrottled(cfg *rest.Config) *rest.Config {
	cfg.QPS = -1
	return cfg
}
