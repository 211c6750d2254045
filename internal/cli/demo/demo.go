// Package demo shows the cloud-profile controller promote a release and go quiet. All
// of it is real but the registry, which runs in the process, and every figure is counted.
package demo

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/internal/term"
)

const (
	pollInterval = time.Second
	promoteAfter = 5 * time.Second
)

// A Demo is a running controller with a registry of its own.
type Demo struct {
	out      io.Writer
	colours  term.Palette
	client   client.WithWatch
	registry *ocitest.Registry
	profile  v1alpha1.ManagedCloudProfile
	// writes counts the controller's requests that try to change something, Events and Leases aside.
	writes atomic.Int64
	stop   func() error
}

// Start starts the registry and the controller on a cluster that has their CRDs.
func Start(ctx context.Context, cfg *rest.Config, out io.Writer) (_ *Demo, err error) {
	d := &Demo{out: out, colours: term.PaletteFor(out)}
	docs, err := manifest.Parse("policy.yaml", examples.ReleasePolicy)
	if err != nil {
		return nil, err
	}
	if err := docs[0].Decode(&d.profile); err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), cloudprofile.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	scheme.AddKnownTypes(gardenv1beta1.SchemeGroupVersion,
		&gardenv1beta1.CloudProfile{}, &gardenv1beta1.CloudProfileList{})
	d.client, err = client.NewWithWatch(cfg, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	counted := rest.CopyConfig(cfg)
	counted.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeCounter{next, &d.writes} })
	mgr, err := manager.New(counted, manager.Options{
		Scheme: scheme, Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	if err != nil {
		return nil, err
	}
	options := cloudprofile.Options{Scanner: oci.Options{PollInterval: pollInterval}}
	if err := cloudprofile.Setup(mgr, options); err != nil {
		return nil, err
	}
	d.registry, err = ocitest.Start(ocitest.Options{})
	if err != nil {
		return nil, err
	}
	source := d.source()
	source.Registry, source.Insecure = d.registry.Host, true
	d.profile.Spec.MachineImageUpdates[0].Policy.PromoteAfter = v1alpha1.Duration(promoteAfter.String())

	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(ctx) }()
	d.stop = func() error {
		cancel()
		return <-ended
	}
	return d, nil
}

// Stop stops the controller and the registry.
func (d *Demo) Stop() error {
	defer d.registry.Close()
	return d.stop()
}

// Repository returns the address of the repository that the profile follows.
func (d *Demo) Repository() string { return d.registry.Host + "/" + d.source().Repository }

func (d *Demo) source() *v1alpha1.OCISource { return d.profile.Spec.MachineImageUpdates[0].Source.OCI }

type writeCounter struct {
	next   http.RoundTripper
	writes *atomic.Int64
}

func (c writeCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	isEvent := strings.HasPrefix(req.URL.Path, "/apis/events.k8s.io/")
	isLease := strings.HasPrefix(req.URL.Path, "/apis/coordination.k8s.io/")
	if req.Method != http.MethodGet && !isEvent && !isLease {
		c.writes.Add(1)
	}
	return c.next.RoundTrip(req)
}
