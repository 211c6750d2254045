package main

import (
	"os"
	"testing"
	"time"

	"github.com/settle/settle/settletest"
)

// asOperator, in the environment, makes the test binary the operator.
const asOperator = "RUN_DATABASE_OPERATOR"

func TestCheckFindsNothing(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	command := []string{os.Args[0], "-namespace", namespace}
	r := c.Check(t, settletest.Check{
		Command: command, UpgradeFrom: command, Env: []string{asOperator + "=1"}, Namespace: namespace,
		Manifests: []string{"sample.yaml"}, RBAC: []string{"config/rbac.yaml"}, ReadyWorkloads: true,
		Only: []string{"edit", "crash", "ready", "delete", "upgrade"}, Budget: 10 * time.Second,
	})
	for _, p := range r.Provocations {
		if !p.Ran && p.Detail != "skipped" {
			t.Errorf("%s was not run: %s", p.Name, p.Detail)
		}
	}
	if len(r.Findings) > 0 {
		t.Errorf("there are warnings:\n%s", r.Text)
	}
}
