package check_test

import (
	"slices"
	"testing"
	"time"

	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/settletest"
)

// Each operator and its twin meet the provocation that shows the fault. `make bench` runs them whole.
func TestOperators(t *testing.T) {
	t.Parallel()
	for _, o := range faulty.Operators {
		for _, repaired := range []bool{false, true} {
			if repaired && o.Cause == "" {
				continue
			}
			t.Run(o.Name+map[bool]string{true: "-twin"}[repaired], func(t *testing.T) {
				t.Parallel()
				c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, repaired) })
				spec.ReadyWorkloads = true
				if o.Provocation == "" {
					spec.Budget = 5 * time.Second
				}
				if o.Provocation == "none" {
					spec.Skip = check.Provocations()
				} else if o.Provocation != "" {
					spec.Only = []string{o.Provocation}
				}
				r := c.Diagnose(t, spec)
				verify(t, o, repaired, r)
				i := slices.IndexFunc(r.Provocations, func(p settletest.Provocation) bool { return p.Name == o.Provocation })
				if i >= 0 && !r.Provocations[i].Ran {
					t.Errorf("%s was not run: %s", o.Provocation, r.Provocations[i].Detail)
				}
			})
		}
	}
}
