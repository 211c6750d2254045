// Package planreport shows a plan: as Markdown for a pull request, as an HTML page with a timeline, and as data.
// It does no I/O of its own and reads no clock.
package planreport

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/disruption"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
)

// A Report is all that one command has planned.
type Report struct {
	Profiles []Profile
	// Objects are those of other kinds.
	Objects []Object
}

// A Profile is the plan for one CloudProfile.
type Profile struct {
	Name string
	// Now is when the plan was made, and At the time that it is for.
	Now, At time.Time
	// Live is nil if there is no CloudProfile yet.
	Live    *gardenv1beta1.CloudProfileSpec
	Planned *render.Output
	// Usage is nil if it is unknown.
	Usage *render.Usage
	// OtherChanges name the fields that change besides those of Planned.Changes.
	OtherChanges []string
	Disruptions  []disruption.Disruption
	Warnings     []string
}

// mostNames is how many Shoots a line names. JSON has all.
const mostNames = 50

// DisruptionLines describes each disruption in a line.
func (p Profile) DisruptionLines() (lines []string) {
	for _, d := range p.Disruptions {
		names := strings.Join(atMost(mostNames, d.Shoots), ", ")
		lines = append(lines, fmt.Sprintf("%s, which disrupts %s: %s", d.Reason, Count(len(d.Shoots), "Shoot"), names))
	}
	return lines
}

// An Object is of a kind that has no versions to show.
type Object struct {
	// Name has the kind too. It is empty if there are only notes.
	Name string
	// Action is create, update or delete, or empty if nothing changes.
	Action string
	Notes  []string
}

// Count gives "1 Shoot" and "2 Shoots".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// summary says in a few sentences what the plan comes to.
func (p Profile) summary() []string {
	var by string
	switch {
	case p.At.After(p.Now):
		by = " by " + minute(p.At)
	case p.At.Before(p.Now):
		by = " at " + minute(p.At)
	}
	var all []string
	switch changed := len(p.Planned.Changes); {
	case p.Live == nil:
		all = append(all, fmt.Sprintf("The CloudProfile is new, and would list %s%s.", Count(changed, "version"), by))
	case changed > 0:
		all = append(all, fmt.Sprintf("%s would change%s.", Count(changed, "version"), by))
	case len(p.OtherChanges) > 0:
		all = append(all, "No version would come, go or be classified anew"+by+", but other fields would change.")
	default:
		all = append(all, "Nothing would change"+by+".")
	}
	switch {
	case p.Usage == nil:
		all = append(all, "The Shoots could not be listed, so their number is unknown.")
	case p.Usage.Shoots == 0:
		all = append(all, "No Shoot was found on this profile.")
	default:
		all = append(all, "The profile has "+Count(p.Usage.Shoots, "Shoot")+".")
	}
	if n := p.shootsOnExpired(); n > 0 {
		all = append(all, fmt.Sprintf("Gardener would force %s off expired versions.", Count(n, "Shoot")))
	}
	return all
}

// shootsOnExpired counts those whose version has expired by the planned time, which need not show as a change.
func (p Profile) shootsOnExpired() int {
	shoots := map[string]bool{}
	for ref, v := range versionsOf(&p.Planned.Spec) {
		if stageAt(v, p.At) == expired {
			for _, name := range p.shootsOn(ref) {
				shoots[name] = true
			}
		}
	}
	return len(shoots)
}

func (p Profile) shootsOn(ref v1alpha1.VersionReference) []string {
	if p.Usage == nil {
		return nil
	}
	return p.Usage.ShootsOn[ref]
}

// shootCount is a number, or "unknown".
func (p Profile) shootCount(ref v1alpha1.VersionReference) string {
	if p.Usage == nil {
		return "unknown"
	}
	return strconv.Itoa(len(p.shootsOn(ref)))
}

// changedObjects leaves out those of which there is nothing to say.
func (r Report) changedObjects() []Object {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(o Object) bool { return o.Action == "" && len(o.Notes) == 0 })
}

func (r Report) objectHeading() string {
	if len(r.Profiles) == 0 {
		return "Objects"
	}
	return "Objects other than CloudProfiles"
}

func (r Report) objectSummary() string {
	changed := 0
	for _, o := range r.Objects {
		if o.Action != "" {
			changed++
		}
	}
	if changed == 0 {
		return "No object would change."
	}
	return Count(changed, "object") + " would change. The diff format shows how."
}

func listName(image string) string { return cmp.Or(image, "Kubernetes") }

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// atMost cuts a list that would fill the page.
func atMost(n int, list []string) []string {
	if len(list) <= n {
		return list
	}
	return append(list[:n:n], fmt.Sprintf("and %d more", len(list)-n))
}
