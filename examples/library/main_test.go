package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

func TestTheCopyFollowsTheSourceAndTheLabel(t *testing.T) {
	c := settletest.Start(t, settletest.Options{})
	// These are the rights that the guide lists.
	c.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: pull-secret}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: pull-secret}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pull-secret}
subjects: [{kind: User, name: pull-secret}]
`)
	m := c.AsUser(t, "pull-secret").Run(t, setup)
	step := func(label, token, want string) {
		t.Helper()
		c.ApplyYAML(t, fmt.Sprintf(
			`{apiVersion: v1, kind: Secret, metadata: {name: pull-secret}, stringData: {token: %s}}`, token))
		c.ApplyYAML(t, fmt.Sprintf(
			`{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {example.com/pull-secret: %q}}}`, label))
		settletest.Eventually(t, func() error {
			var replica corev1.Secret
			err := c.Client.Get(t.Context(), client.ObjectKey{Namespace: "team", Name: "pull-secret"}, &replica)
			if got := string(replica.Data["token"]); got != want {
				return fmt.Errorf("want %q, got %q", want, got)
			}
			return client.IgnoreNotFound(err)
		})
	}
	step("yes", "one", "one")
	step("yes", "two", "two")
	step("no", "two", "")
	m.Settle(t)
	if writes := m.Writes(); len(writes) != 3 {
		t.Errorf("want two applies and a delete, got %s", writes)
	}
}

func TestTheGuideShowsThisProgram(t *testing.T) {
	source, err := os.ReadFile("main.go")
	if err != nil {
		t.Fatal(err)
	}
	guide, err := os.ReadFile("../../docs/library.md")
	if err != nil {
		t.Fatal(err)
	}
	_, setup, _ := strings.Cut(string(source), "func setup")
	setup, _, _ = strings.Cut(setup, "\nfunc main")
	if !strings.Contains(string(guide), "func setup"+setup) {
		t.Error("the guide's first example differs from setup in main.go")
	}
}
