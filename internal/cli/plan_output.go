package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/controllers/cloudprofile/planreport"
	"github.com/settle/settle/internal/kube/redact"
	"github.com/settle/settle/internal/term"
	"github.com/settle/settle/internal/term/textdiff"
)

// printablePlan is a planned object without what a server adds.
type printablePlan struct {
	desired, live *unstructured.Unstructured
	notes         []string
	profile       *planreport.Profile
	guards        *plannedGuards
}

func (a *app) printPlans(scheme *runtime.Scheme, plans []planned, format string, showSecrets bool) (err error) {
	printable := make([]printablePlan, len(plans))
	desired, hidden := []map[string]any{}, false
	for i, p := range plans {
		printable[i].notes, printable[i].profile, printable[i].guards = p.notes, p.profile, p.guards
		if printable[i].live, err = withoutServerFields(scheme, p.live); err != nil {
			return err
		}
		if printable[i].desired, err = withoutServerFields(scheme, p.desired); err != nil {
			return err
		}
		if !showSecrets {
			hidden = cmp.Or(p.redactor, &redact.Redactor{}).Objects(printable[i].live, printable[i].desired) || hidden
		}
		if printable[i].desired != nil {
			desired = append(desired, printable[i].desired.Object)
		}
	}

	var out strings.Builder
	changed := 0
	switch format {
	case "yaml":
		for _, p := range plans {
			if p.guards != nil {
				p.guards.writeComments(&out)
			}
		}
		err = writeYAMLDocuments(&out, desired)
	case "json":
		encoder := json.NewEncoder(&out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(newPlanList(printable, desired))
	default:
		changed, err = writePlanDiffs(&out, term.PaletteFor(a.stdout), printable)
	}
	if err != nil {
		return err
	}
	if hidden && format != "diff" {
		fmt.Fprintln(a.stderr, "Credentials are hidden, so this output is not fit to be applied. --show-secrets prints them.")
	}
	text := out.String()
	if format != "diff" && term.IsTerminal(a.stdout) {
		text = term.SafeLines(text)
	}
	if _, err := io.WriteString(a.stdout, text); err != nil || format != "diff" {
		return err
	}
	if changed == 0 {
		fmt.Fprintln(a.stderr, "Nothing would change.")
		return nil
	}
	fmt.Fprintf(a.stderr, "Objects that would change: %d of %d.\n", changed, countObjects(printable))
	return nil
}

func countObjects(plans []printablePlan) (n int) {
	for _, p := range plans {
		if p.guards == nil {
			n++
		}
	}
	return n
}

func withoutServerFields(scheme *runtime.Scheme, obj client.Object) (*unstructured.Unstructured, error) {
	if obj == nil || reflect.ValueOf(obj).IsNil() {
		return nil, nil
	}
	gvk, err := apiutil.GVKForObject(obj, scheme)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return nil, fmt.Errorf("encoding %s %s: %w", gvk.Kind, obj.GetName(), err)
	}
	delete(content, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	u := &unstructured.Unstructured{Object: content}
	u.SetGroupVersionKind(gvk)
	return u, nil
}

func writeYAMLDocuments(out *strings.Builder, objects []map[string]any) error {
	for i, obj := range objects {
		text, err := yaml.Marshal(obj)
		if err != nil {
			return err
		}
		if i > 0 {
			out.WriteString("---\n")
		}
		out.Write(text)
	}
	return nil
}

// writePlanDiffs returns the number of objects that would change.
func writePlanDiffs(out *strings.Builder, colours term.Palette, plans []printablePlan) (changed int, err error) {
	for _, p := range plans {
		for _, note := range p.notes {
			fmt.Fprintln(out, colours.Bold("# "+term.Safe(note)))
		}
		obj := cmp.Or(p.desired, p.live)
		if obj == nil {
			continue
		}
		var sides [2][]byte
		for i, side := range []*unstructured.Unstructured{p.live, p.desired} {
			if side == nil {
				continue
			}
			if sides[i], err = yaml.Marshal(side.Object); err != nil {
				return 0, err
			}
		}
		name := path.Join(obj.GetKind(), obj.GetNamespace(), obj.GetName())
		if diff := textdiff.Unified("live/"+name, "planned/"+name, string(sides[0]), string(sides[1])); diff != "" {
			changed++
			out.WriteString(textdiff.Colour(term.SafeLines(diff), colours))
		}
	}
	return changed, nil
}
