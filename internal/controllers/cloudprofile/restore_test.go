package cloudprofile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// lose removes objects while the controller is down, and returns for each a function that restores it.
func (b *bed) lose(objs ...client.Object) (restore []func()) {
	b.t.Helper()
	b.Stop(b.t)
	for _, obj := range objs {
		must(b.t, b.cluster.Client.Get(b.t.Context(), client.ObjectKeyFromObject(obj), obj))
		backup := obj.DeepCopyObject().(client.Object)
		backup.SetUID("")
		backup.SetResourceVersion("")
		backup.SetManagedFields(nil)
		restore = append(restore, func() {
			// Gardener's admission reads caches, which may lag.
			eventually(b, "the restore's error", nil, func() error {
				return client.IgnoreAlreadyExists(b.cluster.Client.Create(b.t.Context(), backup, client.FieldOwner("restore")))
			})
		})
		must(b.t, b.cluster.Client.Patch(b.t.Context(), obj,
			client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		b.delete(obj)
	}
	return restore
}

// expectGrace waits for the grace period's message to mention a text, or with "" for there to be none.
func (b *bed) expectGrace(mention string) {
	b.t.Helper()
	eventually(b, "the grace period", "as expected", func() string {
		grace := b.condition(v1alpha1.ConditionGracePeriod)
		if (grace.Status == metav1.ConditionTrue) == (mention != "") && strings.Contains(grace.Message, mention) {
			return "as expected"
		}
		return fmt.Sprint(grace)
	})
}

func (b *bed) expectPlanned(m *v1alpha1.ManagedCloudProfile, change string) {
	b.t.Helper()
	if changes := b.plan(m).Changes; !strings.Contains(strings.Join(changes, "\n"), change) {
		b.t.Errorf("the plan has %q, want %q among them", changes, change)
	}
}

// runOutsideTheWindow has a Shoot run version 1.0.0, where the window holds 3.0.0.
func (b *bed) runOutsideTheWindow() (*ocitest.Registry, *gardenv1beta1.Shoot) {
	registry := startRegistry(b.t, ocitest.Options{}, "1.0.0")
	m := b.metalProfile(registry.Repository(repository))
	ociSource(m).KeepLatest = 1
	b.run(m, "1.0.0")
	shoot := b.shoot("user", "cloudProfile: {kind: CloudProfile, name: "+b.name+"}", "1.33.5", "1.0.0")
	push(b.t, registry.Pusher, "2.0.0", "3.0.0")
	b.expectReady("1.0.0 deprecated", "3.0.0")
	b.expectGrace("")
	return registry, shoot
}

func TestARestoreInAnyOrderKeepsWhatAShootRuns(t *testing.T) {
	t.Parallel()
	// The letters are the Shoot, the ManagedCloudProfile and the CloudProfile.
	for order, newBed := range map[string]func(*testing.T, time.Duration) *bed{
		"CMS": newBed, "CSM": newBed,
		// Gardener admits no Shoot before its version is listed.
		"SCM": newStandInBed, "SMC": newStandInBed, "MSC": newStandInBed, "MCS": newStandInBed,
	} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, quickly)
			registry, shoot := b.runOutsideTheWindow()
			entries, managed := b.entries(), b.managed()
			restore := b.lose(shoot, b.managed(), b.profile())
			b.Start(t)
			for _, kind := range order {
				if order == "SMC" && kind == 'M' {
					b.expectPlanned(managed, "1.0.0 as deprecated")
				}
				restore[strings.IndexRune("SMC", kind)]()
				if kind == 'M' {
					eventually(b, "Ready", "Applied", func() string { return b.condition("Ready").Reason })
				}
				b.Settle(t)
			}
			b.expectReady("1.0.0 deprecated", "3.0.0")
			if b.entries() != entries {
				t.Errorf("providerConfig has %s, and had %s", b.entries(), entries)
			}
			b.expectRest(requestsTo(registry))
		})
	}
}

func TestAGracePeriodOutlastsARestartAndEndsByItself(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]func(*bed) []client.Object{
		"both":                    func(b *bed) []client.Object { return []client.Object{b.managed(), b.profile()} },
		"the CloudProfile":        func(b *bed) []client.Object { return []client.Object{b.profile()} },
		"the ManagedCloudProfile": func(b *bed) []client.Object { return []client.Object{b.managed()} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, quickly)
			registry, shoot := b.runOutsideTheWindow()
			for _, restore := range b.lose(append([]client.Object{shoot}, lost(b)...)...)[1:] {
				restore()
			}
			remove(t, registry.Pusher, "1.0.0") // only the CloudProfile knows it now
			push(t, registry.Pusher, "4.0.0")
			b.Start(t)
			began := time.Now()
			b.expectReady("1.0.0 deprecated", "3.0.0", "4.0.0")
			b.expectGrace("these go: gardenlinux 1.0.0, gardenlinux 3.0.0")
			b.expectRest(requestsTo(registry))

			b.options.RestoreGrace, b.options.Scanner.PollInterval = time.Since(began)+3*time.Second, never
			b.Restart(t)
			b.expectReady("4.0.0")
			b.expectGrace("")
			b.expectRest(requestsTo(registry))
		})
	}
}

// Velero puts managedFields back, with their times.
func TestARestoreIsNoticedDespiteItsManagedFields(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0").Repository(repository)), "1.0.0")
	b.Stop(t)
	backup := b.profile()
	b.delete(backup)
	backup.UID, backup.ResourceVersion = "", ""
	backup.ManagedFields[0].Time = new(metav1.NewTime(time.Now().Add(-time.Hour)))
	managers := slices.Clone(backup.ManagedFields)
	b.create(backup)
	b.editByHand(func(p *gardenv1beta1.CloudProfile) { p.ManagedFields = managers })
	b.Start(t)
	b.expectGrace("No version is removed until")
}

func TestOneValueConfirmsOneShrink(t *testing.T) {
	t.Parallel()
	all := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0", "7.0.0", "8.0.0"}
	start := func(t *testing.T) (*bed, *ocitest.Registry, *ocitest.Registry) {
		b := newBed(t, quickly)
		b.options.RestoreGrace = time.Nanosecond
		registry, other := startRegistry(t, ocitest.Options{}, all...), startRegistry(t, ocitest.Options{}, "1.0.0")
		m := b.metalProfile(registry.Repository(repository))
		second := *m.Spec.MachineImageUpdates[0].DeepCopy()
		second.ImageName, second.Source.OCI.OCIRepository = "other", b.repository(other.Repository(repository))
		m.Spec.MachineImageUpdates = append(m.Spec.MachineImageUpdates, second)
		b.run(m, all...)
		b.Stop(t) // so that no poll sees them go one by one
		remove(t, registry.Pusher, all[:5]...)
		b.Start(t)
		b.expect("SourceShrank", "offers 3", all...)
		return b, registry, other
	}
	t.Run("across a restore", func(t *testing.T) {
		t.Parallel()
		b, registry, _ := start(t)
		b.annotate(v1alpha1.AcceptShrinkAnnotation, "yes")
		b.expectReady(all[5:]...)
		restore := b.lose(b.managed())
		remove(t, registry.Pusher, all[5:7]...)
		restore[0]()
		b.Start(t)
		b.expect("SourceShrank", "offers 1", all[5:]...)
		b.annotate(v1alpha1.AcceptShrinkAnnotation, "again")
		b.expectReady("8.0.0")
	})
	t.Run("across a crash before the status is written", func(t *testing.T) {
		t.Parallel()
		b, registry, _ := start(t)
		heal := b.Fail(func(r settletest.Request) bool { return r.Subresource == "status" }, http.StatusInternalServerError)
		b.annotate(v1alpha1.AcceptShrinkAnnotation, "yes")
		eventually(b, "the number of versions", 3, func() int { return len(b.versions()) })
		b.Stop(t)
		heal()
		remove(t, registry.Pusher, all[5:7]...)
		b.Start(t)
		b.expect("SourceShrank", "offers 1", all[5:]...)
	})
	t.Run("while another source fails", func(t *testing.T) {
		t.Parallel()
		b, registry, other := start(t)
		other.Fail(ocitest.Fault{Status: http.StatusInternalServerError})
		b.expect("SourceFailed", "image other", all...)
		b.annotate(v1alpha1.AcceptShrinkAnnotation, "yes")
		b.expect("SourceFailed", "image other", all[5:]...)
		b.Stop(t)
		remove(t, registry.Pusher, all[5:7]...)
		b.Start(t)
		b.expect("SourceFailed", "offers 1", all[5:]...)
	})
}
