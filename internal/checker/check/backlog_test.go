package check_test

import "testing"

func TestABacklogOfPokesIsNoLoop(t *testing.T) {
	t.Parallel()
	o := named(t, "healthy-backlog")
	c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, false) })
	spec.Only = []string{"wake"}
	verify(t, o, false, c.Diagnose(t, spec))
}
