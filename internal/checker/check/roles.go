package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/settle/settle/internal/kube/manifest"
)

// roles is what the manifests of --rbac give to one ServiceAccount.
type roles struct {
	account rbacv1.Subject
	// all holds Roles too, which have the fields of a ClusterRole and a namespace. So it is with bindings.
	all      []rbacv1.ClusterRole
	bindings []rbacv1.RoleBinding
}

// ValidateRoles reports whether the roles say what the operator may do.
func (o *Options) ValidateRoles() error {
	_, err := o.readRoles()
	return err
}

// readRoles returns nil if no RBAC is given. Where nothing is bound, every role is taken to be the operator's.
func (o *Options) readRoles() (*roles, error) {
	if len(o.RBAC) == 0 {
		return nil, nil
	}
	r, running := &roles{}, []string{o.Account}
	for _, doc := range o.RBAC {
		var err error
		switch doc.GVK.Kind {
		case "Role", "ClusterRole":
			r.all = append(r.all, rbacv1.ClusterRole{})
			err = doc.Decode(&r.all[len(r.all)-1])
		case "RoleBinding", "ClusterRoleBinding":
			r.bindings = append(r.bindings, rbacv1.RoleBinding{})
			err = doc.Decode(&r.bindings[len(r.bindings)-1])
		case "Deployment", "StatefulSet":
			var workload appsv1.Deployment
			err = doc.DecodeKnown(&workload)
			running = append(running, workload.Spec.Template.Spec.ServiceAccountName)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(r.bindings) > 0 {
		return r, r.chooseAccount(o.RBAC[0], running)
	}
	if len(r.all) == 0 {
		return nil, fmt.Errorf("%s: --rbac holds no Role or ClusterRole, and no binding", o.RBAC[0].File)
	}
	r.account = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "operator"}
	for _, role := range r.all {
		binding := rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: role.Kind, Name: role.Name}}
		binding.Kind, binding.Namespace = role.Kind+"Binding", role.Namespace
		r.bindings = append(r.bindings, binding)
	}
	return r, nil
}

// chooseAccount keeps the bindings of the only ServiceAccount, or of the only one that a workload runs as.
func (r *roles) chooseAccount(first manifest.Document, running []string) error {
	var accounts []rbacv1.Subject
	var names []string
	for _, binding := range r.bindings {
		for _, s := range binding.Subjects {
			if s.Kind == rbacv1.ServiceAccountKind && !slices.Contains(names, s.Name) {
				accounts, names = append(accounts, s), append(names, s.Name)
			}
		}
	}
	if len(accounts) == 0 {
		return fmt.Errorf("%s: no binding in --rbac names a ServiceAccount", first.File)
	}
	if running[0] != "" {
		running = running[:1]
	}
	if len(accounts) > 1 {
		accounts = where(accounts, func(s rbacv1.Subject) bool { return slices.Contains(running, s.Name) })
	}
	if len(accounts) != 1 {
		return fmt.Errorf("%s: --rbac binds the ServiceAccounts %s. Give only the operator's bindings, or its Deployment too",
			first.File, strings.Join(names, " and "))
	}
	r.account = accounts[0]
	r.bindings = where(r.bindings, func(b rbacv1.RoleBinding) bool {
		return slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool {
			return s.Kind == rbacv1.ServiceAccountKind && s.Name == r.account.Name
		})
	})
	return nil
}

// rulesOf resolves a binding's role. builtIn are the cluster's ClusterRoles, which no controller aggregates here.
func (r *roles) rulesOf(binding rbacv1.RoleBinding, builtIn []rbacv1.ClusterRole) ([]rbacv1.PolicyRule, error) {
	known := slices.Concat(r.all, builtIn)
	named := where(known, func(role rbacv1.ClusterRole) bool {
		return role.Name == binding.RoleRef.Name && cmp.Or(role.Kind, "ClusterRole") == binding.RoleRef.Kind
	})
	if len(named) == 0 {
		return nil, fmt.Errorf("--rbac binds the %s %s, but does not hold it", binding.RoleRef.Kind, binding.RoleRef.Name)
	}
	nearest := max(0, slices.IndexFunc(named, func(role rbacv1.ClusterRole) bool {
		return role.Namespace == binding.Namespace
	}))
	if binding.RoleRef.Kind == "ClusterRole" {
		nearest = 0
	}
	var rules []rbacv1.PolicyRule
	seen := map[string]bool{}
	for queue := named[nearest : nearest+1 : nearest+1]; len(queue) > 0; queue = queue[1:] {
		role := queue[0]
		if seen[role.Name] {
			continue
		}
		seen[role.Name], rules = true, append(rules, role.Rules...)
		if role.AggregationRule == nil {
			continue
		}
		for _, s := range role.AggregationRule.ClusterRoleSelectors {
			selector, err := metav1.LabelSelectorAsSelector(&s)
			if err != nil {
				return nil, fmt.Errorf("the ClusterRole %s: %w", role.Name, err)
			}
			queue = append(queue, where(known, func(part rbacv1.ClusterRole) bool {
				return part.Kind != "Role" && selector.Matches(labels.Set(part.Labels))
			})...)
		}
	}
	return rules, nil
}
