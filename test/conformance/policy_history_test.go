package conformance

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/test/conformance/judge"
)

var policySeeds = flag.Uint64("policy-seeds", defaultPolicySeeds, "how many histories under release policies to try")

const (
	defaultPolicySeeds = 30 // each setup with each updateStrategy, twice
	policySteps        = 100
)

// mustOccur is what the histories have to contain, besides each event, for the checks to mean anything.
var mustOccur = []string{
	"updateStrategy patch", "updateStrategy minor", "updateStrategy major", "lines by Major", "lines by Minor",
	"Shoot with a NamespacedCloudProfile", "Shoot with a kubelet constraint", "Shoot with a pool's own Kubernetes",
	"Shoot with arm64", "Shoot with capabilities", "Shoot with gVisor", "Shoot with in-place updates",
	"auto-update of Kubernetes", "auto-update of gardenlinux", "forced update of Kubernetes",
	"forced update of gardenlinux", "policy over a window", "policy over a hand-written version",
	"policy over a lifecycle", "restore of an older profile",
	"supported at the start", "added as a preview", "listed again", "supported as a fall back", "base wins",
	"promoted after its wait", "promoted by name", "promoted with no wait", "waiting for a region or an architecture",
	"held", "deprecated", "notice given", "dated by its end of life", "notice shortened by an end of life",
	"date held back", "date lifted", "date lifted in a pause or an outage",
	"withdrawn and removed", "withdrawn and expired", "withdrawn and a preview", "withdrawn in a pause or an outage",
	"removed on expiry", "removed with its source", "removal delayed", "kept as a Shoot's way up",
	"plan over several passes",
}

// TestPolicyHistories plays years of random events under release policies. Gardener's maintenance controller moves the
// Shoots, and each pass is held to the rules in policy_rules_test.go. The name of a failing subtest replays
// it with -run.
func TestPolicyHistories(t *testing.T) {
	allowLifecycles(t)
	var mu sync.Mutex
	seen := counts{}
	t.Cleanup(func() { checkCoverage(t, seen) })
	for seed := range *policySeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			var l *landscape
			synctest.Test(t, func(t *testing.T) {
				l = newLandscape(t, seed)
				l.play()
			})
			mu.Lock()
			defer mu.Unlock()
			for what, n := range l.seen {
				seen[what] += n
			}
		})
	}
}

func checkCoverage(t *testing.T, seen counts) {
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%8d %s", seen[what], what)
	}
	if seen["histories"] < defaultPolicySeeds { // some have failed, or were not chosen
		return
	}
	wanted := slices.Clone(mustOccur)
	for _, event := range policyEvents {
		wanted = append(wanted, "event: "+event.name)
	}
	for _, what := range wanted {
		if seen[what] == 0 {
			t.Errorf("no history had this: %s", what)
		}
	}
}

func (l *landscape) play() {
	start := l.now
	l.reconcile()
	l.tell("%s", l.takeBackup())
	for range policySteps {
		if !l.happen() {
			continue
		}
		if len(l.absent) > 0 && !l.now.Before(l.graceEnd) {
			l.tell("the absent Shoots are lost")
			l.absent = nil
		}
		l.reconcile()
	}
	l.seen["histories"]++
	l.seen["days"] += int(l.now.Sub(start) / day)
}

// reconcile is one pass of the controller, with every check.
func (l *landscape) reconcile() *render.Output {
	in := l.input()
	if err := render.Validate(&in.Profile.Spec); err != nil {
		l.fatalf("the test's spec is invalid: %v", err)
	}
	out := l.rendering(in)
	before := l.live
	l.write(out)
	if before == nil {
		before = &gardenv1beta1.CloudProfile{}
	}
	for _, image := range []string{synced, kubernetes} {
		l.newVerdict(image, in, out, &before.Spec).check()
	}
	if len(out.Changes) > 0 || l.oneIn(4) { // a pass that changes nothing is a second one already
		l.checkRest(out)
	}
	l.seen["passes"]++
	return out
}

func (l *landscape) rendering(in render.Input) *render.Output {
	out, err := render.Profile(in)
	if err != nil {
		l.fatalf("rendering: %v", err)
	}
	return out
}

// write stores a rendering, if Gardener accepts it.
func (l *landscape) write(out *render.Output) {
	for _, change := range out.Changes {
		// A deprecated version may have expired, gone and been added again, all in one pass.
		if change.Before == nil || classOf(change.Before) == gardenv1beta1.ClassificationDeprecated &&
			isSupported(change.After) {
			l.seen["additions"]++
		}
		l.story = append(l.story, fmt.Sprintf("    %s is now %s: %s", change.Subject(), state(change.After), change.Reason))
	}
	if out.HoldsSource() {
		l.story = append(l.story, "    a source is empty or has shrunk")
	}
	// The wire keeps whole seconds.
	profile := &gardenv1beta1.CloudProfile{ObjectMeta: metav1.ObjectMeta{Name: l.profile.Name}}
	data, err := out.Spec.Marshal()
	if err == nil {
		err = profile.Spec.Unmarshal(data)
	}
	switch {
	case err != nil:
	case l.live == nil:
		err = judge.Validate(profile)
	default:
		err = judge.ValidateUpdate(l.live, profile)
	}
	if err != nil {
		l.fatalf("Gardener refuses the profile: %v", err)
	}
	l.live, l.annotation, l.next = profile, storedClocks(out), out.Next
	l.record(out)
}

func storedClocks(out *render.Output) string {
	if len(out.Clocks) == 0 {
		return ""
	}
	return out.Clocks.String()
}

// checkRest makes a second pass, at some time before the controller wakes or after a restart.
func (l *landscape) checkRest(first *render.Output) {
	if !l.next.IsZero() && !l.next.After(l.now) {
		l.fatalf("the controller asks to be woken at %v, which is not in the future", l.next)
	}
	in, rest := l.input(), 3000*day
	if !l.next.IsZero() {
		rest = l.next.Sub(l.now) - 1
	}
	wait := oneOf(l.world, 0, min(rest, time.Second), time.Duration(l.rand.Int64N(int64(rest)+1)), rest, rest)
	in.Now = l.now.Add(wait)
	what := fmt.Sprintf("a second pass, %v later,", wait)
	if l.oneIn(6) && !l.off[synced] {
		in.Images, in.Kubernetes = make([]render.ImageAnswer, len(in.Images)), render.KubernetesAnswer{}
		what += " before any source has answered,"
	}
	again := l.rendering(in)
	if len(again.Changes) > 0 {
		l.fatalf("%s reports %v", what, again.Changes)
	}
	l.same(what+" writes", []any{first.Spec, storedClocks(first)}, []any{again.Spec, storedClocks(again)})
}

// plan lets time pass and makes a release. One rendering with Input.Since must end where the controller's passes do.
func (l *landscape) plan() string {
	if l.off[synced] || l.off[kubernetes] || l.bastion != nil && l.bastion.MachineImage.Version == nil {
		return ""
	}
	if l.now.Before(l.graceEnd) { // a plan does not foresee that flavors and runtimes go at its end
		return ""
	}
	start := l.input()
	start.Forecast = true
	forecast := l.rendering(start)
	// A plan first sees at its end what is unlisted on the way.
	additions := func() int { return l.seen["additions"] + l.seen["expired and a preview again"] }
	passes, added := l.seen["passes"], additions()
	l.waitUntil(l.someTime())
	passes = l.seen["passes"] - passes
	if additions() > added {
		return "time has passed"
	}
	l.checkForecast(start.Live, forecast.Transitions)
	if !forecast.HoldsSource() { // a release might end the hold
		l.tell("%s, %s", l.releaseImage(), l.releaseKubernetes())
	}
	in := l.input()
	in.Profile.Status, in.Live, in.Clocks, in.Since = start.Profile.Status, start.Live, start.Clocks, start.Now
	planned, out := l.rendering(in), l.reconcile()
	l.same(fmt.Sprintf("a plan from %v differs from the passes", start.Now),
		[]any{out.Spec, storedClocks(out)}, []any{planned.Spec, storedClocks(planned)})
	if passes > 1 {
		l.seen["plan over several passes"]++
	}
	return "the plan agrees"
}

// checkForecast applies the transitions that were foreseen until now.
func (l *landscape) checkForecast(start *gardenv1beta1.CloudProfileSpec, transitions []render.Transition) {
	for _, image := range []string{synced, kubernetes} {
		foreseen, listed := entriesOf(start, image), entriesOf(&l.live.Spec, image)
		for _, transition := range transitions {
			if transition.ImageName == image && transition.At.Before(l.now) {
				foreseen[transition.Version] = transition.After
			}
		}
		for name, v := range foreseen {
			if is := listed[name]; classOf(v) != classOf(is) || !dateOf(v).Equal(dateOf(is)) {
				l.fatalf("%s %s is %s, and the forecast was %s", nameOf(image), name, state(is), state(v))
			}
		}
	}
}

// checkMaintenance judges what Gardener has really done to a Shoot.
func (l *landscape) checkMaintenance(before, after *gardenv1beta1.Shoot) {
	var overdue []v1alpha1.VersionReference
	for _, image := range []string{synced, kubernetes} {
		entries, targets := entriesOf(&l.live.Spec, image), running(after, image)
		for i, name := range running(before, image) {
			ref := v1alpha1.VersionReference{ImageName: image, Version: targets[i]}
			switch from := entries[name]; {
			case targets[i] == name && (from == nil || isExpired(from, l.now)):
				overdue = append(overdue, v1alpha1.VersionReference{ImageName: image, Version: name})
			case targets[i] == name, from == nil, l.off[image]:
			case isExpired(from, l.now):
				l.seen["forced update of "+nameOf(image)]++
			case l.isWithdrawn(ref) && !l.inBaseHands(ref) && !l.failing[shootList] && i == 0:
				l.fatalf("%s is updated to %s, which is withdrawn", describeShoot(before), targets[i])
			default:
				l.seen["auto-update of "+nameOf(image)]++
			}
		}
	}
	if len(overdue) == 0 || describeShoot(before) != describeShoot(after) || l.failing[shootList] {
		return
	}
	if !slices.ContainsFunc(overdue, func(ref v1alpha1.VersionReference) bool {
		return l.off[ref.ImageName] || l.inBaseHands(ref) || entriesOf(&l.live.Spec, ref.ImageName)[ref.Version] == nil
	}) {
		l.fatalf("maintenance leaves %s on %v, which has expired", describeShoot(before), overdue)
	}
}
