package conformance

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/test/conformance/judge"
)

func (l *landscape) editPolicy() string {
	image := l.anyImage()
	p := l.policies[image]
	switch l.rand.IntN(6) {
	case 0:
		p.PromoteAfter = oneOf[v1alpha1.Duration](l.world, "", "0s", "24h", "1000h")
	case 1:
		p.ExpireAfter = oneOf[v1alpha1.Duration](l.world, "", "0s", "48h", "3000h")
	case 2, 3:
		p.KeepLines = oneOf(l.world, nil, new(1), new(2), new(3))
	case 4:
		p.Line, p.EndOfLife = oneOf(l.world, "", v1alpha1.LineMajor, v1alpha1.LineMinor, v1alpha1.LineMinor), nil
	default:
		bound := l.recent(l.releases[image])
		p.Versions = oneOf(l.world, ">=1", ">=1", ">="+bound, "<="+bound, "!="+bound)
	}
	return l.describePolicy(image)
}

func (l *landscape) describePolicy(image string) string {
	return fmt.Sprintf("set the policy of %s to %s", nameOf(image), strings.NewReplacer(`\u003e`, ">", `\u003c`, "<").
		Replace(string(l.marshal(l.policies[image]))))
}

func (l *landscape) nameRelease() string {
	image := l.anyImage()
	p := l.policies[image]
	names, release := oneOf(l.world, &p.Hold, &p.Promote, &p.Withdraw, &p.Withdraw), l.recent(l.releases[image])
	if len(l.shoots) > 0 && names == &p.Withdraw && l.oneIn(2) {
		release = releaseOf(oneOf(l.world, running(oneOf(l.world, l.shoots...), image)...))
	}
	switch {
	case len(*names) > 0 && l.oneIn(3):
		*names = (*names)[1:]
	default:
		*names = append(*names, release)
	}
	return l.describePolicy(image)
}

func (l *landscape) editEndOfLife() string {
	image := l.anyImage()
	p, line := l.policies[image], l.lineOf(image, l.recent(l.releases[image]))
	if _, has := p.EndOfLife[line]; has && l.oneIn(3) {
		delete(p.EndOfLife, line)
		return l.describePolicy(image)
	}
	if p.EndOfLife == nil {
		p.EndOfLife = map[string]string{}
	}
	p.EndOfLife[line] = l.now.Add(oneOf(l.world, -day, 3*day, 20*day, 100*day, 300*day)).Format(time.RFC3339)
	return l.describePolicy(image)
}

func (l *landscape) togglePolicy() string {
	image := l.anyImage()
	if l.off[image] {
		return l.turnOn(image)
	}
	l.off[image] = true
	if image == synced {
		l.bastion = nil
	}
	return "turn off the policy of " + nameOf(image)
}

// turnOn starts a policy over what the window has left, or over that with hand-written classifications and dates.
func (l *landscape) turnOn(image string) string {
	l.off[image] = false
	did := "turn on the policy of " + nameOf(image)
	if l.oneIn(3) {
		l.seen["policy over a window"]++
		return did
	}
	for _, name := range l.listed(image) {
		edited := l.live.DeepCopy()
		v := entriesOf(&edited.Spec, image)[name]
		*v = l.handWritten(name)
		if judge.ValidateUpdate(l.live, edited) == nil {
			l.live, did = edited, did+fmt.Sprintf(", %s is %s", name, state(v))
			l.seen["policy over a hand-written version"]++
			l.seen["policy over a lifecycle"] += min(1, len(v.Lifecycle))
		}
	}
	return did
}

func (l *landscape) handWritten(version string) gardenv1beta1.ExpirableVersion {
	date := &metav1.Time{Time: l.now.Add(oneOf(l.world, -day, 9*day, 99*day)).Truncate(time.Second)}
	class := oneOf(l.world, gardenv1beta1.ClassificationPreview, gardenv1beta1.ClassificationSupported,
		gardenv1beta1.ClassificationDeprecated)
	return oneOf(l.world, []gardenv1beta1.ExpirableVersion{
		{Version: version},
		{Version: version, Classification: &class},
		{Version: version, Classification: &class},
		{Version: version, Classification: &class, ExpirationDate: date},
		{Version: version, Lifecycle: []gardenv1beta1.LifecycleStage{
			{Classification: class}, {Classification: gardenv1beta1.ClassificationExpired, StartTime: date},
		}},
	}...)
}

// classifyInBase takes one version out of the policy's hands, and gives the last one back.
func (l *landscape) classifyInBase() string {
	image := l.anyImage()
	name := l.recent(l.listed(image))
	if name == "" || name == ownVersion || l.bastion != nil {
		return ""
	}
	v := l.handWritten(name)
	if image == kubernetes {
		l.baseKubernetes = &v
		if name == slices.MaxFunc(l.listed(image), compareVersions) {
			v.ExpirationDate, v.Lifecycle = nil, nil // Gardener refuses that
		}
		return fmt.Sprintf("the base has Kubernetes %s as %s", name, state(&v))
	}
	maps.DeleteFunc(l.baseImages, func(_ string, v v1alpha1.MachineImageVersion) bool {
		return isClassified(&v.ExpirableVersion)
	})
	l.baseImages[name] = v1alpha1.MachineImageVersion{ExpirableVersion: v}
	l.base.own = !strings.HasPrefix(name, "3.0.") && l.oneIn(4)
	return fmt.Sprintf("the base has %s as %s, and its own %s: %t", name, state(&v), ownVersion, l.base.own)
}

func isClassified(v *gardenv1beta1.ExpirableVersion) bool {
	return v.Classification != nil || v.ExpirationDate != nil || len(v.Lifecycle) > 0
}

// limitInBase says of a version what no source can: its runtimes, its kubelets and its in-place updates.
func (l *landscape) limitInBase() string {
	names := l.listed(synced)
	name := l.recent(names)
	if name == "" || name == ownVersion || l.pausedUpdates() > 0 {
		return ""
	}
	if _, has := l.baseImages[name]; has {
		delete(l.baseImages, name)
		return "take " + name + " out of the base"
	}
	v := v1alpha1.MachineImageVersion{ExpirableVersion: gardenv1beta1.ExpirableVersion{Version: name}}
	if !l.oneIn(3) {
		v.CRI = []gardenv1beta1.CRI{*gVisor()}
	}
	if l.oneIn(2) {
		v.InPlaceUpdates = &gardenv1beta1.InPlaceUpdates{
			Supported: true, MinVersionForUpdate: new(releaseOf(oneOf(l.world, names...))),
		}
	}
	// A constraint that a running pool breaks would stop all maintenance of its Shoot, whatever a policy does.
	minor := semver.MustParse(l.recent(l.listed(kubernetes))).Minor()
	constraint := oneOf(l.world, fmt.Sprint("< 1.", minor+1), fmt.Sprint("< 1.", minor+1), fmt.Sprint(">= 1.", minor))
	if l.oneIn(2) && !slices.ContainsFunc(slices.Concat(l.on(synced, name), l.absent), func(s *gardenv1beta1.Shoot) bool {
		return slices.ContainsFunc(running(s, kubernetes), func(k string) bool {
			return !inRange(semver.MustParse(k), constraint)
		})
	}) {
		v.KubeletVersionConstraint = &constraint
	}
	l.baseImages[name] = v
	return fmt.Sprintf("add to the base: %s", l.marshal(v))
}

func gVisor() *gardenv1beta1.CRI {
	return &gardenv1beta1.CRI{Name: "containerd", ContainerRuntimes: []gardenv1beta1.ContainerRuntime{{Type: "gvisor"}}}
}

func (l *landscape) editBastion() string {
	if l.bastion != nil {
		l.bastion = nil
		return "remove the bastion"
	}
	name := l.recent(l.listed(synced))
	if _, inBase := l.baseImages[name]; name == "" || inBase || name == ownVersion || l.off[synced] {
		return ""
	}
	edited := l.live.DeepCopy()
	edited.Spec.Bastion = &gardenv1beta1.Bastion{
		MachineImage: &gardenv1beta1.BastionMachineImage{Name: synced, Version: oneOf(l.world, nil, &name, &name)},
	}
	if judge.Validate(edited) != nil {
		return ""
	}
	l.bastion = edited.Spec.Bastion
	return fmt.Sprintf("set the bastion to %s", l.marshal(l.bastion))
}

// recover ends whatever keeps the policies from their work.
