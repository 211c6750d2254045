package guard

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// A section is one of a guard's four jobs, by its name in the spec.
type section string

const (
	identitySection section = "identity"
	pauseSection    section = "pause"
	cleanupSection  section = "cleanup"
	limitSection    section = "machineLimit"
)

var sections = []section{limitSection, cleanupSection, pauseSection, identitySection}

func (s section) in(g *guardv1.ClusterGuard) bool {
	switch s {
	case identitySection:
		return g.Spec.Identity != nil
	case pauseSection:
		return g.Spec.Pause != nil
	case cleanupSection:
		return g.Spec.Cleanup != nil
	default:
		return g.Spec.MachineLimit != nil
	}
}

// A mode is what a section does in one namespace.
type mode int

const (
	// off undoes what the section once did.
	off mode = iota
	// reporting does that too, and lists what the section would do.
	reporting
	enforcing
	// unknown is for a section that a guard may want to enforce. What it has done stays.
	unknown
	// elsewhere is for one that another process has.
	elsewhere
)

// An assignment gives a section its mode in a namespace.
type assignment struct {
	section section
	mode    mode
	// guard is nil for off and unknown.
	guard    *guardv1.ClusterGuard
	overlaps []overlap
}

type overlap struct {
	namespace     string
	section       section
	winner, loser string
}

// assign gives a section to a guard that enforces, so that trying out a guard disables nothing, and then to the oldest.
func assign(s section, in state.Scope, guards []guardv1.ClusterGuard, mine func(*guardv1.ClusterGuard) bool,
) assignment {
	// A guard that is deleted undoes its work before it goes, so with none at all they are still to be restored.
	// What only refuses Machines goes even then, since nothing would keep it up to date.
	doubtful := len(guards) == 0 && (s == identitySection || s == pauseSection)
	var found []*guardv1.ClusterGuard
	for i := range guards {
		g := &guards[i]
		if g.DeletionTimestamp != nil || !s.in(g) {
			continue
		}
		selector, err := selectorOf(g)
		if err == nil && selector.Matches(in.Labels) {
			found = append(found, g)
		} else if enforces(g) && (err != nil || in.Unsure) {
			doubtful = true
		}
	}
	slices.SortFunc(found, func(a, b *guardv1.ClusterGuard) int {
		return cmp.Or(cmp.Compare(modeOf(b), modeOf(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})

	a := assignment{section: s}
	if len(found) > 0 {
		a.guard, a.mode = found[0], modeOf(found[0])
		for _, loser := range found[1:] {
			a.overlaps = append(a.overlaps, overlap{in.Name, s, a.guard.Name, loser.Name})
		}
	}
	switch {
	case doubtful && a.mode != enforcing:
		a.guard, a.mode = nil, unknown
	case a.guard != nil && !mine(a.guard):
		a.mode = elsewhere
	}
	return a
}

func modeOf(g *guardv1.ClusterGuard) mode {
	if enforces(g) {
		return enforcing
	}
	return reporting
}

func enforces(g *guardv1.ClusterGuard) bool { return g.Spec.Mode == guardv1.Enforce }

func selectorOf(g *guardv1.ClusterGuard) (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(g.Spec.NamespaceSelector, &metav1.LabelSelector{}))
}

// needsMachines reports whether any guard has a section that reads them.
func needsMachines(guards []guardv1.ClusterGuard) bool {
	return slices.ContainsFunc(guards, func(g guardv1.ClusterGuard) bool {
		return limitSection.in(&g) || cleanupSection.in(&g)
	})
}
