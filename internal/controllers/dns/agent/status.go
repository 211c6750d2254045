package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/internal/kube/errtext"
)

const (
	maxNameMessage = 300
	maxWarnings    = 5

	// maxObject is for the spec and the list of names together. Of etcd's 1.5 MiB
	// it leaves room for the conditions, and for annotations of the largest size.
	maxObject = 1200 << 10
	// maxNames is for the list alone, which must leave room for the next edit of the spec.
	maxNames = 640 << 10
	// nameSize is more than a name's status takes as JSON, less the name and the message.
	nameSize = 190
	// escapedSize is the most that one byte takes as JSON.
	escapedSize = 6
)

// reportZone sets a zone's status, and returns the result of its pass.
func reportZone(zone *v1alpha1.DNSZone, nameservers []string, refused notAccepted, failure error) error {
	if refused.reason != "" {
		if refused.reason != v1alpha1.ReasonPending {
			zone.Status.Nameservers, zone.Status.Undeclared, zone.Status.UndeclaredApex = nil, nil, nil
		}
		dns.Warn(zone, "", "")
		return errors.Join(dns.Refuse(zone, refused.reason, refused.message), failure)
	}
	dns.MarkTrue(zone, v1alpha1.ConditionAccepted, "")
	if failure != nil {
		failure = converge.WithReason(v1alpha1.ReasonPDNSError, failure)
		return converge.WithCondition(v1alpha1.ConditionProgrammed, failure)
	}
	zone.Status.Nameservers = nameservers
	dns.MarkTrue(zone, v1alpha1.ConditionProgrammed, "")
	return nil
}

// reportContent puts into a zone's status what PowerDNS holds beside the record sets, or in spite of the class.
func reportContent(zone *v1alpha1.DNSZone, nameservers []string, diff *records.Diff) {
	zone.Status.Undeclared, zone.Status.UndeclaredApex = summarize(diff.Undeclared), records.ApexStatus(diff.Apex)
	warning := ""
	if served, ofClass := hostNames(diff.ApexNS()), hostNames(nameservers); served != ofClass {
		warning = fmt.Sprintf("The zone's NS records name %s, but DNSZoneClass %s has %s",
			errtext.Cut(served, maxNameMessage), zone.Spec.DNSZoneClassName, errtext.Cut(ofClass, maxNameMessage))
	}
	dns.Warn(zone, v1alpha1.ReasonNameserversDiffer, warning)
}

func hostNames(servers []string) string {
	names := make([]string, len(servers))
	for i, server := range servers {
		names[i] = strings.ToLower(strings.TrimSuffix(server, "."))
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(names, ", "), "none")
}

func isRefused(result records.NameResult) bool { return result.Reason != "" }

// reportSet turns an outcome into a record set's status, and returns the result of its pass.
func reportSet(set *v1alpha1.DNSRecordSet, o outcome) error {
	before := make(map[string][]metav1.Condition, len(set.Status.RecordSets))
	for _, name := range set.Status.RecordSets {
		before[name.Name] = name.Conditions
	}
	if o.notAccepted.reason != "" {
		dns.ClearNames(set)
		return dns.Refuse(set, o.notAccepted.reason, o.notAccepted.message)
	}
	dns.MarkTrue(set, v1alpha1.ConditionAccepted, "")
	if o.inParts && o.failure == "" { // each pass would otherwise cost a write
		dns.ClearNames(set)
		return dns.NotProgrammed(v1alpha1.ReasonPDNSError, errInParts.Error())
	}
	dns.Warn(set, v1alpha1.ReasonLikelyMistake, o.warning)

	results := withMessages(o, before)
	refused := slices.DeleteFunc(slices.Clone(results), func(r records.NameResult) bool { return !isRefused(r) })
	listed := fit(results, refused, min(maxNames, maxObject-o.specSize))
	set.Status.RecordSets, set.Status.OmittedNames = nil, int64(len(results)-len(listed))
	for _, result := range listed {
		name := v1alpha1.NameStatus{Name: result.Name, Conditions: before[result.Name]}
		meta.SetStatusCondition(&name.Conditions, nameCondition(result, set.Generation))
		set.Status.RecordSets = append(set.Status.RecordSets, name)
	}

	if len(refused) == 0 {
		dns.MarkTrue(set, v1alpha1.ConditionProgrammed, "")
		return nil
	}
	message := refused[0].Message
	if len(refused) > 1 {
		message = fmt.Sprintf("%d of %d names are not programmed; the first: %s", len(refused), len(results), message)
	}
	converge.SetCondition(set, v1alpha1.ConditionProgrammed, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
	return dns.Readiness(set, refused[0].Reason)
}

// withMessages returns each name's result as the status is to have it. After a restart
// the words of a refusal are only in the status, and so they stay.
func withMessages(o outcome, before map[string][]metav1.Condition) []records.NameResult {
	results := slices.Clone(o.names)
	for i := range results {
		r := &results[i]
		switch was := meta.FindStatusCondition(before[r.Name], v1alpha1.ConditionProgrammed); {
		case !isRefused(*r) && o.failure != "":
			r.Reason, r.Message = v1alpha1.ReasonPDNSError, o.failure
		case !isRefused(*r) || r.Message != "":
		case was != nil && was.Reason == r.Reason && strings.HasPrefix(was.Message, r.Name+": "):
			r.Message = was.Message
		default:
			r.Message = r.Name + ": PowerDNS refused the record"
		}
		r.Message = errtext.Cut(r.Message, maxNameMessage)
	}
	return results
}

// fit returns all results if they take no more than room, and else the first of the refused ones.
func fit(all, refused []records.NameResult, room int) []records.NameResult {
	fitting := func(results []records.NameResult) int {
		left := room
		for i, r := range results {
			left -= sizeOf(r)
			if left < 0 {
				return i
			}
		}
		return len(results)
	}
	if fitting(all) == len(all) {
		return all
	}
	return refused[:fitting(refused)]
}

// sizeOf assumes the worst of PowerDNS's words, so that a restart, which forgets them, lists the same names.
func sizeOf(r records.NameResult) int {
	if r.Reason == v1alpha1.ReasonPDNSError {
		return nameSize + len(r.Name) + escapedSize*maxNameMessage
	}
	message, _ := json.Marshal(r.Message) // a string cannot fail
	return nameSize + len(r.Name) + len(message)
}

// nameCondition returns the Programmed condition of one name of a record set.
func nameCondition(result records.NameResult, generation int64) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.ConditionProgrammed, Status: metav1.ConditionTrue, Reason: v1alpha1.ConditionProgrammed,
		Message: result.Message, ObservedGeneration: generation,
	}
	if isRefused(result) {
		c.Status, c.Reason = metav1.ConditionFalse, result.Reason
	}
	return c
}
