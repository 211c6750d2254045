package check

import (
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/internal/kube/manifest"
)

func TestWhatRolesGiveTheOperator(t *testing.T) {
	const rbac = "---\napiVersion: rbac.authorization.k8s.io/v1\n"
	role := func(name, metadata string) string {
		return rbac + fmt.Sprintf("kind: ClusterRole\nmetadata: {name: %s, %s}\nrules: [{resources: [%[1]s]}]\n",
			name, metadata)
	}
	binding := func(role, account string) string {
		return rbac +
			fmt.Sprintf("kind: ClusterRoleBinding\nmetadata: {name: %s}\nroleRef: {kind: ClusterRole, name: %[1]s}\n"+
				"subjects: [{kind: ServiceAccount, name: %s}]\n", role, account)
	}
	two := role("a", "") + role("b", "") + binding("a", "manager") + binding("b", "agent")
	deployment := "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, " +
		"spec: {template: {spec: {serviceAccountName: agent}}}}\n"
	view := rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "view"}, AggregationRule: &rbacv1.AggregationRule{
		ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{"to": "view"}}},
	}}
	for name, tc := range map[string]struct{ manifests, account, want string }{
		"roles with no binding": {manifests: role("a", "") + role("b", ""), want: "operator: a b"},
		"a role that is not bound": {manifests: role("a", "") + role("b", "") + binding("b", "manager"),
			want: "manager: b"},
		"an aggregated role": {manifests: role("a", "labels: {to: view}") + binding("view", "manager"),
			want: "manager: a"},
		"the account of a Deployment": {manifests: two + deployment, want: "agent: b"},
		"the account of a project":    {manifests: two + deployment, account: "manager", want: "manager: a"},
		"two accounts":                {manifests: two, want: "binds the ServiceAccounts manager and agent"},
		"a binding whose role is absent": {manifests: binding("a", "manager"),
			want: "binds the ClusterRole a, but does not hold it"},
		"no role": {manifests: deployment, want: "holds no Role or ClusterRole"},
	} {
		t.Run(name, func(t *testing.T) {
			docs, err := manifest.Parse("rbac.yaml", []byte(tc.manifests))
			if err != nil {
				t.Fatal(err)
			}
			got := describeRoles(&Options{RBAC: docs, Project: Project{Account: tc.account}}, view)
			if !strings.HasSuffix(got, tc.want) && !strings.Contains(got, "--rbac "+tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// describeRoles returns the account and the resources of its rules, or the error.
func describeRoles(o *Options, builtIn ...rbacv1.ClusterRole) string {
	given, err := o.readRoles()
	if err != nil {
		return err.Error()
	}
	text := given.account.Name + ":"
	for _, binding := range given.bindings {
		rules, err := given.rulesOf(binding, builtIn)
		if err != nil {
			return err.Error()
		}
		for _, rule := range rules {
			text += " " + rule.Resources[0]
		}
	}
	return text
}
