package guard

import (
	"cmp"
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/policy"
)

// addPolicies compares a guard's policies and bindings with the cluster's, if there is one.
func (p *Preview) addPolicies(ctx context.Context, c client.Client, g *guardv1.ClusterGuard, wanted []policy.Policy,
) error {
	for _, name := range policy.Names(g) {
		var live, desired [2]client.Object
		for _, pol := range wanted {
			if pol.Definition.Name == name {
				desired = [2]client.Object{pol.Definition, pol.Binding}
			}
		}
		if c != nil {
			var err error
			if live, err = readPolicy(ctx, c, name); err != nil {
				return fmt.Errorf("reading the admission policy %s: %w", name, err)
			}
		}
		for i, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
			p.addPolicyChange(kind, &Change{Live: live[i], Desired: desired[i]})
		}
	}
	return nil
}

// readPolicy returns the specs of a policy and of its binding, or nil for one that is absent.
func readPolicy(ctx context.Context, c client.Reader, name string) (live [2]client.Object, err error) {
	var definition admissionv1.ValidatingAdmissionPolicy
	var binding admissionv1.ValidatingAdmissionPolicyBinding
	definitionErr := c.Get(ctx, client.ObjectKey{Name: name}, &definition)
	if definitionErr == nil {
		live[0] = &admissionv1.ValidatingAdmissionPolicy{Spec: definition.Spec}
		live[0].SetName(name)
	}
	bindingErr := c.Get(ctx, client.ObjectKey{Name: name}, &binding)
	if bindingErr == nil {
		live[1] = &admissionv1.ValidatingAdmissionPolicyBinding{Spec: binding.Spec}
		live[1].SetName(name)
	}
	return live, cmp.Or(client.IgnoreNotFound(definitionErr), client.IgnoreNotFound(bindingErr))
}

func (p *Preview) addPolicyChange(kind string, change *Change) {
	either, done := cmp.Or(change.Live, change.Desired), "updated"
	switch {
	case either == nil:
		return
	case change.Live == nil:
		done = "installed"
	case change.Desired == nil:
		done = "removed"
	}
	if !equality.Semantic.DeepEqual(change.Live, change.Desired) {
		change.Actions = []guardv1.Note{{Kind: kind, Name: either.GetName(), Message: "It would be " + done}}
	}
	p.Changes, p.Actions = append(p.Changes, change), append(p.Actions, change.Actions...)
}
