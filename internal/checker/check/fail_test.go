package check_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/settle/settle/settletest"
)

func TestAProvocationWithoutEffectIsNotPassed(t *testing.T) {
	t.Parallel()
	for provocation, reason := range map[string]string{
		"fail-reads": "the client only retried get configmaps",
		"delay":      "no event could be held back",
	} {
		t.Run(provocation, func(t *testing.T) {
			t.Parallel()
			o := named(t, "retries-everything")
			c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, false) })
			spec.Only = []string{provocation}
			r := c.Diagnose(t, spec)
			if !slices.ContainsFunc(r.Provocations, func(p settletest.Provocation) bool {
				return p.Name == provocation && !p.Ran && strings.Contains(p.Detail, reason)
			}) {
				t.Errorf("want it not to count, since %s; got:\n%s", reason, r.Text)
			}
		})
	}
}

func TestTheCheckersOwnEditsMakeNoDuplicates(t *testing.T) {
	t.Parallel()
	o := named(t, "healthy-hashed-name")
	c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, false) })
	spec.Only = []string{o.Provocation}
	c.Check(t, spec)
}
