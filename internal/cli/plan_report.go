package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"path"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
)

// The formats that are for people. They show no values of objects other than CloudProfiles, and so no credentials.
const (
	formatMarkdown = "markdown"
	formatHTML     = "html"
)

func isReport(format string) bool { return format == formatMarkdown || format == formatHTML }

func (a *app) printReport(scheme *runtime.Scheme, plans []planned, format string) error {
	var report planreport.Report
	for _, p := range plans {
		if p.profile != nil {
			report.Profiles = append(report.Profiles, *p.profile)
			continue
		}
		if p.guards != nil {
			for _, f := range p.guards.Findings {
				report.Objects = append(report.Objects, planreport.Object{
					Name: subjectOf(f), Notes: []string{f.Reason + ": " + f.Message},
				})
			}
			continue
		}
		object, err := summarize(scheme, p)
		if err != nil {
			return err
		}
		report.Objects = append(report.Objects, object)
	}
	write := report.WriteMarkdown
	if format == formatHTML {
		write = report.WriteHTML
	}
	var out bytes.Buffer
	if err := write(&out); err != nil {
		return err
	}
	_, err := out.WriteTo(a.stdout)
	return err
}

func summarize(scheme *runtime.Scheme, p planned) (planreport.Object, error) {
	object := planreport.Object{Notes: p.notes}
	live, err := withoutServerFields(scheme, p.live)
	if err != nil {
		return object, err
	}
	desired, err := withoutServerFields(scheme, p.desired)
	if err != nil {
		return object, err
	}
	if either := cmp.Or(desired, live); either != nil {
		object.Name = either.GetKind() + " " + path.Join(either.GetNamespace(), either.GetName())
	}
	// As text, as the diff compares them, since a number may have either of two types.
	before, errBefore := json.Marshal(live)
	after, errAfter := json.Marshal(desired)
	switch {
	case bytes.Equal(before, after):
	case live == nil:
		object.Action = "create"
	case desired == nil:
		object.Action = "delete"
	default:
		object.Action = "update"
	}
	return object, errors.Join(errBefore, errAfter)
}
