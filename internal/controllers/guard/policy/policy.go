// Package policy builds a guard's ValidatingAdmissionPolicies, and the dry runs that prove them.
package policy

import (
	"fmt"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// Installed says which kinds the cluster has.
type Installed struct {
	HostedClusters, ControlPlanes, NodePools bool
	Clusters, Machines                       bool
}

// FindInstalled asks for each kind.
func FindInstalled(exists func(schema.GroupResource) (bool, error)) (has Installed, err error) {
	for resource, installed := range map[schema.GroupResource]*bool{
		{Group: hypershift.GroupVersion.Group, Resource: "hostedclusters"}:      &has.HostedClusters,
		{Group: hypershift.GroupVersion.Group, Resource: "hostedcontrolplanes"}: &has.ControlPlanes,
		{Group: hypershift.GroupVersion.Group, Resource: "nodepools"}:           &has.NodePools,
		{Group: capi.Group, Resource: "clusters"}:                               &has.Clusters,
		{Group: capi.Group, Resource: "machines"}:                               &has.Machines,
	} {
		if *installed, err = exists(resource); err != nil {
			return has, err
		}
	}
	return has, nil
}

// A Policy is a ValidatingAdmissionPolicy with its binding.
type Policy struct {
	Definition *admissionv1.ValidatingAdmissionPolicy
	Binding    *admissionv1.ValidatingAdmissionPolicyBinding
	probe      probe
}

// For returns the policies that a guard needs, of those whose kinds are installed.
//
// Those that need a control plane to be tried on come first. The API server loads
// policies in order, so the proof of a later one shows that it has them too.
func For(g *guardv1.ClusterGuard, has Installed) []Policy {
	if g.Spec.Mode != guardv1.Enforce {
		return nil
	}
	var policies []Policy
	if g.Spec.Identity != nil && has.ControlPlanes {
		if has.Clusters && has.Machines {
			policies = append(policies, machineIdentity(g))
		}
		policies = append(policies, controlPlaneIdentity(g))
		if has.HostedClusters {
			policies = append(policies, clusterIdentity(g))
		}
	}
	if g.Spec.Cleanup != nil && has.NodePools && has.Machines {
		policies = append(policies, deletingPools(g))
	}
	if g.Spec.MachineLimit != nil && has.Machines {
		policies = append(policies, refuseMachines(g, "machine-limit", records.OverLimitAnnotation, "false"))
	}
	return policies
}

// Names returns those of all the policies that a guard of this name can have.
func Names(g *guardv1.ClusterGuard) (names []string) {
	full := &guardv1.ClusterGuard{ObjectMeta: g.ObjectMeta, Spec: guardv1.ClusterGuardSpec{
		Mode:     guardv1.Enforce,
		Identity: &guardv1.Identity{}, Cleanup: &guardv1.Cleanup{}, MachineLimit: &guardv1.MachineLimit{},
	}}
	for _, p := range For(full, Installed{true, true, true, true, true}) {
		names = append(names, p.Definition.Name)
	}
	return names
}

// newPolicy spells out the server's defaults, so that a plan can compare a policy with the stored one.
func newPolicy(g *guardv1.ClusterGuard, role, group string, resources []string,
	operations ...admissionv1.OperationType,
) Policy {
	name := "settle." + g.Name + "." + role
	p := Policy{
		Definition: &admissionv1.ValidatingAdmissionPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy:    new(admissionv1.Fail),
				MatchConstraints: matchAll(),
				// A refusal names one policy only, so each stands aside for the probes of the others.
				MatchConditions: []admissionv1.MatchCondition{{
					Name: "not-a-probe-of-another-policy", Expression: probeTarget + " in ['', " + strconv.Quote(name) + "]",
				}},
			},
		},
		Binding: &admissionv1.ValidatingAdmissionPolicyBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName:        name,
				ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
				MatchResources:    matchAll(),
			},
		},
	}
	rule := admissionv1.Rule{
		APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources, Scope: new(admissionv1.AllScopes),
	}
	p.Definition.Spec.MatchConstraints.ResourceRules = []admissionv1.NamedRuleWithOperations{
		{RuleWithOperations: admissionv1.RuleWithOperations{Operations: operations, Rule: rule}},
	}
	p.Binding.Spec.MatchResources.NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{
		{Key: records.BreakGlassLabel, Operator: metav1.LabelSelectorOpDoesNotExist},
	}
	p.let("probe", "%s != ''", probeTarget)
	return p
}

func matchAll() *admissionv1.MatchResources {
	return &admissionv1.MatchResources{
		MatchPolicy:       new(admissionv1.Equivalent),
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
	}
}

// onlyControlPlanesOf scopes a policy that reads no record. A guard of all
// namespaces needs no label, and so covers clusters that are made while Settle is down.
func (p Policy) onlyControlPlanesOf(g *guardv1.ClusterGuard) {
	if s := g.Spec.NamespaceSelector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		p.Binding.Spec.MatchResources.NamespaceSelector.MatchLabels = map[string]string{
			records.ControlPlaneLabel: records.Format,
		}
	}
}

func (p Policy) let(name, format string, args ...any) {
	spec := &p.Definition.Spec
	spec.Variables = append(spec.Variables, admissionv1.Variable{Name: name, Expression: fmt.Sprintf(format, args...)})
}

func (p Policy) require(expression, message string) {
	spec := &p.Definition.Spec
	spec.Validations = append(spec.Validations, admissionv1.Validation{
		Expression: expression, MessageExpression: message, Reason: new(metav1.StatusReasonForbidden),
	})
}
