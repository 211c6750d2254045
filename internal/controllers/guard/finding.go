package guard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/kube/errtext"
)

// A finding is a note as it is shown.
type finding struct {
	reason  string
	about   corev1.ObjectReference
	message string
}

func newFinding(n action.Note) finding {
	const maxMessage = 1024 // an Event's limit
	return finding{n.Reason, n.About, errtext.Cut(n.Message, maxMessage)}
}

func (f finding) note() guardv1.Note {
	return guardv1.Note{
		Reason: f.reason, Kind: f.about.Kind, Namespace: f.about.Namespace, Name: f.about.Name, Message: f.message,
	}
}

// warnings are the reasons that are also conditions, the most urgent first.
var warnings = []string{
	guardv1.IdentityConflict, guardv1.MachineLimitExceeded, guardv1.QuotaFull, guardv1.MachineChurn,
	guardv1.PauseContested, guardv1.InvalidPause, guardv1.BreakGlass, guardv1.CountUnknown,
	guardv1.DeletionHeldUp, guardv1.ControlPlaneUnverified, guardv1.PoolMissing,
}

// sortFindings puts the most urgent first, and drops what several sections or namespaces said alike.
func sortFindings(findings []finding) []finding {
	urgency := func(f finding) int {
		if i := slices.Index(warnings, f.reason); i >= 0 {
			return i
		}
		return len(warnings)
	}
	slices.SortFunc(findings, func(a, b finding) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), compareNotes(a.note(), b.note()))
	})
	return slices.Compact(findings)
}

func compareNotes(a, b guardv1.Note) int {
	return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Message, b.Message))
}

// recordFinding records an Event on the object that a finding is about.
func recordFinding(p *converge.Pass, f finding) {
	eventType := corev1.EventTypeNormal
	if slices.Contains(warnings, f.reason) || f.reason == guardv1.MachinesRefused {
		eventType = corev1.EventTypeWarning
	}
	p.EventFor(&f.about, eventType, f.reason, "%s", f.message)
}
