package replicator

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A zoneSummary sums up the record sets of a zone.
type zoneSummary struct {
	entries int64
	// apex has SOA or NS if a record set gives it at the apex, and says whether one is programmed.
	apex map[v1alpha1.RecordType]bool
	// refused names the record sets that somebody must put right.
	refused []string
	// awaited has SOA or NS while a restore may still bring that record set.
	awaited []string
}

func summarizeZone(domain string, sets []v1alpha1.DNSRecordSet) zoneSummary {
	sum := zoneSummary{apex: map[v1alpha1.RecordType]bool{}}
	for i := range sets {
		set := &sets[i]
		if set.DeletionTimestamp != nil {
			continue
		}
		sum.entries += int64(len(set.Spec.Records))
		if meta.IsStatusConditionTrue(set.Status.Conditions, converge.ConditionStalled) {
			sum.refused = append(sum.refused, set.Name)
		}
		if givesApex(domain, set) {
			programmed := meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionProgrammed) ||
				slices.ContainsFunc(set.Status.RecordSets, func(name v1alpha1.NameStatus) bool {
					return isApex(domain, name.Name) && meta.IsStatusConditionTrue(name.Conditions, v1alpha1.ConditionProgrammed)
				})
			sum.apex[set.Spec.RecordType] = sum.apex[set.Spec.RecordType] || programmed
		}
	}
	return sum
}

// await counts an SOA or NS as programmed, since the agent serves one also without a record set.
func (sum *zoneSummary) await(recordType v1alpha1.RecordType) {
	sum.apex[recordType], sum.awaited = true, append(sum.awaited, string(recordType))
}

func (sum *zoneSummary) remark() string {
	switch {
	case len(sum.refused) == 1:
		return fmt.Sprintf("The zone is served, but DNSRecordSet %s is refused", sum.refused[0])
	case len(sum.refused) > 1:
		return fmt.Sprintf("The zone is served, but DNSRecordSet %s and %d more are refused",
			sum.refused[0], len(sum.refused)-1)
	case len(sum.awaited) > 0:
		return fmt.Sprintf("The zone is served, and gets no default %s while a restore may still bring its own",
			strings.Join(sum.awaited, " or "))
	}
	return ""
}

func isEssential(recordType v1alpha1.RecordType) bool {
	return recordType == v1alpha1.TypeSOA || recordType == v1alpha1.TypeNS
}

// givesApex reports whether set holds the zone's own SOA or NS, which a delegation does not.
func givesApex(domain string, set *v1alpha1.DNSRecordSet) bool {
	return isEssential(set.Spec.RecordType) && slices.ContainsFunc(set.Spec.Records, func(e v1alpha1.RecordEntry) bool {
		return isApex(domain, e.Name)
	})
}

func isApex(domain, name string) bool {
	owner, err := records.Owner(domain, name)
	return err == nil && owner == domain+"."
}

// summaryOfSet is the projection that holds what [summarizeZone] reads.
func summaryOfSet(set *v1alpha1.DNSRecordSet) *v1alpha1.DNSRecordSet {
	small := &v1alpha1.DNSRecordSet{
		ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: set.DeletionTimestamp}, Spec: set.Spec,
	}
	if isEssential(set.Spec.RecordType) {
		small.Generation, small.Status = set.Generation, set.Status
	} else if stalled := dns.Find(set, converge.ConditionStalled); stalled != nil {
		small.Status.Conditions = []metav1.Condition{{Type: stalled.Type, Status: stalled.Status}}
	}
	return small
}
