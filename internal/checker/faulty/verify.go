package faulty

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

// Verify returns an error unless the findings name the operator's fault, and no other error.
// For a twin or a healthy operator they may name no error, nor the fault that was repaired.
func (o Operator) Verify(findings []diagnose.Finding, repaired bool) error {
	named := false
	for _, f := range findings {
		ours := f.Cause == o.Cause && f.Object.Kind == o.Kind && (o.Path == "" || slices.Contains(f.Paths, o.Path))
		switch {
		case ours && len(f.Writers) > 0 && !slices.ContainsFunc(f.Writers, isNotTheChecker):
			return fmt.Errorf("%s is blamed on %v alone", f.Cause, f.Writers)
		case ours && f.Severity == o.Severity && !repaired && !named:
			named = true
		case f.Severity == diagnose.Error || ours && repaired:
			return fmt.Errorf("unexpected %s: %s at %v of %s", f.Severity, f.Cause, f.Paths, f.Object)
		}
	}
	if !named && !repaired && o.Cause != "" {
		return fmt.Errorf("no %s names %s at %q of a %s", o.Severity, o.Cause, o.Path, o.Kind)
	}
	return nil
}

func isNotTheChecker(writer string) bool { return !strings.HasPrefix(writer, "settle-check") }
