package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/manifest"
)

// account is the operator's ServiceAccount in this run. Its roles are copies, as a cluster may serve several runs.
type account struct {
	*roles
	admin client.Client
	user  string
	// made holds the copies and their bindings.
	made []client.Object
	// electing names the copies that serve for leader election, which only the operator's own namespace needs.
	electing []string
}

// access is what the operator's requests show of the permissions that it needs. The recorder's lock guards it.
type access struct {
	enforced bool
	denied   []diagnose.Denial
	// owning holds what its owner references need. The server does not enforce that, so it is asked afterwards.
	owning []diagnose.Denial
}

func (a *access) observe(x *diagnose.Exchange, e diagnose.Effect, before object) {
	if !a.enforced || x.Probe {
		return
	}
	add := func(list *[]diagnose.Denial, d diagnose.Denial) {
		known := slices.ContainsFunc(*list, func(k diagnose.Denial) bool {
			return k.Verb == d.Verb && k.Group == d.Group && k.Resource == d.Resource
		})
		if !known {
			*list = append(*list, d)
		}
	}
	if x.Denied != "" {
		add(&a.denied, diagnose.DenialOf(x, e))
	}
	for _, d := range diagnose.OwnerPermissions(x, e, before) {
		add(&a.owning, d)
	}
}

func (r *run) installRoles(ctx context.Context) error {
	given, err := r.readRoles()
	if given == nil || err != nil {
		return err
	}
	admin, err := client.New(r.local.Config(), client.Options{})
	if err != nil {
		return err
	}
	r.account = &account{roles: given, admin: admin, user: serviceaccount.MakeUsername(r.Namespace, given.account.Name)}
	// The operator may bind its own ServiceAccounts to these.
	shipped := where(r.RBAC, func(d manifest.Document) bool { return d.GVK.Kind == "ClusterRole" })
	if err := r.local.ApplyDocuments(ctx, shipped...); err != nil {
		return err
	}
	var builtIn rbacv1.ClusterRoleList
	if err := admin.List(ctx, &builtIn); err != nil {
		return err
	}
	for _, binding := range given.bindings {
		rules, err := given.rulesOf(binding, builtIn.Items)
		if err != nil {
			return err
		}
		if err := r.installBinding(ctx, "settle-check-"+strings.ToLower(rand.Text()[:8]), binding, rules); err != nil {
			return fmt.Errorf("installing the %s %s: %w", binding.RoleRef.Kind, binding.RoleRef.Name, err)
		}
	}
	r.enforceRoles(true)
	return nil
}

// installBinding takes the samples' namespace for the operator's own, as the operator does.
func (r *run) installBinding(
	ctx context.Context, name string, binding rbacv1.RoleBinding, rules []rbacv1.PolicyRule,
) error {
	a := r.account
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: append(rules, rbacv1.PolicyRule{
		APIGroups: []string{markerGroup}, Resources: []string{name}, Verbs: []string{"get"},
	})}
	if err := a.create(ctx, role); err != nil {
		return err
	}
	if binding.Kind == "ClusterRoleBinding" {
		return r.bind(ctx, name, "")
	}
	if strings.Contains(binding.RoleRef.Name, "leader-election") {
		a.electing = append(a.electing, name)
	}
	namespaces := []string{binding.Namespace}
	if slices.Contains([]string{"", r.Namespace, a.account.Namespace}, binding.Namespace) {
		namespaces = slices.Concat(namespaces, []string{r.Namespace}, r.Namespaces)
	}
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(where(namespaces, func(n string) bool { return n != "" })) {
		if err := cmp.Or(r.createNamespace(ctx, namespace), r.bind(ctx, name, namespace)); err != nil {
			return err
		}
	}
	return nil
}

// markerGroup is in a rule of each role, which shows when the server has learnt of the role and its binding.
const markerGroup = "check.settle.dev"

func (r *run) bind(ctx context.Context, role, namespace string) error {
	a := r.account
	metadata := metav1.ObjectMeta{Name: role, Namespace: namespace}
	ref := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.Namespace, Name: a.account.Name}}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: metadata, RoleRef: ref, Subjects: subjects}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: metadata, RoleRef: ref, Subjects: subjects}
	}
	if err := a.create(ctx, binding); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, tick, time.Minute, true, func(ctx context.Context) (bool, error) {
		return a.may(ctx, diagnose.Permission{Verb: "get", Group: markerGroup, Resource: role, Namespace: namespace})
	})
}

func (a *account) create(ctx context.Context, obj client.Object) error {
	a.made = append(a.made, obj)
	return a.admin.Create(ctx, obj)
}

func (a *account) may(ctx context.Context, p diagnose.Permission) (bool, error) {
	resource, subresource, _ := strings.Cut(p.Resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: a.user, ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: p.Verb, Group: p.Group, Resource: resource, Subresource: subresource, Namespace: p.Namespace, Name: p.Name,
		},
	}}
	err := a.admin.Create(ctx, review)
	return review.Status.Allowed, err
}

// bindRolesIn gives the operator in a trial's namespace what it has in that of the samples. A scaffold's role for
// leader election is left out, since it would hide that the operator may not record Events anywhere else.
func (r *run) bindRolesIn(ctx context.Context, namespace string) error {
	if r.account == nil {
		return nil
	}
	for _, obj := range slices.Clone(r.account.made) {
		if obj.GetNamespace() == r.parents()[0].namespace && !slices.Contains(r.account.electing, obj.GetName()) {
			if err := r.bind(ctx, obj.GetName(), namespace); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) enforceRoles(enforced bool) {
	if r.account == nil {
		return
	}
	r.proxy.Flush()
	r.rec.locked(func() { r.rec.access.enforced = enforced })
	if enforced {
		r.proxy.RunAs(r.account.user)
	} else {
		r.proxy.RunAs("")
	}
}

// judgeAccess records a finding for each resource on which the operator needed more than its roles allow.
func (r *run) judgeAccess(ctx context.Context) error {
	if r.account == nil {
		return nil
	}
	r.proxy.Flush()
	var denied, owning []diagnose.Denial
	r.rec.locked(func() { denied, owning = slices.Clone(r.rec.access.denied), slices.Clone(r.rec.access.owning) })
	for _, d := range owning {
		if kind, isOwner := strings.CutSuffix(d.Resource, "/finalizers"); isOwner {
			mapping, err := r.api.mapper.RESTMapping(schema.GroupKind{Group: d.Group, Kind: kind})
			if meta.IsNoMatchError(err) {
				continue
			}
			if err != nil {
				return err
			}
			d.Resource = mapping.Resource.Resource + "/finalizers"
		}
		allowed, err := r.account.may(ctx, d.Permission)
		if err != nil {
			return err
		}
		if !allowed {
			denied = append(denied, d)
		}
	}
	for i := range denied {
		if slices.Contains(r.testbed.namespaces, denied[i].Namespace) {
			denied[i].Namespace, denied[i].Object.Namespace = r.parents()[0].namespace, r.parents()[0].namespace
		}
	}
	given := r.account.account
	user := serviceaccount.MakeUsername(cmp.Or(given.Namespace, r.Namespace), given.Name)
	r.phase = "rbac"
	r.record(judged(r, func(a *diagnose.Analyzer) []diagnose.Finding { return a.JudgeDenials(user, denied) })...)
	return nil
}

// unbindRoles leaves a cluster that outlives the run without the account's rights.
func (r *run) unbindRoles(ctx context.Context) {
	if r.account == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for _, obj := range r.account.made {
		_ = r.account.admin.Delete(ctx, obj) // it may never have been made
	}
}
