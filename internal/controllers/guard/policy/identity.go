package policy

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

var ids = []struct{ field, recordPrefix string }{
	{"infraID", records.InfraIDPrefix}, {"clusterID", records.ClusterIDPrefix},
}

// controlPlaneIdentity keeps a HostedControlPlane's IDs once they are set. Its CRD does not.
func controlPlaneIdentity(g *guardv1.ClusterGuard) Policy {
	p := newPolicy(g, "control-plane-identity", hypershift.GroupVersion.Group,
		[]string{"hostedcontrolplanes"}, admissionv1.Update)
	p.onlyControlPlanesOf(g)
	for _, id := range ids {
		p.let(id.field, "oldObject.?spec.?%s.orValue('')", id.field)
		p.require(
			fmt.Sprintf("variables.%[1]s == '' || object.?spec.?%[1]s.orValue('') == variables.%[1]s", id.field),
			fmt.Sprintf("'spec.%[1]s must stay ' + variables.%[1]s + "+
				"', since the infrastructure of the cluster is known by it'", id.field))
	}
	p.probe = probe{request: changeControlPlane, needsControlPlane: true, expect: "spec.infraID must stay"}
	return p
}

// machineIdentity refuses a second Cluster, and its Machines, beside a HostedControlPlane.
func machineIdentity(g *guardv1.ClusterGuard) Policy {
	p := newPolicy(g, "machine-identity", capi.Group, []string{"clusters", "machines"}, admissionv1.Create)
	p.onlyControlPlanesOf(g)
	spec := &p.Definition.Spec
	spec.ParamKind = &admissionv1.ParamKind{APIVersion: hypershift.GroupVersion.String(), Kind: "HostedControlPlane"}
	p.Binding.Spec.ParamRef = &admissionv1.ParamRef{
		Selector: &metav1.LabelSelector{}, ParameterNotFoundAction: new(admissionv1.AllowAction),
	}
	// A parameter kind that cannot be resolved is a failure: for half a minute after
	// HyperShift is installed, and after it is removed. Fail would refuse every Machine.
	spec.FailurePolicy = new(admissionv1.Ignore)
	p.let("infraID", "params.?spec.?infraID.orValue('')")
	p.let("cluster",
		"request.resource.resource == 'clusters' ? object.metadata.name : object.?spec.?clusterName.orValue('')")
	p.require(
		"variables.infraID == '' || variables.cluster == variables.infraID",
		"'the cluster in this namespace has the infraID ' + variables.infraID + ', and ' + "+
			"variables.cluster + ' would be a second set of infrastructure'")
	p.probe = probe{request: createMachine, needsControlPlane: true, expect: "a second set of infrastructure"}
	return p
}

// clusterIdentity holds a HostedCluster to the IDs on record. An update that leaves
// an ID alone passes, so a cluster in conflict can still be paused and deleted.
func clusterIdentity(g *guardv1.ClusterGuard) Policy {
	p := newPolicy(g, "cluster-identity", hypershift.GroupVersion.Group,
		[]string{"hostedclusters"}, admissionv1.Create, admissionv1.Update)
	for _, id := range ids {
		p.let(id.field, "object.?spec.?%s.orValue('')", id.field)
		p.let(id.field+"Key", "%q + object.metadata.name", id.recordPrefix)
		p.let(id.field+"Record",
			"namespaceObject.metadata.?annotations[?variables.%sKey].orValue(variables.probe ? %q : '')",
			id.field, records.Value(probeName))
		p.require(
			fmt.Sprintf("!variables.%[1]sRecord.startsWith(%[2]q) || variables.%[1]sRecord == %[2]q + variables.%[1]s || "+
				"oldObject != null && oldObject.?spec.?%[1]s.orValue('') == variables.%[1]s", id.field, records.Value("")),
			fmt.Sprintf("'spec.%[1]s must be ' + variables.%[1]sRecord.substring(%[2]d) + "+
				"', as in the existing control plane of this cluster. "+
				"If that is gone, remove the annotation ' + variables.%[1]sKey + ' from the Namespace'",
				id.field, len(records.Value(""))))
	}
	p.probe = probe{request: createHostedCluster, expect: "spec.infraID must be"}
	return p
}
