// Command capi runs Cluster API's own MachineDeployment, MachineSet and Machine
// controllers, for tests. It finds its cluster through KUBECONFIG.
//
// Install testdata/crds.yaml and the cluster.x-k8s.io CRDs first; the module
// sigs.k8s.io/cluster-api has those in core/config/crd/bases. No webhooks run, so
// objects must be v1beta2 and spell out what would be defaulted, as
// testdata/cluster.yaml does. No provider runs either, so Machines stay Provisioning.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const name = "cluster-api-controller-manager"

func main() {
	klog.InitFlags(nil)
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "capi:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	cfg, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	cfg.UserAgent = name
	if err := feature.MutableGates.Set("MachinePool=false"); err != nil { // HyperShift does not install that kind
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme)); err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{
		Scheme:  scheme,
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache:   setup.ManagerCacheOptions(scheme, name, "", 10*time.Minute),
		Client:  setup.ManagerClientOptions(),
	})
	if err != nil {
		return err
	}
	workers := controller.Options{MaxConcurrentReconciles: 10}
	cached, live := mgr.GetClient(), mgr.GetAPIReader()
	clusters, err := clustercache.SetupWithManager(ctx, mgr, clustercache.Options{
		SecretClient: cached,
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(name, 20, 30),
	}, workers)
	if err != nil {
		return err
	}
	err = errors.Join(
		index.AddDefaultIndexes(ctx, mgr),
		(&machinedeployment.Reconciler{Client: cached, APIReader: live}).SetupWithManager(ctx, mgr, workers),
		(&machineset.Reconciler{Client: cached, APIReader: live, ClusterCache: clusters}).SetupWithManager(ctx, mgr, workers),
		(&machine.Reconciler{
			Client: cached, APIReader: live, ClusterCache: clusters, RemoteConditionsGracePeriod: 5 * time.Minute,
		}).SetupWithManager(ctx, mgr, workers),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
