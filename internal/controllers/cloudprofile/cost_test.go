package cloudprofile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// A turnstile lets polls through one at a time, so that each can be counted alone.
// It opens when the test ends, or the registry's Close would wait for the poll's time-out.
type turnstile struct {
	registry      *ocitest.Registry
	arrived, pass chan struct{}
}

func newTurnstile(t *testing.T, registry *ocitest.Registry) *turnstile {
	s := &turnstile{registry: registry, arrived: make(chan struct{}), pass: make(chan struct{})}
	registry.SetFaults(func(r ocitest.Request) ocitest.Fault {
		if r.Kind == ocitest.List && r.HTTP.URL.Query().Get("last") == "" {
			select {
			case s.arrived <- struct{}{}:
				select {
				case <-s.pass:
				case <-r.HTTP.Context().Done():
				case <-t.Context().Done():
				}
			case <-r.HTTP.Context().Done():
			case <-t.Context().Done():
			}
		}
		return ocitest.Fault{}
	})
	return s
}

// await returns when a poll is waiting, and so the one before it has ended.
func (s *turnstile) await(t *testing.T) {
	t.Helper()
	select {
	case <-s.arrived:
	case <-time.After(settletest.Timeout):
		t.Fatal("no poll came")
	}
}

// poll lets the waiting poll run. It is counted from its first request to the next one's.
func (s *turnstile) poll(t *testing.T) {
	t.Helper()
	s.pass <- struct{}{}
	s.await(t)
}

func (b *bed) expectCost(what string, registry *ocitest.Registry, maxRequests, maxWrites int) {
	b.t.Helper()
	b.Settle(b.t)
	requests, writes := registry.TakeCounts().Total, b.Writes()
	b.t.Logf("%s: %d registry requests, %d API writes", what, requests, len(writes))
	if requests > maxRequests || len(writes) > maxWrites {
		b.t.Errorf("%s may cost %d requests and %d writes. The writes:%v", what, maxRequests, maxWrites, writes)
	}
	b.Reset()
}

func TestTheCostOfAThousandTags(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	b.options.Scanner.CacheDir, b.options.Scanner.Timeout = t.TempDir(), settletest.Timeout
	registry := startRegistry(t, ocitest.Options{})
	tags, err := registry.PushImages(repository, 1000)
	must(t, err)
	polls := newTurnstile(t, registry)
	b.create(b.metalProfile(registry.Repository(repository)))

	b.Start(t)
	polls.await(t)
	registry.TakeCounts()
	polls.poll(t)
	b.expectReady(tags...)
	b.expectCost("the first sync", registry, 1010, 4)

	polls.poll(t)
	b.expectCost("a poll that finds nothing new", registry, 10, 0)

	push(t, registry.Pusher, "3000.0.0")
	tags = append(tags, "3000.0.0")
	polls.poll(t)
	b.expectReady(tags...)
	b.expectCost("one new tag", registry, 11, 2)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfile.CABundle = new(caBundle()) })
	b.expectReady(tags...)
	b.expectCost("an edit that does not concern the source", registry, 0, 2)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Labels["team"] = "os" })
	b.expectCost("a label edit", registry, 0, 0)

	b.Restart(t)
	polls.await(t)
	registry.TakeCounts()
	polls.poll(t)
	b.expectCost("a restart with a cache folder", registry, 10, 0)
}

func TestTenProfilesCostTheRequestsOfOne(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{})
	tags, err := registry.PushImages(repository, 50)
	must(t, err)
	var names []string
	for i := range 10 {
		m := b.metalProfile(registry.Repository(repository))
		m.Name += fmt.Sprint("-", i)
		names = append(names, m.Name)
		b.create(m)
	}
	b.Start(t)
	for _, b.name = range names {
		b.expectReady(tags...)
	}
	b.expectCost("ten profiles", registry, len(tags)+1, 10*4)
}

func TestAnAnnotationRechecksEveryTagOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{})
	tags, err := registry.PushImages(repository, 50)
	must(t, err)
	b.run(b.metalProfile(registry.Repository(repository)), tags...)
	for _, tag := range tags {
		must(t, registry.PushImage(repository, tag, ocitest.Image{Architecture: "arm64"}))
	}

	b.annotate(v1alpha1.RecheckAnnotation, "now")
	eventually(b, "the number of arm64 images", len(tags), func() int { return strings.Count(b.entries(), "arm64") })
	eventually(b, "the handled request", "now", func() string { return b.managed().Status.Handled.Recheck })
	b.Settle(t)
	registry.TakeCounts()
	b.Reset()
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Labels["poke"] = "1" })
	b.expectCost("a pass after the recheck", registry, 0, 0)
}

func TestAProfileThatIsTooLargeSaysWhatToDo(t *testing.T) {
	t.Parallel()
	// The first is too large for etcd, and the second for the API server itself.
	for _, tags := range []int{20, 40} {
		t.Run(fmt.Sprint(tags), func(t *testing.T) {
			t.Parallel()
			b := newBed(t, never)
			registry := startRegistry(t, ocitest.Options{})
			pushed, err := registry.PushImages(repository, tags)
			must(t, err)
			m := b.metalProfile(registry.Repository(repository))
			m.Spec.MachineImageUpdates[0].Provider.IroncoreMetal.Repository = strings.Repeat("x", 90_000)
			b.create(m)
			b.Start(t)
			b.expect("ProfileTooLarge", "keepLatest")
			b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).KeepLatest = 1 })
			b.expectReady(pushed[tags-1])
		})
	}
}

func passesRun(t *testing.T) float64 {
	t.Helper()
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			l := m.GetLabel()
			if family.GetName() == "settle_passes_total" && l[0].GetValue() == cloudprofile.Name && l[1].GetValue() == "run" {
				return m.GetCounter().GetValue()
			}
		}
	}
	t.Fatal("no passes were counted")
	return 0
}

// This test is not parallel, since the count of passes is the process's.
func TestAShootsStatusRunsNoPass(t *testing.T) {
	b := newBed(t, never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0").Repository(repository)), "1.0.0", "2.0.0")
	shoot := b.shoot("busy", "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	b.Settle(t)
	before := passesRun(t)
	for i := range 20 {
		must(t, b.cluster.Client.Status().Patch(t.Context(), shoot,
			client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status":{"observedGeneration":%d}}`, i))))
	}
	b.ExpectQuiet(t)
	if after := passesRun(t); after != before {
		t.Errorf("status changes ran %v passes", after-before)
	}
	b.shoot("busy", "cloudProfileName: "+b.name, "1.33.5", "2.0.0")
	eventually(b, "a pass after a change of version", true, func() bool { return passesRun(t) > before })
}
