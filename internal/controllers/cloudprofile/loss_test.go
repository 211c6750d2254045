package cloudprofile_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

func TestAFailingSourceRemovesNothingAndBlocksNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		fault   ocitest.Fault
		mention string
	}{
		"429":            {ocitest.Fault{Status: http.StatusTooManyRequests}, "429"},
		"500":            {ocitest.Fault{Status: http.StatusInternalServerError}, "500"},
		"time-out":       {ocitest.Fault{Hang: true}, "image gardenlinux"},
		"cut connection": {ocitest.Fault{Cut: true}, "image gardenlinux"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, quickly)
			if tc.fault.Hang {
				b.options.Scanner.Timeout = 2 * time.Second
			}
			registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
			b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
			entries := b.entries()

			registry.Fail(tc.fault)
			b.expect("SourceFailed", "listing the tags", "1.0.0", "2.0.0") // a poll that was under way fails at a manifest
			b.expect("SourceFailed", tc.mention, "1.0.0", "2.0.0")
			applied := b.condition(v1alpha1.ConditionApplied)
			if b.managed().Status.Result != "Failed" || applied.Reason != "ApplyFailed" {
				t.Errorf("the status is %s with %+v", b.managed().Status.Result, applied)
			}
			b.expectRest(requestsTo(registry))

			b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfile.CABundle = new(caBundle()) })
			b.expect("SourceFailed", tc.mention, "1.0.0", "2.0.0")
			if b.profile().Spec.CABundle == nil || b.entries() != entries {
				t.Errorf("after an edit the CA bundle is %v and the entries are %s", b.profile().Spec.CABundle, b.entries())
			}

			push(t, registry.Pusher, "3.0.0")
			registry.Heal()
			b.expectReady("1.0.0", "2.0.0", "3.0.0")
			if result := b.managed().Status.Result; result != "Succeeded" {
				t.Errorf("after recovery the status is %s", result)
			}
		})
	}
}

func TestAFirstSyncPublishesNoPartialListAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	broken, hanging := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0"), startRegistry(t, ocitest.Options{}, "1.0.0")
	broken.FailTag("2.0.0", ocitest.Fault{Status: http.StatusInternalServerError})
	hanging.Fail(ocitest.Fault{Hang: true})
	for i := range 5 { // more than there are workers
		stuck := b.metalProfile(hanging.Repository(repository))
		stuck.Name += fmt.Sprint("-stuck-", i)
		b.create(stuck)
	}
	b.create(b.metalProfile(broken.Repository(repository)))
	b.Start(t)
	b.expect("SourceFailed", "2.0.0")
	broken.Heal()
	b.expectReady("1.0.0", "2.0.0")
}

func TestASecretTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{Auth: ocitest.Bearer, Username: "robot", Password: "first-secret"},
		"1.0.0")
	m := b.metalProfile(registry.Repository(repository))
	b.run(m, "1.0.0")

	b.delete(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: b.name, Name: "login"}})
	b.expect("SecretMissing", b.name+"/login", "1.0.0")
	b.expectNotReadySeries("SecretMissing")
	b.setPassword("wrong-secret")
	b.expect("SourceFailed", "401", "1.0.0")
	said := fmt.Sprint(b.managed().Status) + b.events() + b.Logs()

	registry.SetPassword("second-secret")
	push(t, registry.Pusher, "2.0.0")
	b.setPassword("second-secret\n")
	b.expectReady("1.0.0", "2.0.0")
	if strings.Contains(said, "first-secret") || strings.Contains(said, "wrong-secret") {
		t.Errorf("a password was disclosed:\n%s", said)
	}
}

func TestASecretOutsideTheAllowedNamespacesIsNeverRead(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.options.SecretNamespaces = []string{"default"}
	registry := startRegistry(t, ocitest.Options{Auth: ocitest.Basic, Username: "robot", Password: "s3cret"}, "1.0.0")
	b.create(b.metalProfile(registry.Repository(repository)))
	b.Start(t)
	b.expect("SecretNotAllowed", "only read from namespace default, not from "+b.name+
		"; move the Secret, or name its namespace in --secret-namespaces")
	reads := b.Reads().To("secrets").Where(func(r settletest.Request) bool { return r.Namespace != "default" })
	if len(reads)+registry.Counts().Total > 0 {
		t.Errorf("the registry saw %+v, and the API server:%v", registry.Counts(), reads)
	}
}

func TestAShrunkenSourceIsHeldUntilConfirmed(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	all := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"}
	registry := startRegistry(t, ocitest.Options{}, all...)
	b.run(b.metalProfile(registry.Repository(repository)), all...)

	b.Stop(t) // so that no poll sees them go one by one
	remove(t, registry.Pusher, all[:3]...)
	b.Start(t)
	b.expect("SourceShrank", v1alpha1.AcceptShrinkAnnotation, all...)
	b.expectRest(requestsTo(registry))
	b.expectNotReadySeries("SourceShrank")

	b.annotate(v1alpha1.AcceptShrinkAnnotation, "yes")
	b.expectReady("4.0.0", "5.0.0")
	b.expectNotReadySeries("")

	b.Stop(t)
	remove(t, registry.Pusher, all[3:]...)
	b.Start(t)
	b.expect("SourceShrank", "offers 0 versions where it had 2", "4.0.0", "5.0.0") // the annotation is used up
	push(t, registry.Pusher, "5.0.0")
	b.expectReady("5.0.0")
}

func TestAVersionStaysUntilItsLastUserGoes(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	all := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"}
	registry := startRegistry(t, ocitest.Options{}, all...)
	b.run(b.metalProfile(registry.Repository(repository)), all...)
	child := b.child(`machineImages: [{name: gardenlinux, versions: [{version: 4.0.0, expirationDate: ` +
		`"2099-01-01T00:00:00Z"}]}]`)
	users := []client.Object{
		b.shoot("direct", "cloudProfile: {kind: CloudProfile, name: "+b.name+"}", "1.33.5", "1.0.0"),
		b.shoot("by-name", "cloudProfileName: "+b.name, "1.33.5", "2.0.0"),
		b.shoot("on-child", "cloudProfile: {kind: NamespacedCloudProfile, name: child}", "1.33.5", "3.0.0"),
		child,
	}
	b.create(&gardenv1beta1.CloudProfile{ObjectMeta: metav1.ObjectMeta{Name: b.name + "-other"}, Spec: b.profile().Spec})
	b.shoot("elsewhere", "cloudProfileName: "+b.name+"-other", "1.33.5", "5.0.0")

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).KeepLatest = 1 })
	want := []string{"1.0.0 deprecated", "2.0.0 deprecated", "3.0.0 deprecated", "4.0.0 deprecated", "6.0.0"}
	b.expectReady(want...)
	if retained := b.managed().Status.Retained; len(retained) != 4 || !strings.Contains(b.entries(), "gardenlinux:1.0.0") {
		t.Errorf("retained %v, with entries %s", retained, b.entries())
	}
	remove(t, registry.Pusher, "1.0.0") // now it has left its source too
	b.Restart(t)
	eventually(b, "the number offered", 5, func() int { return b.managed().Status.Sources[0].Offered })
	b.expectReady(want...)
	b.expectRest(requestsTo(registry))
	for _, user := range users {
		b.delete(user)
		want = want[1:]
		b.expectReady(want...)
	}
}

func TestNothingIsRemovedWhileShootsCannotBeListed(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	heal := b.Fail(func(r settletest.Request) bool { return r.Resource == "shoots" }, http.StatusForbidden)
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")

	push(t, registry.Pusher, "3.0.0")
	remove(t, registry.Pusher, "1.0.0")
	b.expect("UsageUnknown", "listing Shoots", "1.0.0", "2.0.0", "3.0.0")
	heal()
	b.expectReady("2.0.0", "3.0.0")
}

func TestGardenersRefusalIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	b.run(b.metalProfile(startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0").Repository(repository)), "1.0.0", "2.0.0")
	release := b.HoldWatches("shoots")
	b.shoot("unseen", "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { ociSource(m).KeepLatest = 1 })
	b.expect("ApplyFailed", "1.0.0", "1.0.0", "2.0.0")
	release()
	b.expectReady("1.0.0 deprecated", "2.0.0")
}

func TestCleanUpReadsEveryPageOfKeppel(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	all := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0", "7.0.0"}
	registry := startRegistry(t, ocitest.Options{
		Keppel: true, PageSize: 2, Auth: ocitest.Bearer, Username: "robot", Password: "s3cret",
	}, all...)
	for _, tag := range all {
		must(t, registry.SetPushTime(repository, tag, time.Now().Add(-48*time.Hour)))
	}
	must(t, registry.SetPushTime(repository, "2.0.0", time.Time{}))
	must(t, registry.SetPushTime(repository, "5.0.0", time.Now()))
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.GarbageCollection = &v1alpha1.GarbageCollection{Enabled: true, MaxAge: "24h"}
	b.run(m, "2.0.0", "5.0.0", "7.0.0") // of unknown age, young, and the newest
	if writes := b.Writes().To("cloudprofiles"); len(writes) != 1 {
		t.Errorf("the CloudProfile was written more than once: %v", writes)
	}
	b.expectRest(requestsTo(registry))

	registry.SetFaults(func(r ocitest.Request) (fault ocitest.Fault) {
		if r.Kind == ocitest.Keppel {
			fault.Status = http.StatusInternalServerError
		}
		return fault
	})
	push(t, registry.Pusher, "8.0.0")
	b.Restart(t)
	b.expect("GarbageCollectionFailed", "500", "2.0.0", "5.0.0", "7.0.0", "8.0.0") // nothing goes, and nothing comes back
	if reason := b.condition(v1alpha1.ConditionApplied).Reason; reason != "GarbageCollectionFailed" {
		t.Errorf("CloudProfileApplied has the reason %s", reason)
	}
	registry.Heal()
	b.expectReady("2.0.0", "5.0.0", "8.0.0")
}

func TestCleanUpByAnnotationNeedsConsentAndNoPoll(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "3.0.0")
	created := time.Now().Add(-time.Hour)
	must(t, registry.PushImage(repository, "1.0.0", ocitest.Image{Architecture: "amd64", Created: time.Unix(0, 0)}))
	must(t, registry.PushImage(repository, "2.0.0", ocitest.Image{Architecture: "amd64", Created: created}))
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.GarbageCollection = &v1alpha1.GarbageCollection{Enabled: true}
	b.run(m, "1.0.0", "2.0.0", "3.0.0")
	if note := b.managed().Status.Sources[0].Note; !strings.Contains(note, "ageFrom") {
		t.Errorf("the note is %q", note)
	}

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { // it comes of age in two seconds, and only a timer can tell
		m.Spec.GarbageCollection.AgeFrom = v1alpha1.AgeFromAnnotation
		m.Spec.GarbageCollection.MaxAge = v1alpha1.Duration((time.Since(created) + 2*time.Second).String())
	})
	b.expectReady("1.0.0", "3.0.0")
}

func TestKubernetesVersionsComeFromARealRegistry(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startDocker(t, ocitest.DockerOptions{})
	push(t, registry.Pusher, "1.0.0")
	const data = `
providers:
- name: metal
  versions:
  - {version: 1.34.1, classification: preview}
  - {version: 1.33.6, classification: supported}
  - {version: 1.33.5, classification: deprecated, expirationDate: "2099-01-01T00:00:00Z"}
  - {version: 1.29.9, classification: deprecated, expirationDate: "2020-01-01T00:00:00Z"}`
	must(t, registry.PushComponent("landscape", "1.9.0", ocitest.Component{
		APIServers: []string{"1.33.6", "1.33.5", "1.29.9"}, VersionData: data,
	}))
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.KubernetesUpdate = &v1alpha1.KubernetesUpdate{
		LandscapeSetup: v1alpha1.LandscapeSetup{Provider: "metal", OCI: b.repository(registry.Repository("landscape"))},
	}
	b.run(m, "1.0.0")
	kubernetes := func() (all string) {
		for _, v := range b.profile().Spec.Kubernetes.Versions {
			all += describe(v) + "; "
		}
		return all
	}
	eventually(b, "Kubernetes", "1.33.6 supported; 1.33.5 deprecated dated; ", kubernetes)

	shoot := b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	must(t, registry.PushComponent("landscape", "1.10.0", ocitest.Component{
		APIServers: []string{"1.34.1", "1.33.6"}, VersionData: data,
	}))
	eventually(b, "Kubernetes", "1.34.1 preview; 1.33.6 supported; 1.33.5 deprecated dated; ", kubernetes)
	b.delete(shoot)
	eventually(b, "Kubernetes", "1.34.1 preview; 1.33.6 supported; ", kubernetes)
	b.Settle(t)
	b.Restart(t)
	b.ExpectQuietFor(t, 10*quickly)

	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.KubernetesUpdate.LandscapeSetup.Provider = "typo" })
	b.expect("SourceFailed", "typo", "1.0.0")
	eventually(b, "Kubernetes", "1.34.1 preview; 1.33.6 supported; ", kubernetes)
}

func TestARemovalNeedsASecondLookThatAgrees(t *testing.T) {
	t.Parallel()
	all := []string{"1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0", "6.0.0"}
	listing := func(tags ...string) func(ocitest.Request) ocitest.Fault {
		return func(r ocitest.Request) (fault ocitest.Fault) {
			if r.Kind == ocitest.List {
				fault.Handler = func(w http.ResponseWriter, _ *http.Request) {
					_ = json.NewEncoder(w).Encode(map[string][]string{"tags": tags})
				}
			}
			return fault
		}
	}
	for name, firstLook := range map[string]func(ocitest.Request) ocitest.Fault{
		"a list lacks a third":  listing(all[:4]...),
		"a list lacks them all": listing("latest"),
		"manifests are missing": func(r ocitest.Request) (fault ocitest.Fault) {
			if r.Kind == ocitest.Manifest && r.Reference > "3.5" {
				fault.Status = http.StatusNotFound
			}
			return fault
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, never)
			registry := startRegistry(t, ocitest.Options{}, all...)
			b.run(b.metalProfile(registry.Repository(repository)), all...)
			b.Settle(t)
			b.Stop(t)
			var looks atomic.Int32
			registry.SetFaults(func(r ocitest.Request) ocitest.Fault {
				if r.Kind == ocitest.List {
					looks.Add(1)
				}
				if looks.Load() > 1 {
					return ocitest.Fault{}
				}
				return firstLook(r)
			})
			b.Start(t)
			eventually(b, "the number of looks", 2, looks.Load)
			b.ExpectQuietFor(t, 2*time.Second)

			b.Stop(t)
			remove(t, registry.Pusher, all[4:]...)
			b.Start(t)
			b.expectReady(all[:4]...) // the next poll is an hour off
		})
	}
}

func TestOneEmptyListHoldsNothing(t *testing.T) {
	t.Parallel()
	b := newBed(t, quickly)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	b.run(b.metalProfile(registry.Repository(repository)), "1.0.0", "2.0.0")
	b.Settle(t)
	var looks atomic.Int32
	registry.SetFaults(func(r ocitest.Request) (fault ocitest.Fault) {
		if r.Kind == ocitest.List && looks.Add(1) == 1 {
			fault.Handler = func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"tags":[]}`)) }
		}
		return fault
	})
	eventually(b, "three more looks", true, func() bool { return looks.Load() >= 3 })
	b.ExpectQuiet(t)
}
