package check

import (
	"testing"

	"github.com/settle/settle/internal/checker/diagnose"
)

func TestAcceptingAFindingHidesNoOther(t *testing.T) {
	finding := func(cause diagnose.Cause, kind, path string) diagnose.Finding {
		return diagnose.Finding{
			Cause: cause, Severity: diagnose.Error, Object: diagnose.Ref{Kind: kind}, Paths: []string{path}, Provocation: "wake",
		}
	}
	found := diagnose.Merge([]diagnose.Finding{
		finding(diagnose.Fight, "Deployment", ".metadata.labels.mesh"),
		finding(diagnose.Fight, "Deployment", ".spec.replicas"),
		finding(diagnose.Flip, "App", ".status.phase"),
	}, false)
	open, accepted := partition(found, []Accepted{{Cause: diagnose.Fight, Paths: []string{".metadata.labels"}}})
	if len(accepted) != 1 || len(open) != 2 || open[0].Paths[0] != ".spec.replicas" ||
		open[1].Cause != diagnose.Flip || open[1].Severity != diagnose.Warning {
		t.Errorf("accepted %v, and left %v", accepted, open)
	}
}
