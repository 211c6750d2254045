package project

import (
	"slices"

	"github.com/settle/settle/internal/kube/kustomize"
	"github.com/settle/settle/internal/kube/manifest"
)

// Roles returns the project's roles and their bindings, as config/default builds them if it can be built.
// A project that binds none has none, since its folder also holds the roles that it offers to users.
func (p *Project) Roles() (Found, error) {
	isBinding := func(d manifest.Document) bool {
		return d.GVK.Kind == "RoleBinding" || d.GVK.Kind == "ClusterRoleBinding"
	}
	var unread error
	for _, name := range []string{"config/default", "config/rbac"} {
		if !exists(p.path(name)) {
			continue
		}
		var docs []manifest.Document
		docs, _, unread = kustomize.Read(nil, p.path(name))
		if slices.ContainsFunc(docs, isBinding) {
			docs = slices.DeleteFunc(docs, func(d manifest.Document) bool { return d.GVK.Group != "rbac.authorization.k8s.io" })
			return Found{p.path(name), docs}, nil
		}
	}
	if unread != nil {
		p.note("The operator ran as an administrator, since its roles could not be read: %v", unread)
	}
	return Found{}, nil
}

// Account returns the name of the ServiceAccount that the operator runs as, or "".
func (d Deployment) Account() string { return d.pod.ServiceAccountName }
