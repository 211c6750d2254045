package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Explain says in sentences why [Decide] leaves a version as it does. It says nothing of one that the input lacks, nor
// of what the caller knows better: the source, the base, and why usage is unknown.
func Explain(in Input, name string) []string {
	l := decide(in)
	i := slices.IndexFunc(l.versions, func(v *version) bool { return v.Name == name })
	if i < 0 {
		return nil
	}
	e := &explanation{list: l, v: l.versions[i], line: l.versions[i].release.line}
	if e.v.candidate && e.v.Name != e.v.Release {
		e.say("It is a variant of %s, and follows that release.", e.v.Release)
	}
	switch v := e.v; {
	case v.Fixed != nil && v.withdrawn:
		e.say("The policy leaves alone what the base or the bastion fixes, although policy.withdraw names it.")
	case v.Fixed != nil:
		e.say("The policy leaves alone what the base or the bastion fixes.")
	case v.withdrawn:
		e.withdrawn()
	case !v.listed:
		e.leftOut()
	case v.retired:
		e.retired()
	case v.release == e.line.current:
		e.current()
	default:
		e.waiting()
	}
	return e.sentences
}

// An explanation reads what the last pass has left in a list.
type explanation struct {
	*list
	v         *version
	line      *line
	sentences []string
}

func (e *explanation) say(format string, args ...any) {
	e.sentences = append(e.sentences, fmt.Sprintf(format, args...))
}

func (e *explanation) leftOut() {
	v := e.v
	if v.reason != "" {
		e.say("The policy removes it, because %s.", v.reason)
	}
	switch {
	case !v.offered:
	case v.PreRelease:
		e.say("The policy does not add it: it is a pre-release, or has a suffix and no version annotation that names " +
			"a release.")
	case !v.candidate:
		e.say("The policy does not add it, because %s.", e.outOfRange())
	case e.line.closed != "":
		e.say("The policy does not add it, because %s.", e.whyClosed())
	case e.line.current != nil:
		e.say("It is below %s, the current version of line %s, and the policy adds no older one. To list it, "+
			"name it in the base.",
			e.line.current.name, e.line.name)
	default:
		e.say("Line %s has no current version, so the policy begins it at its highest ready candidate, and adds no "+
			"older one.", e.line.name)
	}
}

func (e *explanation) outOfRange() string {
	return fmt.Sprintf("policy.versions (%s) does not admit it", e.Rules.versions)
}

func (e *explanation) whyClosed() string {
	if e.isPast(e.line.endOfLife) {
		return fmt.Sprintf("line %s is closed: its policy.endOfLife was %s",
			e.line.name, e.line.endOfLife.Format(time.RFC3339))
	}
	return fmt.Sprintf("line %s is closed: policy.keepLines is %d, and higher lines take that many places",
		e.line.name, e.Rules.keepLines)
}

func (e *explanation) current() {
	e.say("It is the current version of line %s, until a newer one of that line is promoted.", e.line.name)
	if !e.v.due.IsZero() {
		e.date()
	}
}

func (e *explanation) waiting() {
	r, above := e.v.release, "has no current version yet"
	if e.line.current != nil {
		above = "has the current version " + e.line.current.name
	}
	e.say("It waits for promotion in line %s, which %s.", e.line.name, above)
	switch reason, message := e.whyWaiting(r); {
	case r.fixed != nil:
		e.say("It is not promoted, because the base fixes the classification of %s.", r.name)
	case reason == "PromoteAfter":
		e.say("Its clock started at %s, and policy.promoteAfter is %s. To promote it at once, name it in policy.promote.",
			r.clock.Format(time.RFC3339), hours(e.Rules.promoteAfter))
	case r.held:
		e.say("It is not promoted while %s.", message)
	case e.Suspended != "":
		e.say("For now %s.", message)
	case r.clock.IsZero():
		e.say("It is not ready, and its clock has not started: %s.", message)
	default:
		e.say("It is not ready: %s.", message)
	}
}

func (e *explanation) retired() {
	v, why := e.v, e.whyRetired(e.v)
	switch {
	case !v.offered || v.PreRelease:
	case !v.candidate:
		why = e.outOfRange()
	case e.line.closed != "":
		why = e.whyClosed()
	case v.classification == deprecated && slices.Contains(e.line.aboveCurrent(), v.release):
		why = "it was deprecated before, and only a preview is promoted"
	}
	e.say("The policy retires it, because %s.", why)
	e.date()
	if !v.offered || e.isPast(v.date) || v.needed {
		e.whyStaying()
	}
}

// date says where the date that is due to the version comes from, or why it has none.
func (e *explanation) date() {
	switch v := e.v; {
	case v.undated != "" && len(v.strands) > 0:
		e.say("It gets no date, because Gardener would have no version to move these Shoots to: %s. "+
			"The date comes when a higher version fits their pools.", Names(v.strands))
	case v.undated != "":
		e.say("It gets no date, because %s.", v.undated)
	case v.lastTarget:
		e.say("It gets no date, because these Shoots on a lower version have nowhere else to go: %s.", Names(v.strands))
	case v.date.IsZero():
		e.say("It gets no date until the source answers, no pause is set and Shoots can be listed.")
	case v.date.Equal(e.line.endOfLife):
		e.say("Its date is the policy.endOfLife of line %s.", e.line.name)
	default:
		e.say("A retired version keeps its first date. policy.expireAfter is %s.", hours(e.Rules.expireAfter))
	}
}

func (e *explanation) withdrawn() {
	switch v := e.v; {
	case !v.listed:
		e.say("policy.withdraw names it.")
		return
	case len(v.strands) > 0:
		e.say("policy.withdraw names it, but these Shoots have no version to move to in line %s: %s.",
			e.line.name, Names(v.strands))
		e.say("Until they have, it is a preview with no date, so that Gardener moves no Shoot onto it and forces none into " +
			"another line.")
	case v.undated != "":
		e.say("policy.withdraw names it, but %s. So it is a preview, onto which Gardener moves no Shoot.", v.undated)
	case v.date.IsZero():
		e.say("policy.withdraw names it. Until it can go it is a preview, onto which Gardener moves no Shoot.")
	default:
		e.say("policy.withdraw names it, so it has expired.")
	}
	e.whyStaying()
}

// whyStaying is for a version that would go if nothing held it.
func (e *explanation) whyStaying() {
	switch v := e.v; {
	case v.InBase:
	case v.Used:
		e.say("It stays listed while it is in use.")
	case v.needed:
		e.say("It stays listed, even once expired, while Shoots on a lower version need it as a step on their way up.")
	case e.isLeaving(v) && !e.mayHaveUsers(v):
		e.say("It stays because it is the last version, without which Gardener would refuse the profile.")
	}
}

// hours writes a duration as a manifest would.
func hours(d time.Duration) string {
	if d > 0 && d%time.Hour == 0 {
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return d.String()
}

// Names lists the first ten of some names, sorted and once each.
func Names(names []string) string {
	const most = 10
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
