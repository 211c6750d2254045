package main

import (
	"os"
	"strings"
	"testing"

	"github.com/settle/settle/settletest"
)

// asOperator, in the environment, makes the test binary the controller.
const asOperator = "RUN_PULL_SECRET_CONTROLLER"

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestCheckFindsNothing(t *testing.T) {
	t.Parallel()
	r := settletest.Start(t, settletest.Options{}).Check(t, settletest.Check{
		Command: os.Args[:1], Env: []string{asOperator + "=1"}, Only: []string{"edit", "crash", "ready", "delete"},
		YAML: `{apiVersion: v1, kind: Secret, metadata: {name: pull-secret}, stringData: {token: sesame}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {example.com/pull-secret: "yes"}}}`,
	})
	if len(r.Findings) > 0 || !strings.Contains(r.Text, "Quiet under these provocations: delete") {
		t.Errorf("there are warnings, or the deletion was not tried:\n%s", r.Text)
	}
}
