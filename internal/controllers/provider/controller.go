// Package provider installs Cluster API providers, and updates them if and only
// if one of their inputs has changed.
//
// A pass takes one snapshot of the inputs (snapshot.go), renders it (package
// render), checks all that can be checked (preflight.go, prepare.go), and only then
// writes (install.go). No step keeps a record of its progress: each reads from
// the cluster what is left to do, so a pass may be cut short anywhere.
package provider

//go:generate go tool controller-gen rbac:roleName=settle-providers paths=. output:rbac:dir=../../../config/rbac/providers

// A release may hold objects of any kind, and grants its own roles.
// +kubebuilder:rbac:groups=*,resources=*,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;clusterroles,verbs=bind;escalate

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/clusterctl"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/poll"
)

// Options configure the controller and [Plan]. The zero value is ready for use.
type Options struct {
	// Selector limits which providers are managed. The others still count in preflight checks.
	Selector labels.Selector
	// SecretNamespaces, if set, are the only ones in which a config Secret may be.
	SecretNamespaces []string
	// ConfigPath is that of clusterctl.yaml, if there is one.
	ConfigPath string
	// Inventory makes the controller keep clusterctl's inventory.
	Inventory bool
	// CacheDir, if set, keeps a copy of every download.
	CacheDir string
	// PollInterval is the longest pause between tries of a download. The default is 5 minutes.
	PollInterval time.Duration
	// Transport, if set, carries the requests for releases, but for OCI, in place of the network.
	Transport http.RoundTripper
}

const (
	defaultPollInterval = 5 * time.Minute
	downloadTimeout     = 5 * time.Minute
	// workers is for each kind, and more than a cluster has providers of one, so that none waits for another.
	workers        = 32
	configInterval = 10 * time.Second
)

var crdKind = render.CRD.WithVersion("v1")

// usualKinds are those that releases commonly hold. Other kinds work too, but are
// only found again through a provider's receipts and its [kindsRecord].
var usualKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ServiceAccount"},
	render.Deployment.WithVersion("v1"),
	render.DaemonSet.WithVersion("v1"),
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRoleBinding"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
	{Group: render.CertManagerGroup, Version: "v1", Kind: "Certificate"},
	{Group: render.CertManagerGroup, Version: "v1", Kind: "Issuer"},
}

// reconciler serves all seven kinds.
type reconciler struct {
	Options
	mapper    meta.RESTMapper
	downloads *poll.Poller[query, release.Release]
	config    *poll.Poller[string, clusterctl.Config]
	probes    *poll.Poller[probe, struct{}]
	// rendering lets one provider at a time have its components decoded in memory.
	rendering sync.Mutex
}

// Setup adds the controllers of the seven provider kinds to mgr.
func Setup(mgr manager.Manager, opts Options) error {
	interval := cmp.Or(opts.PollInterval, defaultPollInterval)
	loadConfig := func(_ context.Context, path string) (clusterctl.Config, error) { return clusterctl.Load(path) }
	downloads := poll.New(interval, opts.fetch, poll.Named("provider-releases"), poll.Timeout(downloadTimeout))
	r := &reconciler{
		Options:   opts,
		mapper:    mgr.GetRESTMapper(),
		probes:    newProber(mgr),
		downloads: downloads.ByHost(query.address),
		config:    poll.New(min(interval, configInterval), loadConfig, poll.Named("clusterctl-config")),
	}
	return errors.Join(
		add[*api.CoreProvider](mgr, r, opts),
		add[*api.BootstrapProvider](mgr, r, opts),
		add[*api.ControlPlaneProvider](mgr, r, opts),
		add[*api.InfrastructureProvider](mgr, r, opts),
		add[*api.AddonProvider](mgr, r, opts),
		add[*api.IPAMProvider](mgr, r, opts),
		add[*api.RuntimeExtensionProvider](mgr, r, opts),
	)
}

func add[T api.Provider](mgr manager.Manager, r *reconciler, opts Options) error {
	var none T
	b := converge.For[T](mgr, fieldManager(none.ProviderKind())).
		Only(func(provider T) bool {
			return opts.Selector == nil || opts.Selector.Matches(labels.Set(provider.GetLabels()))
		}).
		PausedIf(func(provider T) bool { return isPaused(provider) }).
		Workers(workers).
		Reads(&corev1.Secret{}, converge.Namespaces(opts.SecretNamespaces...)).
		Reads(&corev1.ConfigMap{}).
		Reads(&corev1.Namespace{}).
		Applies(objects.Unstructured(crdKind)).
		AppliesAnyKind().
		NoOwnerReferences(). // ours is not a controller reference
		Finalize(api.Finalizer, func(ctx context.Context, p *converge.Pass, provider T) error {
			return r.finalize(ctx, p, provider)
		})
	for _, other := range api.Kinds {
		if other != none.ProviderKind() {
			b.Reads(other.New())
		}
	}
	for _, kind := range usualKinds {
		b.Applies(objects.Unstructured(kind))
	}
	return b.Complete(func(ctx context.Context, p *converge.Pass, provider T) error {
		return r.reconcile(ctx, p, provider)
	})
}

// fieldManager is also the name of a kind's controller.
func fieldManager(kind *api.Kind) string { return "settle-" + kind.Type + "-provider" }
