// Package guards_test measures the settle binary, as `settle run guards`, on a fleet of hosted clusters.
package guards_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

const (
	machinesPerCluster = 40 // eight replicas, so the limit is 41
	statusChanges      = 2000
	trips              = 10
)

// BenchmarkFleet grows one fleet, and starts Settle afresh at each size.
func BenchmarkFleet(b *testing.B) {
	settletest.Timeout = 15 * time.Minute
	f := &fleet{
		Cluster: settletest.Start(b, settletest.Options{
			Scheme: settletest.NewScheme(guardv1.AddToScheme), CRDs: guardtest.CRDs(),
		}),
	}
	program := process.Build(b, "../../cmd/settle")
	f.ApplyYAML(b, "{apiVersion: v1, kind: Namespace, metadata: {name: clusters}}")
	f.ApplyFiles(b, "../../examples/guards/hypershift.yaml")

	var smallFleetCPU float64
	for _, clusters := range []int{50, 500} {
		b.Run(fmt.Sprintf("clusters=%d", clusters), func(b *testing.B) {
			f.grow(b, clusters)
			began := time.Now()
			settle := start(b, program, f.Kubeconfig)
			f.awaitReady(b)
			b.ReportMetric(time.Since(began).Seconds(), "s-to-ready")
			before := settle.awaitIdle(b)
			b.ReportMetric(before.cpu, "cpu-s-to-ready")

			f.changeStatuses(b)
			after := settle.awaitIdle(b)
			cpu := (after.cpu - before.cpu) / statusChanges
			if smallFleetCPU == 0 {
				smallFleetCPU = cpu
			}
			b.ReportMetric(cpu*1e6, "cpu-µs/status-change")
			b.ReportMetric(cpu/smallFleetCPU, "x-smallest-fleet")
			b.ReportMetric(after.wakeUps-before.wakeUps, "wake-ups")
			if after.wakeUps != before.wakeUps {
				b.Errorf("status changes woke the controllers %v times", after.wakeUps-before.wakeUps)
			}

			delays := f.trip(b)
			b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "ms-to-refuse-median")
			b.ReportMetric(float64(delays[len(delays)-1].Milliseconds()), "ms-to-refuse-max")
			_, peak := settle.Memory()
			b.ReportMetric(peak, "peak-MiB")
			b.ReportMetric(0, "ns/op")
			if peak >= 200 {
				b.Errorf("the peak of %.0f MiB is not under 200", peak)
			}
		})
	}
}

type fleet struct {
	*settletest.Cluster
	clusters []guardtest.Hosted
}

// inParallel calls do for 0 to n-1.
func inParallel(b *testing.B, n int, do func(i int) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	if err := group.Wait(); err != nil {
		b.Fatal(err)
	}
}

func (f *fleet) grow(b *testing.B, size int) {
	first := len(f.clusters)
	for i := first; i < size; i++ {
		f.clusters = append(f.clusters, guardtest.Hosted{Namespace: "clusters", Name: fmt.Sprintf("c%03d", i)})
	}
	inParallel(b, size-first, func(i int) error {
		h := f.clusters[first+i]
		objs := []*guardtest.Object{
			guardtest.Parse("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", h.ControlPlaneNamespace()),
			h.HostedCluster(), h.ControlPlane(), guardtest.With(h.NodePool("pool-"+h.Name), "{spec: {replicas: 8}}"),
		}
		deployment := guardtest.With(h.Member("MachineDeployment", "pool-"+h.Name, "pool-"+h.Name), "{spec: {replicas: 8}}")
		if err := f.create(b,
			append(objs, deployment, h.Member("MachineHealthCheck", "pool-"+h.Name, "pool-"+h.Name))...); err != nil {
			return err
		}
		set := guardtest.SetOf(deployment)
		if err := f.create(b, set); err != nil {
			return err
		}
		machines := make([]*guardtest.Object, machinesPerCluster)
		for n := range machines {
			machines[n] = guardtest.MachineOf(set)
			machines[n].SetName(fmt.Sprint("machine-", n))
		}
		return f.create(b, machines...)
	})
}

func (f *fleet) create(b *testing.B, objs ...*guardtest.Object) error {
	for _, obj := range objs {
		if err := f.Client.Create(b.Context(), obj); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) awaitReady(b *testing.B) {
	settletest.Eventually(b, func() error {
		var g guardv1.ClusterGuard
		if err := f.Client.Get(b.Context(), client.ObjectKey{Name: "default"}, &g); err != nil {
			return err
		}
		s := g.Status.Summary
		if !meta.IsStatusConditionTrue(g.Status.Conditions, "Ready") || s == nil ||
			int(s.HostedClusters) != len(f.clusters) || int(s.Pools) != len(f.clusters) {
			return fmt.Errorf("the status is %+v", g.Status)
		}
		return nil
	})
}

// changeStatuses changes that many different Machines, all over the fleet.
func (f *fleet) changeStatuses(b *testing.B) {
	patch := client.RawPatch(types.MergePatchType, guardtest.JSON("{status: {phase: Running, observedGeneration: %d}}",
		len(f.clusters)))
	inParallel(b, statusChanges, func(i int) error {
		machine := f.clusters[i%len(f.clusters)].Member("Machine", fmt.Sprint("machine-", i/len(f.clusters)), "")
		return f.Client.Status().Patch(b.Context(), machine, patch)
	})
}

// trip takes the newest pools over their limit one by one, and returns, in order, how long the refusals took.
func (f *fleet) trip(b *testing.B) (delays []time.Duration) {
	for _, h := range f.clusters[len(f.clusters)-trips:] {
		machine := h.Machine("pool-" + h.Name)
		inParallel(b, 2, func(int) error { return f.Client.Create(b.Context(), machine.DeepCopy()) })
		over := time.Now()
		for {
			err := f.Client.Create(b.Context(), machine.DeepCopy(), client.DryRunAll)
			if apierrors.IsForbidden(err) {
				break
			}
			if err != nil || time.Since(over) > time.Minute {
				b.Fatalf("no refusal after %v: %v", time.Since(over), err)
			}
		}
		delays = append(delays, time.Since(over))
	}
	slices.Sort(delays)
	return delays
}
