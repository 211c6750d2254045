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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const (
	kubernetesRepository = "kubernetes/kube-apiserver"
	// The defaults of a policy.
	promoteAfter, expireAfter = 168 * time.Hour, 720 * time.Hour
	// soon is long enough for a controller to start and to set its timer. A test must pass even if it is not.
	soon = 4 * time.Second
)

// policyProfile returns a profile whose image has the default policy, with a line for each major.
func (b *bed) policyProfile(registry *ocitest.Registry) *v1alpha1.ManagedCloudProfile {
	m := b.metalProfile(registry.Repository(repository))
	b.withBase(`machineImages: [{name: gardenlinux, updateStrategy: minor}]`)(m)
	m.Spec.MachineImageUpdates[0].Policy = &v1alpha1.ReleasePolicy{}
	return m
}

func (b *bed) editPolicy(edit func(*v1alpha1.ReleasePolicy)) {
	b.t.Helper()
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { edit(m.Spec.MachineImageUpdates[0].Policy) })
}

// kubernetesFromTags puts Kubernetes under the default policy, and returns a function that pushes a tag.
func (b *bed) kubernetesFromTags(m *v1alpha1.ManagedCloudProfile, registry *ocitest.Registry) (push func(string)) {
	m.Spec.KubernetesUpdate = &v1alpha1.KubernetesUpdate{
		OCI:    new(b.repository(registry.Repository(kubernetesRepository))),
		Policy: &v1alpha1.ReleasePolicy{Versions: ">=1.33"},
	}
	return func(tag string) { must(b.t, registry.PushImage(kubernetesRepository, tag, ocitest.Image{})) }
}

func (b *bed) expectKubernetes(want ...string) {
	b.t.Helper()
	eventually(b, "Kubernetes", strings.Join(want, ", "), func() string {
		var all []string
		for _, v := range b.profile().Spec.Kubernetes.Versions {
			all = append(all, describe(v))
		}
		return strings.Join(all, ", ")
	})
}

// release pushes tags, and restarts the controller, whose next poll is an hour away.
func (b *bed) release(registry *ocitest.Registry, tags ...string) {
	b.t.Helper()
	b.Settle(b.t) // a stop would lose the Events that are yet to be sent
	push(b.t, registry.Pusher, tags...)
	b.Restart(b.t)
}

// runToPreview starts with 1.0.0, which the registry must have, and comes to rest with 1.1.0 as a preview.
func (b *bed) runToPreview(m *v1alpha1.ManagedCloudProfile, registry *ocitest.Registry) {
	b.t.Helper()
	b.run(m, "1.0.0 supported")
	b.release(registry, "1.1.0")
	b.expectReady("1.0.0 supported", "1.1.0 preview")
	b.Settle(b.t)
}

// ageClocks rewrites every clock of a stopped controller as if its preview were over at that time.
func (b *bed) ageClocks(due time.Time) {
	b.t.Helper()
	b.editByHand(func(p *gardenv1beta1.CloudProfile) {
		clocks := render.ParseClocks(p.Annotations[render.ClocksAnnotation])
		for ref := range clocks {
			clocks[ref] = due.Add(-promoteAfter)
		}
		p.Annotations[render.ClocksAnnotation] = clocks.String()
	})
}

// lines returns the status as "gardenlinux 1: 1.0.0, 1.1.0 PromoteAfter, Promotion 1.1.0 at TIME".
func (b *bed) lines() string {
	b.t.Helper()
	var all []string
	for _, line := range b.managed().Status.Lines {
		text := fmt.Sprintf("%s %s: %s", line.ImageName, line.Line, line.Current)
		for _, preview := range line.Previews {
			text += fmt.Sprintf(", %s %s", preview.Version, preview.Reason)
		}
		if next := line.Next; next != nil {
			text += fmt.Sprintf(", %s %s at %s", next.Type, next.Version, stamp(next.Time.Time))
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// expiry returns the date of the image's lowest version.
func (b *bed) expiry() time.Time {
	b.t.Helper()
	return b.profile().Spec.MachineImages[0].Versions[0].ExpirationDate.Time
}

// expectDefaults waits until a new Shoot that asks for these versions gets those.
func (b *bed) expectDefaults(kubernetes, version, want string) {
	b.t.Helper()
	shoot := b.newShoot(&b.managed().Spec.CloudProfile, "new", "cloudProfile: {name: "+b.name+"}", kubernetes, version)
	eventually(b, "the versions of a new Shoot", want, func() string {
		kubernetes, version := shoot.Admitted(b.t, b.cluster)
		return kubernetes + " " + version
	})
}

// expectTwoWrites asserts that the first CloudProfile to contain a text was followed by one status, and no other write.
func (b *bed) expectTwoWrites(text string) {
	b.t.Helper()
	b.Settle(b.t)
	writes := b.Writes()
	i := slices.IndexFunc(writes, func(r settletest.Request) bool {
		return isProfileWrite(r) && strings.Contains(string(r.Body), text)
	})
	if i < 0 {
		b.t.Fatalf("none of these contains %q:%v", text, writes)
	}
	later := writes[i+1:].Where(func(r settletest.Request) bool {
		// After a stall, the engine stops waiting for its cache to show the last write.
		return r.Code != http.StatusConflict || r.Time.Sub(writes[i].Time) < 5*time.Second
	})
	if len(later) != 1 || later[0].Subresource != "status" {
		b.t.Errorf("want one write of the status after the transition, and got:%v", later)
	}
}

// expectAnnounced waits for an Event that begins so, and asserts that it is the only one, and has one log line.
func (b *bed) expectAnnounced(text string) {
	b.t.Helper()
	eventually(b, "the number of Events that say "+text, 1, func() int {
		return len(slices.DeleteFunc(b.eventsOf("VersionsChanged"), func(note string) bool {
			return !strings.HasPrefix(note, text)
		}))
	})
	if n := strings.Count(b.Logs(), `"msg"="`+text); n != 1 {
		b.t.Errorf("%d log lines say %s", n, text)
	}
}

func (b *bed) expectCondition(conditionType string, status metav1.ConditionStatus, message string) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		if c := b.condition(conditionType); c.Status != status || !strings.Contains(c.Message, message) {
			return fmt.Errorf("%s is %+v, want %q with %q", conditionType, c, status, message)
		}
		return nil
	})
}

func TestAPreviewIsPromotedOnTime(t *testing.T) {
	t.Parallel()
	for name, lost := range map[string]func(*bed) []client.Object{
		"across a restart": func(*bed) []client.Object { return nil },
		"across a restore": func(b *bed) []client.Object { return []client.Object{b.profile(), b.managed()} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, never)
			registry := startRegistry(t, ocitest.Options{}, "1.0.0")
			b.runToPreview(b.policyProfile(registry), registry)
			clocks := render.ParseClocks(b.profile().Annotations[render.ClocksAnnotation])
			began := clocks[v1alpha1.VersionReference{ImageName: image, Version: "1.1.0"}]
			eventually(b, "the lines", "gardenlinux 1: 1.0.0, 1.1.0 PromoteAfter, Promotion 1.1.0 at "+
				stamp(began.Add(promoteAfter)), b.lines)
			b.expectRest(requestsTo(registry))

			// Nearly a week passes. A clock that started again would take another.
			b.Stop(t)
			due := time.Now().Add(soon).Truncate(time.Second)
			b.ageClocks(due)
			for _, restore := range b.lose(lost(b)...) {
				restore()
			}
			b.Reset()
			registry.TakeCounts()
			b.Start(t)
			b.expectReady("1.0.0 deprecated dated", "1.1.0 supported")
			if promoted := b.expiry().Add(-expireAfter); promoted.Before(due) {
				t.Errorf("the promotion was due at %v, and came at %v", due, promoted)
			}
			eventually(b, "the lines", "gardenlinux 1: 1.1.0, Expiry 1.0.0 at "+stamp(b.expiry()), b.lines)
			b.expectTwoWrites("deprecated")
			if lists := registry.Counts().Lists; lists != 1 {
				t.Errorf("the registry was asked %d times, want once, at the start", lists)
			}
			b.expectRest(requestsTo(registry))
			b.expectAnnounced("gardenlinux 1.1.0 is now preview")
			b.expectAnnounced("gardenlinux 1.1.0 is now supported")
			b.expectAnnounced("gardenlinux 1.0.0 is now deprecated, expiring " + stamp(b.expiry()))
		})
	}
}

func TestANewShootNeverDefaultsToAPreview(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	m := b.policyProfile(registry)
	pushKubernetes := b.kubernetesFromTags(m, registry)
	for _, tag := range []string{"v1.32.9", "v1.33.1", "v1.33.2", "v1.34.0-rc.1", "latest"} {
		pushKubernetes(tag)
	}
	b.run(m, "1.0.0 supported")
	b.expectKubernetes("1.33.2 supported")

	pushKubernetes("v1.33.3")
	pushKubernetes("v1.34.0")
	b.release(registry, "1.1.0", "2.0.0")
	b.expectReady("1.0.0 supported", "1.1.0 preview", "2.0.0 preview")
	b.expectKubernetes("1.33.2 supported", "1.33.3 preview", "1.34.0 preview")
	b.expectDefaults("1.34.0", "2.0.0", "1.34.0 2.0.0") // from here on, admission knows the previews
	b.expectDefaults("", "", "1.33.2 1.0.0")
	b.expectDefaults("1.33", "1", "1.33.2 1.0.0")

	b.Stop(t)
	b.ageClocks(time.Now())
	b.Start(t)
	b.expectKubernetes("1.33.2 deprecated dated", "1.33.3 supported", "1.34.0 supported")
	b.expectDefaults("", "", "1.34.0 2.0.0")
	b.expectDefaults("1.33", "1", "1.33.3 1.1.0")
	b.expectAnnounced("Kubernetes 1.33.3 is now supported")
	b.expectRest(requestsTo(registry))
}

func TestEndOfLifeAndExpiryNeedNoPoll(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0", "3.0.0")
	b.run(b.policyProfile(registry), "1.0.0 supported", "2.0.0 supported", "3.0.0 supported")
	b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "2.0.0")
	b.expectSeries("gardenlinux 2", "gardenlinux 2.0.0 supported: 1")
	registry.TakeCounts()

	// If the end has passed before the controller sees it, the notice is what expires.
	end := time.Now().Add(soon)
	b.editPolicy(func(p *v1alpha1.ReleasePolicy) {
		p.EndOfLife, p.ExpireAfter = map[string]string{"1": stamp(end), "2": stamp(end)}, "1s"
	})
	b.expectReady("2.0.0 deprecated dated", "3.0.0 supported")
	if b.expiry().Before(end.Truncate(time.Second)) {
		t.Errorf("the line ends at %v, and its version at %v", end, b.expiry())
	}
	b.expectSeries("gardenlinux 2", "gardenlinux 2.0.0 expired: 1",
		"gardenlinux 2.0.0 until "+b.expiry().UTC().Format(time.DateOnly))
	b.expectAnnounced("gardenlinux 1.0.0 is now removed")
	if requests := registry.Counts().Total; requests != 0 {
		t.Errorf("the registry got %d requests", requests)
	}
	b.expectRest(requestsTo(registry))
}

func TestASilentSourceDoesNotHoldUpAnothersPromotion(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry, silent := startRegistry(t, ocitest.Options{}, "1.0.0"), startRegistry(t, ocitest.Options{})
	m := b.policyProfile(registry)
	b.kubernetesFromTags(m, silent)("v1.33.5")
	b.options.Scanner.Timeout = never
	b.runToPreview(m, registry)

	b.Stop(t)
	silent.Fail(ocitest.Fault{Hang: true})
	b.ageClocks(time.Now().Add(soon))
	b.Start(t)
	b.expectReady("1.0.0 deprecated dated", "1.1.0 supported")
	b.expectKubernetes("1.33.5 supported")
}

func TestARefusedTransitionIsNotReported(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	b.runToPreview(b.policyProfile(registry), registry)
	lines := b.lines()

	heal := b.Fail(isProfileWrite, http.StatusForbidden)
	b.editPolicy(func(p *v1alpha1.ReleasePolicy) { p.Promote = []string{"1.1.0"} })
	b.expect("ApplyFailed", "", "1.0.0 supported", "1.1.0 preview")
	b.expectSeries("gardenlinux", "gardenlinux 1.0.0 supported: 0", "gardenlinux 1.1.0 preview: 0")
	if b.lines() != lines || strings.Contains(b.events()+b.Logs(), "deprecated") {
		t.Errorf("the lines are %s, and the Events:\n%s", b.lines(), b.events())
	}

	b.Stop(t) // so that no pass that began earlier can write
	heal()
	healed := time.Now().Truncate(time.Second)
	b.Start(t)
	b.expectReady("1.0.0 deprecated dated", "1.1.0 supported")
	if notice := b.expiry().Sub(healed); notice < expireAfter {
		t.Errorf("the notice is %v", notice)
	}
	b.expectAnnounced("gardenlinux 1.0.0 is now deprecated")
}

func TestStrandedShootsAreReportedUntilTheyHaveATarget(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0")
	b.run(b.policyProfile(registry), "1.0.0 supported")
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionFalse, "")
	var names []string
	for i := range 11 {
		shoot := b.shoot(fmt.Sprintf("user%02d", i), "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
		names = append(names, client.ObjectKeyFromObject(shoot).String())
	}
	b.expectSeries("gardenlinux", "gardenlinux 1.0.0 supported: 11")

	b.editPolicy(func(p *v1alpha1.ReleasePolicy) { p.EndOfLife = map[string]string{"1": "2099-01-01T00:00:00Z"} })
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionTrue,
		"11 Shoots have no version to move to, so an expiration date is held back: "+strings.Join(names[:10], ", ")+
			", and 1 more")
	b.expectReady("1.0.0 supported")

	// A preview is no target.
	b.release(registry, "2.0.0")
	b.expectReady("1.0.0 supported", "2.0.0 preview")
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionTrue, "11 Shoots")
	b.editPolicy(func(p *v1alpha1.ReleasePolicy) { p.Promote = []string{"2.0.0"} })
	b.expectReady("1.0.0 supported dated", "2.0.0 supported")
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionFalse, "")

	b.Stop(t)
	b.Fail(func(r settletest.Request) bool { return r.Resource == "shoots" }, http.StatusForbidden)
	b.Start(t)
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionUnknown, "listing Shoots")
}

func TestAUsedVersionIsWithdrawn(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{}, "1.0.0", "2.0.0")
	b.run(b.policyProfile(registry), "1.0.0 supported", "2.0.0 supported")
	b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
	b.expectSeries("gardenlinux 1", "gardenlinux 1.0.0 supported: 1")

	b.editPolicy(func(p *v1alpha1.ReleasePolicy) { p.Withdraw = []string{"1.0.0"} })
	b.expectReady("1.0.0 preview", "2.0.0 supported")
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionTrue, "1 Shoot has")

	b.editPolicy(func(p *v1alpha1.ReleasePolicy) { p.Promote = []string{"1.0.1"} })
	b.release(registry, "1.0.1")
	b.expectReady("1.0.0 deprecated dated", "1.0.1 supported", "2.0.0 supported")
	b.expectCondition(v1alpha1.ConditionShootsStranded, metav1.ConditionFalse, "")
	b.expectSeries("gardenlinux 1.0.0 e", "gardenlinux 1.0.0 expired: 1")
	b.expectRest(requestsTo(registry))
	isRefusal := func(r settletest.Request) bool {
		return r.Code >= http.StatusBadRequest && r.Code != http.StatusConflict
	}
	if refused := b.Writes().To("cloudprofiles").Where(isRefusal); len(refused) > 0 {
		t.Errorf("Gardener refused%v", refused)
	}

	// Gardener's admission may refuse this removal until its own cache has the Shoot's update.
	b.shoot("user", "cloudProfileName: "+b.name, "1.33.5", "1.0.1")
	b.expectReady("1.0.1 supported", "2.0.0 supported")
}

func TestAPolicyComesAndGoes(t *testing.T) {
	t.Parallel()
	b := newBed(t, never)
	registry := startRegistry(t, ocitest.Options{})
	var tags []string
	for minor := range 500 {
		tags = append(tags, fmt.Sprintf("1.%d.0", minor))
	}
	push(t, registry.Pusher, tags...)
	b.run(b.metalProfile(registry.Repository(repository)), tags...)
	expectNoPolicy := func() {
		t.Helper()
		m := b.managed()
		for _, c := range m.Status.Conditions {
			if c.Type == v1alpha1.ConditionShootsStranded || c.Type == v1alpha1.ConditionWarning || len(m.Status.Lines) > 0 {
				t.Fatalf("without a policy the status is %+v", m.Status)
			}
		}
	}
	expectNoPolicy()
	setPolicy := func(policy *v1alpha1.ReleasePolicy) {
		b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.MachineImageUpdates[0].Policy = policy })
	}

	setPolicy(&v1alpha1.ReleasePolicy{Versions: "newest"})
	b.expect("InvalidSpec", "policy.versions", tags...)

	logged := func() int { return strings.Count(b.Logs(), " is now ") }
	before := logged()
	setPolicy(&v1alpha1.ReleasePolicy{})
	b.expectCondition("Ready", metav1.ConditionTrue, "")
	b.expectCondition(v1alpha1.ConditionWarning, metav1.ConditionTrue, "updateStrategy")
	prefix := "Now deprecated, expiring " + stamp(b.expiry()) + ": gardenlinux "
	eventually(b, "the number of versions that Events call deprecated", len(tags)-1, func() (n int) {
		for _, note := range b.eventsOf("VersionsChanged") {
			if list, ok := strings.CutPrefix(note, prefix); ok {
				n += len(strings.Split(list, ", "))
			}
		}
		return n
	})
	if events, lines := len(b.eventsOf("VersionsChanged")), logged()-before; events > 10 || lines != len(tags) {
		t.Errorf("%d transitions gave %d Events and %d log lines", len(tags), events, lines)
	}

	setPolicy(nil)
	b.expectCondition("Ready", metav1.ConditionTrue, "")
	expectNoPolicy()
}
