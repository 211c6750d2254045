package check

import (
	"strings"
	"testing"

	"github.com/settle/settle/internal/checker/diagnose"
)

func TestBadAcceptFiles(t *testing.T) {
	for file, want := range map[string]string{
		"":                                    `expected "version: 1"`,
		"version: 2":                          `expected "version: 1"`,
		"version: 1\naccept: [{cause: clok}]": `accept[0]: "clok" is not a cause`,
		"version: 1\naccept: [{kind: Pod}]":   `accept[0]: "" is not a cause`,
		"version: 1\naccept: [{path: .a}]":    "line 2: field path not found",
		"version: 1\n---\nversion: 1":         "more than one document",
		"version: 1\naccept: [{cause: clock, paths: [status]}]": "must start with a dot",
	} {
		if _, err := parseAccepted([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestAcceptingOnePathDoesNotAcceptAnother(t *testing.T) {
	known := Accepted{Cause: diagnose.Clock, Paths: []string{".status.last"}}
	for paths, want := range map[string]bool{
		".status.last": true, ".status.last[0].at": true, ".status.lastSync": false, ".status.last .spec.at": false,
		"": false,
	} {
		if got := known.covers(diagnose.Finding{Cause: diagnose.Clock, Paths: strings.Fields(paths)}); got != want {
			t.Errorf("%q: accepted is %v", paths, got)
		}
	}
}
