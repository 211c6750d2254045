// Package cloudprofile_test measures `settle run cloud-profiles`, as a process of its own.
package cloudprofile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const repository = "os/gardenlinux"

type bench struct {
	*testing.B
	cluster *settletest.Cluster
	settle  string
}

func newBench(b *testing.B) *bench {
	settletest.Timeout = 10 * time.Minute
	return &bench{B: b, settle: process.Build(b, "../../cmd/settle"), cluster: settletest.Start(b, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha1.AddToScheme, gardenv1beta1.AddToScheme),
		CRDs:   []string{"../../config/crd/cloud-profiles", "../../config/crd/stand-ins"},
	})}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type cost struct {
	cpu       time.Duration
	now, peak float64
}

// sync runs a new controller until a new profile over that many tags has the given reason.
func (b *bench) sync(name string, tags, keepLatest int, reason string) cost {
	registry, err := ocitest.Start(ocitest.Options{})
	b.must(err)
	defer registry.Close()
	_, err = registry.PushImages(repository, tags)
	b.must(err)

	var m v1alpha1.ManagedCloudProfile
	b.must(yaml.Unmarshal(examples.CloudProfile, &m))
	m.Name, m.Labels = name, map[string]string{"run": name}
	source := m.Spec.MachineImageUpdates[0].Source.OCI
	source.Registry, source.Insecure, source.KeepLatest = registry.Host, true, keepLatest
	b.must(b.cluster.Client.Create(b.Context(), &m))

	controller := process.Controllers(b, b.settle, b.cluster.Kubeconfig, "cloud-profiles", "--selector=run="+name,
		"--poll-interval=1s")
	defer func() {
		controller.Stop()
		// With no controller to remove their finalizers, and so that the name can be used again.
		for _, obj := range []client.Object{&m, &gardenv1beta1.CloudProfile{ObjectMeta: metav1.ObjectMeta{Name: name}}} {
			release := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
			b.must(client.IgnoreNotFound(b.cluster.Client.Patch(b.Context(), obj, release)))
			b.must(client.IgnoreNotFound(b.cluster.Client.Delete(b.Context(), obj)))
		}
	}()
	settletest.Eventually(b, func() error {
		b.must(b.cluster.Client.Get(b.Context(), client.ObjectKeyFromObject(&m), &m))
		ready := meta.FindStatusCondition(m.Status.Conditions, converge.ConditionReady)
		if ready == nil || ready.Reason != reason {
			return fmt.Errorf("the profile is %+v, want %s", ready, reason)
		}
		return nil
	})
	c := cost{cpu: controller.CPU()}
	idle := registry.Counts().Lists + 3*(1+tags/1000)
	settletest.Eventually(b, func() error { // the confirming pass and the first polls count towards the peak
		if registry.Counts().Lists < idle {
			return fmt.Errorf("fewer than %d listings", idle)
		}
		return nil
	})
	c.now, c.peak = controller.Memory()
	return c
}

// BenchmarkFirstSync compares ten times the tags: with all of them published,
// which at 10,000 is too large to store, and with a window.
func BenchmarkFirstSync(tb *testing.B) {
	b := newBench(tb)
	small := b.sync("small", 1_000, 0, "Applied")
	large := b.sync("large", 10_000, 0, "ProfileTooLarge")
	windowed := b.sync("windowed", 10_000, 1_000, "Applied")
	b.ReportMetric(small.cpu.Seconds(), "cpu-s/1k")
	b.ReportMetric(small.peak, "peak-MiB/1k")
	b.ReportMetric(large.cpu.Seconds()/small.cpu.Seconds(), "cpu-ratio/10k")
	b.ReportMetric(large.peak, "peak-MiB/10k")
	b.ReportMetric(windowed.cpu.Seconds()/small.cpu.Seconds(), "cpu-ratio/10k-windowed")
	b.ReportMetric(windowed.peak, "peak-MiB/10k-windowed")
}

// BenchmarkManyRepositories syncs 200 profiles, each with a repository of 100 tags, from one host with TLS, a private
// CA, tokens and 50 ms of latency. Without a window, the CloudProfiles hold 20,000 versions.
func BenchmarkManyRepositories(tb *testing.B) {
	for _, keepLatest := range []int{0, 64} {
		tb.Run(fmt.Sprint("keepLatest=", keepLatest), func(tb *testing.B) { newBench(tb).syncMany(200, keepLatest) })
	}
}

func (b *bench) syncMany(profiles, keepLatest int) {
	registry, err := ocitest.Start(ocitest.Options{Auth: ocitest.Bearer, TLS: true, Latency: 50 * time.Millisecond})
	b.must(err)
	defer registry.Close()
	for i := range profiles {
		var m v1alpha1.ManagedCloudProfile
		b.must(yaml.Unmarshal(examples.CloudProfile, &m))
		m.Name = fmt.Sprint("profile-", i)
		source := m.Spec.MachineImageUpdates[0].Source.OCI
		source.Registry, source.Repository, source.CABundle = registry.Host, "os/"+m.Name, registry.CABundle
		source.Insecure, source.KeepLatest = false, keepLatest
		_, err = registry.PushImages(source.Repository, 100)
		b.must(err)
		b.must(b.cluster.Client.Create(b.Context(), &m))
	}

	began := time.Now()
	controller := process.Controllers(b, b.settle, b.cluster.Kubeconfig, "cloud-profiles")
	for i := range profiles {
		settletest.Eventually(b, func() error {
			var m v1alpha1.ManagedCloudProfile
			b.must(b.cluster.Client.Get(b.Context(), client.ObjectKey{Name: fmt.Sprint("profile-", i)}, &m))
			if !meta.IsStatusConditionTrue(m.Status.Conditions, converge.ConditionReady) {
				return fmt.Errorf("%s has the conditions %+v", m.Name, m.Status.Conditions)
			}
			return nil
		})
	}
	_, peak := controller.Memory()
	b.ReportMetric(time.Since(began).Seconds(), "ready-s")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(registry.Counts().Connections), "connections")
	b.ReportMetric(float64(registry.Counts().Total), "requests")
}

// BenchmarkShoots compares the controller's memory with and without 10,000 Shoots of 10 KiB on its
// profile, when they come in a streaming list and when they come in pages.
func BenchmarkShoots(tb *testing.B) {
	b := newBench(tb)
	without := b.sync("alone", 10, 0, "Applied")

	var shoot unstructured.Unstructured
	b.must(yaml.Unmarshal(fmt.Appendf(nil, `
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata: {namespace: default, generateName: shoot-, annotations: {ballast: %s}}
spec:
  cloudProfile: {kind: CloudProfile, name: used}
  region: region-a
  kubernetes: {version: 1.33.5}
  provider:
    type: ironcore-metal
    workers:
    - {name: a, minimum: 1, maximum: 3, machine: {type: m5.metal, image: {name: gardenlinux, version: 1000.0.0}}}
    - {name: b, minimum: 1, maximum: 3, machine: {type: m5.metal, image: {name: gardenlinux, version: 1000.0.0}}}
    - {name: c, minimum: 1, maximum: 3, machine: {type: m5.metal, image: {name: gardenlinux, version: 1001.0.0}}}`,
		strings.Repeat("x", 9<<10)), &shoot))
	var creates errgroup.Group
	creates.SetLimit(8)
	for range 10_000 {
		creates.Go(func() error { return b.cluster.Client.Create(b.Context(), shoot.DeepCopy()) })
	}
	b.must(creates.Wait())

	b.ReportMetric(without.peak, "peak-MiB/none")
	for way, streams := range map[string]string{"streamed": "true", "paged": "false"} {
		// The controller then lists as it does once a server has refused to stream.
		b.Setenv("KUBE_FEATURE_WatchListClient", streams)
		with := b.sync("used", 10, 0, "Applied")
		b.ReportMetric(with.now-without.now, "added-MiB/"+way)
		b.ReportMetric(with.peak-without.peak, "added-peak-MiB/"+way)
	}
}
