// Package errtext turns errors into text that is fit for a condition.
package errtext

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/settle/settle/internal/term"
)

// localEnd matches the near end of "read tcp 10.0.0.1:43210->10.0.0.2:443".
var localEnd = regexp.MustCompile(`\b(tcp|udp)([46]?) \S+:\d+->`)

// streamID matches the counter in HTTP/2 stream errors.
var streamID = regexp.MustCompile(`stream ID \d+; `)

// bullets matches a list of reasons as go-multierror writes it, which Gardener's admission fills in random order.
var bullets = regexp.MustCompile(`(?m)(^\t\* .*\n)+`)

// Stable returns the message of err on one line, with an API server's reasons
// in order, and without the parts that the network stack changes on every try.
// Control characters are spelled out.
func Stable(err error) string {
	text := bullets.ReplaceAllStringFunc(withSortedCauses(err), func(list string) string {
		return strings.Join(slices.Sorted(strings.Lines(list)), "")
	})
	text = localEnd.ReplaceAllString(SortChoices(text), "$1$2 ")
	text = streamID.ReplaceAllString(text, "")
	return term.Safe(oneLine.Replace(text))
}

var oneLine = strings.NewReplacer("\n\t", "; ", "\n", "; ")

var choices = regexp.MustCompile(`supported values: "[^"]*"(, "[^"]*")+`)

// SortChoices orders the values that a validator offers. Gardener takes the names of capabilities from a map.
func SortChoices(text string) string {
	return choices.ReplaceAllStringFunc(text, func(match string) string {
		heading, list, _ := strings.Cut(match, ": ")
		return heading + ": " + strings.Join(slices.Sorted(strings.SplitSeq(list, ", ")), ", ")
	})
}

// withSortedCauses returns the message of err. Validators list their objections as they range over maps.
func withSortedCauses(err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return err.Error()
	}
	var causes []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if text := cause.Field + ": " + cause.Message; !slices.Contains(causes, text) {
			causes = append(causes, text)
		}
	}
	given := strings.Join(causes, ", ")
	slices.Sort(causes)
	return strings.ReplaceAll(err.Error(), given, strings.Join(causes, ", "))
}

// Cut spells out the control characters in text, and shortens it to at most limit bytes of valid UTF-8.
func Cut(text string, limit int) string {
	const ellipsis = "..."
	text = term.Safe(strings.ToValidUTF8(text, "?"))
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
