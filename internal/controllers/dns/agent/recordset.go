package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/internal/kube/errtext"
)

// maxNameMessage keeps the status of a record set with many refused names within etcd's limit.
const maxNameMessage = 300

func (a *agent) reconcileSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	if original, err := isOriginal(ctx, p, set); err != nil || original {
		return cmp.Or(err, converge.ErrSkip)
	}
	zone, err := a.zoneOf(ctx, p, set)
	switch {
	case err != nil:
		return err
	case zone == nil:
		return awaitZone(set, "does not exist")
	case zone.DeletionTimestamp != nil:
		return awaitZone(set, "is being deleted")
	}
	if hasFinalizer(zone) {
		if err := p.AddFinalizer(ctx); err != nil {
			return err
		}
	}
	o, known := a.outcomeOf(p, set)
	if !known || o.notAccepted.reason == "" && !hasFinalizer(zone) {
		return converge.ErrSkip // the zone's pass is about to tell, so "pending" is not worth a write
	}
	if o.failure != "" && o.notAccepted.reason == "" && dns.Holds(set, v1alpha1.ConditionProgrammed) && !slices.ContainsFunc(o.names, isRefused) {
		return converge.ErrSkip // an outage of the API does not undo what was programmed; the zone reports it
	}
	return reportSet(set, o)
}

func (a *agent) finalizeSet(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) error {
	zone, err := a.zoneOf(ctx, p, set)
	if err != nil {
		return err
	}
	original, err := isOriginal(ctx, p, set)
	if err != nil {
		return err
	}
	if zone == nil || !hasFinalizer(zone) || original {
		return nil
	}
	switch o, known := a.outcomeOf(p, set); {
	case !known:
		return converge.ErrSkip // not worth a write: the zone is about to have a pass, or to let go of PowerDNS
	case o.failure != "":
		return converge.Waiting(v1alpha1.ReasonPDNSError, "The records cannot be removed yet: %s", o.failure)
	}
	return nil
}

// zoneOf returns nil if the zone does not exist, and converge.ErrSkip if it is another agent's.
func (a *agent) zoneOf(ctx context.Context, p *converge.Pass, set *v1alpha1.DNSRecordSet) (*v1alpha1.DNSZone, error) {
	var zone v1alpha1.DNSZone
	switch err := p.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: set.Spec.DNSZoneRef.Name}, &zone); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case !a.selects(&zone):
		return nil, converge.ErrSkip
	}
	return &zone, nil
}

func awaitZone(set *v1alpha1.DNSRecordSet, state string) error {
	set.Status.RecordSets = nil
	return dns.Await(set, v1alpha1.ReasonZonePending, fmt.Sprintf("DNSZone %.253s %s", set.Spec.DNSZoneRef.Name, state))
}

func isRefused(result records.NameResult) bool { return result.Reason != "" }

// reportSet sets a record set's status, and returns the result of its pass.
func reportSet(set *v1alpha1.DNSRecordSet, o outcome) error {
	if o.notAccepted.reason != "" {
		set.Status.RecordSets = nil
		return dns.Refuse(set, o.notAccepted.reason, o.notAccepted.message)
	}
	before := make(map[string][]metav1.Condition, len(set.Status.RecordSets))
	for _, name := range set.Status.RecordSets {
		before[name.Name] = name.Conditions
	}
	var problems []string
	set.Status.RecordSets = nil
	for _, result := range o.names {
		if !isRefused(result) && o.failure != "" {
			result.Reason, result.Message = v1alpha1.ReasonPDNSError, o.failure
		}
		if isRefused(result) {
			problems = append(problems, result.Message)
		}
		conditions := before[result.Name]
		meta.SetStatusCondition(&conditions, nameCondition(result, set.Generation))
		set.Status.RecordSets = append(set.Status.RecordSets, v1alpha1.NameStatus{Name: result.Name, Conditions: conditions})
	}

	dns.MarkTrue(set, v1alpha1.ConditionAccepted, "")
	if len(problems) == 0 {
		dns.MarkTrue(set, v1alpha1.ConditionProgrammed, "")
		return nil
	}
	message := problems[0]
	if len(problems) > 1 {
		message = fmt.Sprintf("%d of %d names are not programmed; the first: %s", len(problems), len(o.names), message)
	}
	converge.SetCondition(set, v1alpha1.ConditionProgrammed, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
	return dns.Readiness(set, v1alpha1.ReasonPending)
}

// nameCondition returns the Programmed condition of one name of a record set.
func nameCondition(result records.NameResult, generation int64) metav1.Condition {
	c := metav1.Condition{
		Type: v1alpha1.ConditionProgrammed, Status: metav1.ConditionTrue, Reason: v1alpha1.ConditionProgrammed,
		Message: errtext.Cut(result.Message, maxNameMessage), ObservedGeneration: generation,
	}
	if isRefused(result) {
		c.Status, c.Reason = metav1.ConditionFalse, result.Reason
	}
	return c
}
