package cli

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestTheDemoPromotesAReleaseAndGoesQuiet(t *testing.T) {
	got := invokeWith(t.Context(), func(a *app) { addCloudProfiles(a); addDemo(a) }, "", "demo")
	steps := regexp.MustCompile(`(?s)\n2\. .* 2150\.0\.0 +supported\n.* 2150\.1\.0 +preview\n.*` +
		`\n3\. .* 2150\.0\.0 +deprecated, expires on \d{4}-\d\d-\d\d\n.* 2150\.1\.0 +supported\n`)
	// Each of three steps takes at least two writes, which a slow machine may count for the step before.
	writes := 0
	for _, count := range regexp.MustCompile(`(\d+) API writes`).FindAllStringSubmatch(got.stdout, -1) {
		n, _ := strconv.Atoi(count[1])
		writes += n
	}
	quiet := strings.HasSuffix(got.stdout, " registry requests, 0 API writes\n")
	if got.code != exitOK || !steps.MatchString(got.stdout) || writes < 3*2 || !quiet {
		t.Errorf("got %+v", got)
	}
}
