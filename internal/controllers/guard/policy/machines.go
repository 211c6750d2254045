package policy

import (
	"fmt"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
)

// deletingPools admits the Machines of a MachineSet that clean-up never saw. That one
// has been restored, and must work even while Settle is down and cannot end the refusal.
func deletingPools(g *guardv1.ClusterGuard) Policy {
	seen := fmt.Sprintf("namespaceObject.metadata.?annotations[?%q]", records.DeletingObjectsAnnotation)
	restored := fmt.Sprintf("%s.hasValue() && variables.owners.exists(owner, !%[1]s.value().contains(owner.uid))", seen)
	return refuseMachines(g, "deleting-pools", records.DeletingAnnotation, restored)
}

// refuseMachines refuses new Machines for the pools in one annotation of their Namespace, unless an expression holds.
// It derives a Machine's pools as state.Claims does.
func refuseMachines(g *guardv1.ClusterGuard, role, annotation, unless string) Policy {
	names := []string{
		fmt.Sprintf("'%s ' + object.metadata.?annotations[?%q].orValue('')", hypershift.PoolKind, hypershift.PoolAnnotation),
	}
	var kinds []string
	for _, by := range capi.PoolLabels {
		names = append(names, fmt.Sprintf("'%s ' + object.metadata.?labels[?%q].orValue('')", by.Kind, by.Label))
		kinds = append(kinds, strconv.Quote(by.Kind))
	}
	p := newPolicy(g, role, capi.Group, []string{"machines"}, admissionv1.Create)
	p.let("owners", "object.metadata.?ownerReferences.orValue([]).filter(owner, owner.kind in [%s])",
		strings.Join(kinds, ", "))
	p.let("named", "[%s].filter(pool, !pool.endsWith(' ')) + variables.owners.map(owner, owner.kind + ' ' + owner.name)",
		strings.Join(names, ", "))
	p.let("pools", "size(variables.named) > 0 ? variables.named : ['%s ' + object.?spec.?clusterName.orValue('')]",
		capi.Cluster)
	p.let("record", "variables.probe ? %q : namespaceObject.metadata.?annotations[?%q].orValue('')",
		records.Refusals{records.PoolOf(capi.MachineDeployment, probeName): {Why: "it is a probe"}}.String(), annotation)
	p.let("refusals", `variables.record.split('\n').map(line, line.split(': ', 2))`+
		`.filter(line, line[0].split(', ').exists(pool, pool in variables.pools))`)
	// A Machine that is created with a providerID is restored or moved. Its host exists, so a refusal could only lose it.
	p.require("size(variables.refusals) == 0 || object.?spec.?providerID.orValue('') != '' || "+unless,
		"'no new Machines for ' + variables.refusals[0][0].split(', ')[0] + ': ' + variables.refusals[0][1]")
	p.probe = probe{request: createMachine, expect: "no new Machines for"}
	return p
}
