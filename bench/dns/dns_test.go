// Package dns_test measures the settle binary's two DNS controllers, each in a
// process of its own, between two real API servers and PowerDNS.
package dns_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	wire "github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/settletest"
)

type bed struct {
	*testing.B
	up                *settletest.Cluster
	pdns              *pdnstest.Server
	replicator, agent *process.Process
}

func startCluster(b *testing.B) *settletest.Cluster {
	c := settletest.Start(b, settletest.Options{
		Scheme: settletest.NewScheme(v1alpha1.AddToScheme), CRDs: []string{"../../config/crd/dns-replicator"},
	})
	c.ApplyFiles(b, "../../examples/dns/class.yaml")
	return c
}

func startPowerDNS(b *testing.B) *pdnstest.Server {
	server := pdnstest.Start(b)
	b.Setenv("PDNS_API_URL", server.URL)
	b.Setenv("PDNS_API_KEY", pdnstest.Key)
	return server
}

func start(b *testing.B, settle string) bed {
	server, up, down := startPowerDNS(b), startCluster(b), startCluster(b)
	return bed{
		B: b, up: up, pdns: server,
		replicator: process.Controllers(b, settle, up.Kubeconfig, "dns-replicator",
			"--downstream-kubeconfig", down.Kubeconfig),
		agent: process.Controllers(b, settle, down.Kubeconfig, "dns-agent"),
	}
}

func (b bed) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func domain(zone int) string { return fmt.Sprintf("zone-%d.test", zone) }

func newZone(zone int) *v1alpha1.DNSZone {
	return &v1alpha1.DNSZone{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: domain(zone)},
		Spec:       v1alpha1.DNSZoneSpec{DomainName: domain(zone), DNSZoneClassName: "public"},
	}
}

// newSet returns a record set of addresses. The first has its name.
func newSet(name string, zone, entries int) *v1alpha1.DNSRecordSet {
	set := &v1alpha1.DNSRecordSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: v1alpha1.DNSRecordSetSpec{
			DNSZoneRef: v1alpha1.ZoneReference{Name: domain(zone)}, RecordType: v1alpha1.TypeA,
		},
	}
	for i, owner := 1, name; i <= entries; i, owner = i+1, fmt.Sprint(name, "-", i) {
		set.Spec.Records = append(set.Spec.Records, v1alpha1.RecordEntry{
			Name: owner, A: &v1alpha1.ARecord{Content: "192.0.2.1"},
		})
	}
	return set
}

// fill creates the zones and then the record sets, and returns when every
// record set, default ones included, is Ready in the tenant's cluster.
func (b bed) fill(zones, recordSets int) {
	ctx := b.Context()
	var list v1alpha1.DNSRecordSetList
	b.must(b.up.Client.List(ctx, &list))
	events, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &toolscache.ListWatch{
		WatchFunc: func(opts metav1.ListOptions) (watch.Interface, error) {
			return b.up.Client.Watch(ctx, &v1alpha1.DNSRecordSetList{}, &client.ListOptions{Raw: &opts})
		},
	})
	b.must(err)
	defer events.Stop()

	created := make(chan error, 1)
	go func() {
		var group errgroup.Group
		group.SetLimit(4)
		for i := range zones {
			group.Go(func() error { return b.up.Client.Create(ctx, newZone(i)) })
		}
		for i := range recordSets {
			group.Go(func() error { return b.up.Client.Create(ctx, newSet(fmt.Sprint("host-", i), i%zones, 1)) })
		}
		created <- group.Wait()
	}()

	for ready := sets.New[string](); ready.Len() < recordSets+2*zones; {
		select {
		case err := <-created:
			b.must(err)
		case event := <-events.ResultChan():
			set, ok := event.Object.(*v1alpha1.DNSRecordSet)
			if !ok {
				b.Fatalf("the watch ended: %v", event.Object)
			}
			if dns.Holds(set, converge.ConditionReady) {
				ready.Insert(set.Name)
			}
		case <-time.After(settletest.Timeout):
			b.Fatalf("stuck with %d record sets ready", ready.Len())
		}
	}
}

// BenchmarkRecordSets fills empty clusters. Growth is linear if the figures per
// record set stay level from 1,000 to 10,000. The target for each peak is 300 MiB.
func BenchmarkRecordSets(b *testing.B) {
	settle := process.Build(b, "../../cmd/settle")
	for _, size := range []struct{ sets, zones int }{{1000, 1}, {10000, 1}, {1000, 50}, {10000, 500}} {
		b.Run(fmt.Sprintf("sets=%d/zones=%d", size.sets, size.zones), func(b *testing.B) {
			bed := start(b, settle)
			began := time.Now()
			bed.fill(size.zones, size.sets)
			perSet := func(d time.Duration) float64 { return d.Seconds() * 1000 / float64(size.sets) }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(time.Since(began).Seconds(), "s")
			b.ReportMetric(perSet(time.Since(began)), "ms/set")
			b.ReportMetric(float64(len(bed.pdns.Writes())), "pdns-writes")
			for name, p := range map[string]*process.Process{"replicator": bed.replicator, "agent": bed.agent} {
				_, peak := p.Memory()
				b.ReportMetric(peak, name+"-peak-MiB")
				b.ReportMetric(perSet(p.CPU()), name+"-cpu-ms/set")
			}
			for i := range size.sets {
				if i%97 == 0 || i == size.sets-1 {
					bed.must(bed.pdns.Serves(fmt.Sprintf("host-%d.%s", i, domain(i%size.zones)), wire.TypeA, "192.0.2.1"))
				}
			}
		})
	}
}

// BenchmarkApplyToAnswer times a new record set from the start of kubectl apply,
// and from its end, to the first DNS answer.
func BenchmarkApplyToAnswer(b *testing.B) {
	kubectl, err := exec.LookPath("kubectl")
	if err != nil {
		b.Skip("this benchmark needs kubectl on PATH")
	}
	bed, cache := start(b, process.Build(b, "../../cmd/settle")), b.TempDir()
	bed.fill(1, 10)
	var whole, afterApply []float64
	for i := range 21 {
		apply := exec.CommandContext(b.Context(), kubectl, "--kubeconfig", bed.up.Kubeconfig, "--cache-dir", cache, "apply",
			"-f", "-")
		apply.Stdin = strings.NewReader(fmt.Sprintf(`apiVersion: dns.networking.miloapis.com/v1alpha1
kind: DNSRecordSet
metadata: {name: new-%d}
spec: {dnsZoneRef: {name: %s}, recordType: A, records: [{name: new-%[1]d, a: {content: 192.0.2.2}}]}`, i, domain(0)))
		began := time.Now()
		if out, err := apply.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		applied := time.Now()
		for bed.pdns.Serves(fmt.Sprintf("new-%d.%s", i, domain(0)), wire.TypeA, "192.0.2.2") != nil {
			time.Sleep(2 * time.Millisecond)
			if time.Since(began) > settletest.Timeout {
				b.Fatal("no answer")
			}
		}
		whole, afterApply = append(whole, time.Since(began).Seconds()*1000),
			append(afterApply, time.Since(applied).Seconds()*1000)
	}
	slices.Sort(whole)
	slices.Sort(afterApply)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(whole[len(whole)/2], "median-ms")
	b.ReportMetric(whole[len(whole)-1], "worst-ms")
	b.ReportMetric(afterApply[len(afterApply)/2], "median-after-kubectl-ms")
}

// BenchmarkLargeTenant gives the agent alone 90 record sets of 2,500 entries in one namespace, and waits until
// each has its verdict and the agent has polled twice more. The target is half of the chart's 512 MiB.
func BenchmarkLargeTenant(b *testing.B) {
	const recordSets = 90
	settle := process.Build(b, "../../cmd/settle")
	for _, zones := range []int{1, recordSets} {
		b.Run(fmt.Sprint("zones=", zones), func(b *testing.B) {
			server, shared := startPowerDNS(b), startCluster(b)
			bed := bed{B: b, up: shared, pdns: server}
			bed.agent = process.Controllers(b, settle, shared.Kubeconfig, "dns-agent", "--poll-interval=10s")
			for i := range zones {
				bed.must(shared.Client.Create(b.Context(), newZone(i)))
			}
			served := 0
			for i := range recordSets {
				set := newSet(fmt.Sprintf("set-%02d", i), i%zones, v1alpha1.MaxRecords)
				bed.must(shared.Client.Create(b.Context(), set))
			}
			for i := range recordSets {
				set, key := &v1alpha1.DNSRecordSet{}, client.ObjectKey{Namespace: "default", Name: fmt.Sprintf("set-%02d", i)}
				for ; dns.Current(set, converge.ConditionReady) == nil; time.Sleep(500 * time.Millisecond) {
					bed.must(shared.Client.Get(b.Context(), key, set))
				}
				if dns.Holds(set, converge.ConditionReady) {
					served++
				}
			}
			time.Sleep(25 * time.Second)
			_, peak := bed.agent.Memory()
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(peak, "agent-peak-MiB")
			b.ReportMetric(float64(served), "sets-served")
		})
	}
}
