package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/kube/manifest"
)

// controller is something that `settle run` can run. Only name, summary and setup are required.
type controller struct {
	name    string
	summary string // for the help: lower case, without a full stop

	// crdFolders are its folders in config/crd. The default is its name.
	crdFolders []string

	// resources are those that it reconciles. It is ready only while it can watch them.
	resources []schema.GroupVersionResource

	// flags adds its own flags to `settle run`. Controllers that share a flag
	// share its variable too, and each adds it.
	flags func(*pflag.FlagSet)

	addToScheme func(*runtime.Scheme) error

	// configure runs before any cluster is contacted. It checks flags and may
	// adjust the manager's options, which other controllers share.
	configure func(*manager.Options, *runOptions) error

	// setup adds the controller to the manager. ctx ends when the command does.
	setup func(ctx context.Context, mgr manager.Manager, opts *runOptions) error
}

func (a *app) controllerNames() []string {
	var names []string
	for _, c := range a.controllers {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

// findControllers looks controllers up, and returns each once, sorted by name.
func (a *app) findControllers(names ...string) ([]controller, error) {
	var found []controller
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		i := slices.IndexFunc(a.controllers, func(c controller) bool { return c.name == name })
		if i >= 0 {
			found = append(found, a.controllers[i])
			continue
		}
		if near := manifest.Closest(name, a.controllerNames()); near != "" {
			return nil, fmt.Errorf("unknown controller %q; did you mean %s?", name, near)
		}
		return nil, fmt.Errorf("unknown controller %q; choose from %s", name, strings.Join(a.controllerNames(), ", "))
	}
	return found, nil
}

func (a *app) controllerHelp() string {
	all, _ := a.findControllers(a.controllerNames()...)
	var b strings.Builder
	b.WriteString("Controllers:")
	for _, c := range all {
		fmt.Fprintf(&b, "\n  %-16s %s", c.name, c.summary)
	}
	return b.String()
}

func (a *app) completeControllers(
	_ *cobra.Command, given []string, _ string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	var completions []cobra.Completion
	for _, c := range a.controllers {
		if !slices.Contains(given, c.name) {
			completions = append(completions, cobra.CompletionWithDesc(c.name, c.summary))
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}

// addOwnFlags adds a controller's or planner's flags, but for those that fs has already.
func addOwnFlags(fs *pflag.FlagSet, add func(*pflag.FlagSet)) {
	if add != nil {
		own := pflag.NewFlagSet("", pflag.ContinueOnError)
		add(own)
		fs.AddFlagSet(own)
	}
}

// schemeWith returns Kubernetes' own kinds and the given ones. It skips nil functions.
func schemeWith(add ...func(*runtime.Scheme) error) (*runtime.Scheme, error) {
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme)
	for _, f := range add {
		if f != nil {
			builder.Register(f)
		}
	}
	scheme := runtime.NewScheme()
	return scheme, builder.AddToScheme(scheme)
}
