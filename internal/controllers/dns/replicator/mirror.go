package replicator

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
)

// mirrorZone gives a zone the status of its copy, and returns an error unless it is accepted.
func mirrorZone(zone, replica *v1alpha1.DNSZone) error {
	zone.Status.Nameservers = slices.Compact(slices.Sorted(slices.Values(replica.Status.Nameservers)))
	zone.Status.Undeclared = replica.Status.Undeclared
	dns.Warn(zone, v1alpha1.ReasonNameserversDiffer, dns.Warning(replica))
	if c := failed(replica, v1alpha1.ConditionAccepted); c != nil {
		return dns.Refuse(zone, c.Reason, c.Message)
	}
	if len(zone.Status.Nameservers) > 0 {
		dns.MarkTrue(zone, v1alpha1.ConditionAccepted, "")
		return nil
	}
	if c := failed(replica, v1alpha1.ConditionProgrammed); c != nil {
		return dns.Refuse(zone, v1alpha1.ReasonPending, c.Message)
	}
	return dns.Refuse(zone, v1alpha1.ReasonPending, "Waiting for the agent to serve the zone and name its nameservers")
}

// reportServed sets Programmed on a zone that is accepted, and returns the result of its pass.
func reportServed(zone, replica *v1alpha1.DNSZone, found zoneSummary) error {
	if c := failed(replica, v1alpha1.ConditionProgrammed); c != nil {
		return dns.NotProgrammed(c.Reason, c.Message)
	}
	if !found.apex[v1alpha1.TypeSOA] || !found.apex[v1alpha1.TypeNS] {
		const message = "Waiting for an SOA and an NS record set to be programmed at the apex"
		converge.SetCondition(zone, v1alpha1.ConditionProgrammed, metav1.ConditionFalse,
			v1alpha1.ReasonPending, message)
		return converge.Waiting(v1alpha1.ReasonApexPending, message)
	}
	dns.MarkTrue(zone, v1alpha1.ConditionProgrammed, found.remark())
	return nil
}

// mirrorSet gives a record set the status of its copy, which has the same spec,
// and returns the result of its pass. Generations are those of the original.
func mirrorSet(set, replica *v1alpha1.DNSRecordSet) error {
	if c := failed(replica, v1alpha1.ConditionAccepted); c != nil {
		dns.ClearNames(set)
		return dns.Refuse(set, c.Reason, c.Message)
	}
	dns.MarkTrue(set, v1alpha1.ConditionAccepted, "")
	if dns.Current(replica, v1alpha1.ConditionProgrammed) == nil {
		return dns.NotProgrammed(v1alpha1.ReasonPending, "Waiting for the agent to program the records")
	}
	dns.ClearNames(set)
	for _, c := range replica.Status.Conditions {
		switch c.Type {
		case converge.ConditionReady, converge.ConditionReconciling, converge.ConditionStalled,
			converge.ConditionUnstable:
		default:
			c.ObservedGeneration = set.Generation
			meta.SetStatusCondition(&set.Status.Conditions, c)
		}
	}
	set.Status.RecordSets, set.Status.OmittedNames = replica.Status.RecordSets, replica.Status.OmittedNames
	for _, name := range set.Status.RecordSets {
		for i := range name.Conditions {
			name.Conditions[i].ObservedGeneration = set.Generation
		}
	}
	if c := failed(replica, converge.ConditionReady); c != nil {
		return dns.Readiness(set, c.Reason)
	}
	return dns.Readiness(set, v1alpha1.ReasonPending)
}

// failed returns a condition if it is false of the current generation.
func failed(obj dns.Object, conditionType string) *metav1.Condition {
	if c := dns.Current(obj, conditionType); c != nil && c.Status == metav1.ConditionFalse {
		return c
	}
	return nil
}
