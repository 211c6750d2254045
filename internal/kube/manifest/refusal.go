package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Causes returns validation errors as a server reports them.
func Causes(errs field.ErrorList) []metav1.StatusCause {
	var causes []metav1.StatusCause
	for _, err := range errs {
		causes = append(causes, metav1.StatusCause{Field: err.Field, Message: err.ErrorBody()})
	}
	return causes
}

// Refusal returns an error with a line for each cause, in the order of the file, or nil if there is none.
func (d Document) Refusal(causes []metav1.StatusCause) error {
	causes = slices.Clone(causes)
	lines := map[string]int{}
	for _, cause := range causes {
		lines[cause.Field] = d.lineOf(cause.Field)
	}
	slices.SortFunc(causes, func(a, b metav1.StatusCause) int {
		return cmp.Or(lines[a.Field]-lines[b.Field], cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	causes = slices.Compact(causes)
	var errs []error
	for _, cause := range causes[:min(len(causes), maxProblems)] {
		if cause.Field != "" && cause.Field != "<nil>" { // the path of a whole object
			cause.Message = cause.Field + ": " + cause.Message
		}
		errs = append(errs, errorAt(d.File, lines[cause.Field], "%s: %s", d, cause.Message))
	}
	if more := len(causes) - maxProblems; more > 0 {
		errs = append(errs, fmt.Errorf("and %d more", more))
	}
	return errors.Join(errs...)
}

// lineOf returns the line of a path such as spec.regions[0].name, or of as much of it as the document has.
func (d Document) lineOf(path string) int {
	line, n := d.Line, d.root
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' }) {
		index, err := strconv.Atoi(step)
		switch key, value := lookup(n, step); {
		case !key.IsZero():
			line, n = key.Line, value
		case err == nil && n.Kind == yaml.SequenceNode && index >= 0 && index < len(n.Content):
			line, n = n.Content[index].Line, n.Content[index]
		default:
			return line
		}
	}
	return line
}
