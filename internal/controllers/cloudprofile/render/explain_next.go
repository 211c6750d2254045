package render

import (
	"cmp"
	"slices"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
)

// An event is something that time will bring.
type event struct {
	at   time.Time
	what string
}

// next says what happens to the version if the sources and the Shoots stay as they are.
func (e *explanation) next() {
	var events []event
	last, removedAt := e.listed, time.Time{}
	for _, t := range e.comingTransitions() {
		if t.After == nil {
			events, removedAt = append(events, event{t.At, "it is removed, because " + t.Reason}), t.At
			break
		}
		events, last = append(events, event{t.At, "it is " + describeEntry(t.After, t.At) + ", because " + t.Reason}), t.After
	}
	for _, stage := range e.stagesOf(last) {
		if stage.at.After(e.Now) && (removedAt.IsZero() || stage.at.Before(removedAt)) {
			events = append(events, stage)
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return a.at.Compare(b.at) })
	for _, event := range events {
		e.say("Next: at %s %s.", timestamp(event.at), event.what)
	}
	switch {
	case e.listed != nil && StageName(*e.listed, e.Now) == string(gardenv1beta1.ClassificationExpired) && e.hasShoots():
		e.say("Next: Gardener forces each of its Shoots onto a higher version, if one fits, in its next maintenance window.")
	case len(events) == 0 && len(e.triggers) == 0:
		e.say("Next: time alone changes nothing.")
	}
	for _, trigger := range slices.Compact(e.triggers) {
		e.say("Next: %s", trigger)
	}
}

func (e *explanation) hasShoots() bool { return e.Usage != nil && len(e.Usage.ShootsOn[e.ref]) > 0 }

// stagesOf returns what an entry, which may be nil, schedules by itself.
func (e *explanation) stagesOf(v *gardenv1beta1.ExpirableVersion) (events []event) {
	if v == nil {
		return nil
	}
	for _, stage := range v.Lifecycle {
		if stage.StartTime != nil && stage.Classification != gardenv1beta1.ClassificationExpired {
			events = append(events, event{stage.StartTime.Time, "its lifecycle makes it " + string(stage.Classification)})
		}
	}
	expires := "it expires"
	if e.hasShoots() {
		expires += ", after which Gardener forces its Shoots onto a higher version, if one fits"
	}
	if date := ExpiryOf(*v); date != nil {
		events = append(events, event{date.Time, expires})
	}
	return events
}

// comingTransitions has a policy's forecast. Without one, time can only remove a version, so it renders the profile
// again at each moment that might.
func (e *explanation) comingTransitions() []Transition {
	if e.policies.rules[e.image] != nil {
		return slices.DeleteFunc(slices.Clone(e.out.Transitions), func(t Transition) bool {
			return t.VersionReference != e.ref || !t.At.After(e.Now)
		})
	}
	in := e.Input
	in.Profile, in.Live, in.Clocks = in.Profile.DeepCopy(), &e.out.Spec, e.out.Clocks
	in.Since, in.Forecast = time.Time{}, false
	in.Profile.Status.Sources, in.Profile.Status.Expirations = e.out.Sources, e.out.Expirations
	for _, in.Now = range e.deadlines() {
		out, err := Profile(in)
		if err != nil {
			return nil // the first rendering had no error
		}
		for _, c := range out.Changes {
			if c.VersionReference == e.ref {
				return []Transition{{e.ref, in.Now, c.After, c.Reason}}
			}
		}
	}
	return nil
}

// deadlines returns the coming moments at which a listed version's grace period, age or threshold runs out.
func (e *explanation) deadlines() []time.Time {
	if e.listed == nil {
		return nil
	}
	times := []time.Time{e.out.GraceEnd}
	if gc := e.spec.GarbageCollection; gc != nil && gc.Enabled {
		maxAge, _ := gc.MaxAge.Parse()
		for _, i := range e.updates {
			for _, a := range e.artifactsOf(i) {
				times = append(times, a.createdAt.Add(maxAge+time.Second))
			}
		}
	}
	if offered := cmp.Or(e.offeredByComponent(), &gardenv1beta1.ExpirableVersion{}); offered.ExpirationDate != nil {
		threshold, _ := e.spec.KubernetesUpdate.ExpirationThreshold.Parse()
		times = append(times, offered.ExpirationDate.Add(threshold+time.Second))
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.DeleteFunc(slices.CompactFunc(times, time.Time.Equal), func(t time.Time) bool { return !t.After(e.Now) })
}

// offeredByComponent returns what the OCM component and the base make of the version, or nil.
func (e *explanation) offeredByComponent() *gardenv1beta1.ExpirableVersion {
	i := slices.IndexFunc(e.Kubernetes.Versions, func(v oci.KubernetesVersion) bool { return v.Version == e.ref.Version })
	if i < 0 || e.image != "" {
		return nil
	}
	return new(e.componentVersion(e.Kubernetes.Versions[i]))
}
