// Package providers_test measures the settle binary while it installs Cluster API.
package providers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/controllers/provider/release"
	"github.com/settle/settle/settletest"
)

// operatorPeakMiB is what the Cluster API Operator v0.28.0 needs for core v1.12.10.
const operatorPeakMiB = 120

// BenchmarkCoreProvider installs core v1.12.10 and changes a flag five times. It
// then restarts the controller and upgrades to v1.13.5. The target for the peak
// resident memory of both processes is the Cluster API Operator's.
func BenchmarkCoreProvider(b *testing.B) {
	releases := []*corev1.ConfigMap{
		source(b, "default", coreRelease(b, "v1.12.10")), source(b, "default", coreRelease(b, "v1.13.5")),
	}
	binary := process.Build(b, "../../cmd/settle")
	for b.Loop() {
		c := start(b)
		core := &api.CoreProvider{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "cluster-api"}}
		core.Spec = api.ProviderSpec{
			Version: "v1.12.10", FetchConfig: &api.FetchConfig{Selector: &metav1.LabelSelector{MatchLabels: releases[0].Labels}},
		}
		for _, obj := range []client.Object{releases[0].DeepCopy(), releases[1].DeepCopy(), core} {
			must(b, c.Client.Create(b.Context(), obj))
		}
		change := func(spec string) {
			must(b, c.Client.Patch(b.Context(), core, client.RawPatch(client.Merge.Type(), []byte(`{"spec": `+spec+`}`))))
			awaitInstalled(b, c, core)
		}

		stop := run(b, binary, c, operatorPeakMiB)
		change(`{}`)
		for verbosity := range 5 {
			change(fmt.Sprintf(`{"manager": {"verbosity": %d}}`, verbosity+2))
		}
		stop("install")

		stop = run(b, binary, c, operatorPeakMiB)
		change(`{"manager": null}`)
		change(`{"version": "v1.13.5"}`)
		stop("upgrade")
	}
	b.ReportMetric(0, "ns/op")
}

// run starts the controller. stop ends it, and reports what it used.
func run(b *testing.B, binary string, c *settletest.Cluster, targetMiB float64) (stop func(phase string)) {
	began, settle := time.Now(), process.Controllers(b, binary, c.Kubeconfig, "providers")
	return func(phase string) {
		_, peak := settle.Memory()
		b.ReportMetric(peak, phase+"-peak-MiB")
		b.ReportMetric(peak/targetMiB, phase+"-peak/target")
		b.ReportMetric(settle.CPU().Seconds(), phase+"-cpu-s")
		b.ReportMetric(time.Since(began).Seconds(), phase+"-wall-s")
		settle.Stop()
	}
}

func start(b *testing.B) *settletest.Cluster {
	return settletest.Start(b, settletest.Options{
		Scheme: settletest.NewScheme(api.AddToScheme),
		CRDs:   []string{"../../config/crd/providers", "../../internal/controllers/provider/testdata/cert-manager.yaml"},
	})
}

func awaitInstalled(b *testing.B, c *settletest.Cluster, p api.Provider) {
	settletest.Eventually(b, func() error {
		must(b, c.Client.Get(b.Context(), client.ObjectKeyFromObject(p), p))
		status := p.GetStatus()
		installed := meta.FindStatusCondition(status.Conditions, api.ConditionInstalled)
		if installed == nil || installed.ObservedGeneration != p.GetGeneration() ||
			status.InstalledVersion != p.GetSpec().Version {
			return fmt.Errorf("%s is not installed: %v", p.GetName(), status.Conditions)
		}
		return nil
	})
}

func coreRelease(b *testing.B, version string) release.Release {
	return readRelease(b, "cluster-api", version, "core-components.yaml")
}

func readRelease(b *testing.B, folder, version, file string) release.Release {
	root := os.Getenv("SETTLE_TEST_DATA")
	if root == "" {
		b.Skip("set SETTLE_TEST_DATA to a folder with providers/cluster-api/VERSION/{metadata,core-components}.yaml")
	}
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(root, "providers", folder, version, name))
		must(b, err)
		return data
	}
	return release.Release{Version: version, Metadata: read("metadata.yaml"), Components: read(file)}
}

func source(b *testing.B, namespace string, r release.Release) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: r.Version, Labels: map[string]string{"components": "here"}},
	}
	must(b, r.Store(cm))
	return cm
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
