package replicator

import (
	"context"
	"slices"
	"strings"

	wire "github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// ourNameservers returns those of a zone and of all classes that the agent serves, in canonical form.
func ourNameservers(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone) (sets.Set[string], error) {
	var classes v1alpha1.DNSZoneClassList
	if err := p.List(ctx, &classes); err != nil {
		return nil, err
	}
	servers := slices.Clone(zone.Status.Nameservers)
	for i := range classes.Items {
		if class := &classes.Items[i]; class.Spec.ControllerName == v1alpha1.ControllerPowerDNS {
			ofClass, _ := records.Nameservers(class) // its zones report a fault
			servers = append(servers, ofClass...)
		}
	}
	ours := sets.New[string]()
	for _, server := range servers {
		ours.Insert(wire.CanonicalName(server))
	}
	return ours, nil
}

// delegations returns the subdomains that a zone delegates to one of our nameservers, sorted.
// Only what is served counts: a record set that has lost to a rival does not speak for the zone.
func delegations(domain string, all []v1alpha1.DNSRecordSet, ours sets.Set[string]) []string {
	delegated := sets.New[string]()
	for i := range all {
		set := &all[i]
		if set.Spec.RecordType != v1alpha1.TypeNS || !dns.IsLive(set) {
			continue
		}
		served := servedNames(set)
		for _, e := range set.Spec.Records {
			owner, err := records.Owner(domain, e.Name)
			if err == nil && e.NS != nil && ours.Has(wire.CanonicalName(e.NS.Content)) && served(e.Name) {
				delegated.Insert(strings.TrimSuffix(owner, "."))
			}
		}
	}
	return sets.List(delegated.Delete(domain))
}

// servedNames returns a test for the names that are programmed as the record set has them now.
func servedNames(set *v1alpha1.DNSRecordSet) func(name string) bool {
	if dns.Holds(set, v1alpha1.ConditionProgrammed) {
		return func(string) bool { return true } // its status may be too large to list them
	}
	served := sets.New[string]()
	for _, name := range set.Status.RecordSets {
		c := meta.FindStatusCondition(name.Conditions, v1alpha1.ConditionProgrammed)
		if c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == set.Generation {
			served.Insert(name.Name)
		}
	}
	return served.Has
}
