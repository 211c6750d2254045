// Package faulty holds small operators with one fault each, their repaired twins, and healthy
// operators that are easily mistaken for faulty ones. They test `settle check` and `settle top`,
// which know nothing of them.
//
// A test binary can be the operator's program too, which saves linking another:
//
//	func TestMain(m *testing.M) {
//		faulty.MainIfAsked()
//		os.Exit(m.Run())
//	}
//
// Then run [Operator.Command] with KUBECONFIG set, and apply [CRD] and [Sample].
package faulty

import (
	"cmp"
	"context"
	_ "embed" // for the manifests
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle/internal/checker/diagnose"
)

// CRD defines Widgets.
//
//go:embed crd.yaml
var CRD string

// Sample is a Widget and the Secret that it names, without a namespace.
//
//go:embed sample.yaml
var Sample string

// Operator is a faulty operator and its twin, or if Cause is empty a healthy one.
type Operator struct {
	Name string

	// What the finding should say. Path is empty if the fault has none.
	Cause    diagnose.Cause
	Severity diagnose.Severity
	Kind     string
	Path     string
	// Provocation shows the fault. It is "none" for an operator that loops by itself.
	Provocation string
	// Chance marks a fault that shows in only some of the passes.
	Chance bool

	setup func(*kit) error
}

const subcommand = "faulty-operator"

// Command returns the command that runs the operator, or its twin, on one namespace.
// Its writer is named "faulty-NAME". The running program must call [MainIfAsked].
func (o Operator) Command(namespace string, repaired bool, flags ...string) []string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return slices.Concat([]string{self, subcommand, "--namespace=" + namespace, fmt.Sprint("--repaired=", repaired)},
		flags, []string{o.Name})
}

// Named returns the operator with this name, and whether there is one.
func Named(name string) (Operator, bool) {
	all := slices.Concat(Operators, unlisted, []Operator{Webhook, Poller, Upgrade, Remade, Exits})
	i := slices.IndexFunc(all, func(o Operator) bool { return o.Name == name })
	if i < 0 {
		return Operator{}, false
	}
	return all[i], true
}

// MainIfAsked runs an operator and never returns, if this process was started by [Operator.Command].
func MainIfAsked() {
	if len(os.Args) > 1 && os.Args[1] == subcommand {
		Main(os.Args[2:])
	}
}

// Main runs the operator that args name, and exits.
func Main(args []string) {
	if err := run(ctrl.SetupSignalHandler(), args); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	namespace := flags.String("namespace", "default", "the namespace to work in, or \"\" for all")
	old := flags.Bool("old", false, "run the version before an upgrade")
	repaired := flags.Bool("repaired", false, "run the repaired twin")
	metricsAddress := flags.String("metrics-bind-address", "0", "where to serve metrics")
	qps := flags.Float64("qps", -1, "the client's rate limit")
	_ = flags.Parse(args) // exits on an error
	operator, ok := Named(flags.Arg(0))
	if !ok {
		var names []string
		for _, o := range Operators {
			names = append(names, o.Name)
		}
		return fmt.Errorf("name one of these operators: %v", names)
	}
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent, cfg.QPS, cfg.Burst, cfg.WarningHandler = "faulty-"+operator.Name, float32(*qps), 1, rest.NoWarnings{}

	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	scheme.AddKnownTypes(groupVersion, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, groupVersion)
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme:         scheme,
		Cache:          cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
		Metrics:        metrics.Options{BindAddress: *metricsAddress},
		LeaderElection: operator.Cause == "", LeaderElectionID: operator.Name,
		LeaderElectionNamespace: cmp.Or(*namespace, "default"),
	})
	if err != nil {
		return err
	}
	k := &kit{
		Client: mgr.GetClient(), mgr: mgr, live: mgr.GetAPIReader(), namespace: *namespace, repaired: *repaired, old: *old,
	}
	if err := operator.setup(k); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
