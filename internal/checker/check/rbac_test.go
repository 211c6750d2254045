package check_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const roles = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator, namespace: system}
rules:
  - {apiGroups: [faulty.settle.dev], resources: [widgets, widgets/status], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update]}
%s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: operator, namespace: system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: operator}
subjects: [{kind: ServiceAccount, name: manager, namespace: system}]
`

// The first denial would keep the operator from starting, and yet one run finds both.
func TestRoles(t *testing.T) {
	t.Parallel()
	const more = `  - {apiGroups: [""], resources: [configmaps], verbs: [watch]}
  - {apiGroups: [faulty.settle.dev], resources: [widgets/finalizers], verbs: [update]}`
	for rules, want := range map[string][]string{
		"":   {"watch configmaps", "update widgets.faulty.settle.dev --subresource=finalizers"},
		more: nil,
	} {
		t.Run(fmt.Sprint(len(want), " missing"), func(t *testing.T) {
			t.Parallel()
			c, spec := sample(t, func(namespace string) []string { return named(t, "ignored-edit").Command(namespace, true) })
			spec.Only, spec.RBAC = []string{"restart"}, []string{writeFile(t, roles, rules)}
			r := c.Diagnose(t, spec)
			var got []string
			for _, f := range r.Findings {
				question, _, _ := strings.Cut(f.Reproduce, " --as=system:serviceaccount:system:manager")
				got = append(got, strings.TrimPrefix(question, "kubectl auth can-i "))
				if f.Cause != "forbidden" || f.Severity != "error" {
					t.Errorf("unexpected: %+v", f)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" || r.Reason != "" {
				t.Errorf("denials (-want +got):\n%s\n%s", diff, r.Text)
			}
		})
	}
}
