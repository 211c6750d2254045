package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/internal/controllers/provider"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

func init() { register(addProviders) }

func addProviders(a *app) {
	var opts provider.Options
	configFlag := func(fs *pflag.FlagSet) {
		fs.StringVar(&opts.ConfigPath, "clusterctl-config", clusterctl.DefaultPath,
			"providers: file with further providers and image overrides; the default need not exist")
	}
	var kinds []schema.GroupKind
	var plurals []string
	for _, kind := range v1alpha2.Kinds {
		kinds = append(kinds, schema.GroupKind{Group: v1alpha2.GroupVersion.Group, Kind: kind.Name})
		plurals = append(plurals, strings.ToLower(kind.Name)+"s")
	}
	a.addController(controller{
		name:        "providers",
		summary:     "install and upgrade Cluster API providers",
		resources:   resourcesOf(v1alpha2.GroupVersion, plurals...),
		addToScheme: v1alpha2.AddToScheme,
		flags: func(fs *pflag.FlagSet) {
			configFlag(fs)
			fs.BoolVar(&opts.Inventory, "clusterctl-inventory", false,
				"providers: keep clusterctl's inventory, which clusterctl move needs")
		},
		configure: func(*manager.Options, *runOptions) error {
			if _, err := clusterctl.Load(opts.ConfigPath); err != nil {
				return fmt.Errorf("--clusterctl-config: %w", err)
			}
			return nil
		},
		setup: func(_ context.Context, mgr manager.Manager, run *runOptions) error {
			opts.Selector, opts.CacheDir, opts.PollInterval = run.selector, run.cacheDir, run.pollInterval
			opts.SecretNamespaces = run.secretNamespaces.or(allNamespaces)
			collectGarbageSooner(40)
			return provider.Setup(mgr, opts)
		},
	})
	a.addPlanner(planner{
		kinds:       kinds,
		flags:       configFlag,
		addToScheme: v1alpha2.AddToScheme,
		plan:        func(ctx context.Context, in planInput) ([]planned, error) { return planProviders(ctx, in, opts) },
	})
}

func planProviders(ctx context.Context, in planInput, opts provider.Options) ([]planned, error) {
	opts.SecretNamespaces = in.secretNamespaces.or(allNamespaces)
	providers := make([]v1alpha2.Provider, len(in.own))
	for i, doc := range in.own {
		providers[i] = in.objects[i].(v1alpha2.Provider)
		providers[i].SetNamespace(namespaceOf(doc))
	}
	in.progress.Update("Rendering the providers")
	var plans []planned
	for i, plan := range provider.Plan(ctx, providers, providerSources{in}, in.cluster, opts) {
		doc := in.own[i]
		for _, warning := range plan.Warnings {
			in.progress.Printf("%s: %s", term.Safe(doc.String()), term.Safe(warning))
		}
		if plan.Err != nil {
			return nil, cmp.Or(ctx.Err(), doc.Errorf("%v", plan.Err))
		}
		for _, c := range plan.Changes {
			plans = append(plans, planned{desired: c.Desired, live: c.Live, notes: c.Notes, redactor: plan.Redactor})
		}
	}
	return plans, nil
}

func namespaceOf(doc manifest.Document) string { return cmp.Or(doc.Namespace, metav1.NamespaceDefault) }

// providerSources lays the Secrets and ConfigMaps of the files over the cluster's.
type providerSources struct{ in planInput }

func (s providerSources) Get(
	ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption,
) error {
	files := s.in
	files.cluster = nil
	err := files.reader(nil).Get(ctx, key, obj)
	if apierrors.IsNotFound(err) && s.in.cluster != nil {
		return s.in.reader(s.in.secretNamespaces.or(allNamespaces)).Get(ctx, key, obj, opts...)
	}
	return err
}

// List lists the metadata of ConfigMaps, which is all that a provider asks for.
func (s providerSources) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	found, ok := list.(*metav1.PartialObjectMetadataList)
	if !ok {
		return fmt.Errorf("cannot list %T", list)
	}
	if s.in.cluster != nil {
		if err := s.in.cluster.List(ctx, found, opts...); err != nil {
			return err
		}
	}
	wanted := (&client.ListOptions{}).ApplyOptions(opts)
	for _, doc := range s.in.all {
		if doc.GVK != corev1.SchemeGroupVersion.WithKind("ConfigMap") || namespaceOf(doc) != wanted.Namespace {
			continue
		}
		var cm metav1.PartialObjectMetadata
		if err := doc.DecodeKnown(&cm); err != nil {
			return err
		}
		found.Items = slices.DeleteFunc(found.Items, func(old metav1.PartialObjectMetadata) bool {
			return old.Name == cm.Name
		})
		if wanted.LabelSelector.Matches(labels.Set(cm.Labels)) {
			found.Items = append(found.Items, cm)
		}
	}
	return nil
}
