package dns

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
)

// An Object is a zone, a record set or a discovery.
type Object interface {
	client.Object
	converge.Reporter
}

// Find returns a condition of obj, or nil.
func Find(obj Object, conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(obj.EngineStatus().Conditions, conditionType)
}

// Current is [Find], but leaves out a condition about an earlier generation.
func Current(obj Object, conditionType string) *metav1.Condition {
	c := Find(obj, conditionType)
	if c != nil && (c.ObservedGeneration == 0 || c.ObservedGeneration == obj.GetGeneration()) {
		return c
	}
	return nil
}

// Holds reports whether a condition is true of obj's current generation.
func Holds(obj Object, conditionType string) bool {
	c := Current(obj, conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}

// MarkTrue makes a condition true. Its reason is then its type, as with Datum's operator.
func MarkTrue(obj Object, conditionType, message string) {
	converge.SetCondition(obj, conditionType, metav1.ConditionTrue, conditionType, message)
}

// NotProgrammed returns an error that ends a pass, and makes Programmed false with the same words.
func NotProgrammed(reason, message string) error {
	return converge.WithCondition(v1alpha1.ConditionProgrammed, errorFor(reason, message))
}

// Refuse is [NotProgrammed] for an object that is not Accepted either.
func Refuse(obj Object, reason, message string) error {
	converge.SetCondition(obj, v1alpha1.ConditionAccepted, metav1.ConditionFalse, reason, message)
	return NotProgrammed(reason, message)
}

// Await is [Refuse] with the reason Pending, for an object whose zone or class is lacking.
// Ready gets the cause for its reason, so that an alert can tell it from an agent that is late.
func Await(obj Object, cause, message string) error {
	converge.SetCondition(obj, v1alpha1.ConditionAccepted, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
	converge.SetCondition(obj, v1alpha1.ConditionProgrammed, metav1.ConditionFalse, v1alpha1.ReasonPending, message)
	return converge.Waiting(cause, "%s", message)
}

// errorFor is Waiting for what may pass by itself, and Stalled for what somebody must put right.
func errorFor(reason, message string) error {
	if reason == v1alpha1.ReasonPending || reason == v1alpha1.ReasonPDNSError {
		return converge.Waiting(reason, "%s", message)
	}
	return converge.Stalled(reason, "%s", message)
}

// Readiness turns a record set's Programmed condition into the result of its pass. That condition's reason
// is Pending whatever the cause, so Ready gets that of the first name that is not served, or else cause.
func Readiness(set *v1alpha1.DNSRecordSet, cause string) error {
	programmed := Find(set, v1alpha1.ConditionProgrammed)
	if programmed == nil {
		return errors.New("the record set has no Programmed condition")
	}
	if programmed.Status == metav1.ConditionTrue {
		return nil
	}
	for _, name := range set.Status.RecordSets {
		c := meta.FindStatusCondition(name.Conditions, v1alpha1.ConditionProgrammed)
		if c != nil && c.Status == metav1.ConditionFalse {
			return errorFor(c.Reason, programmed.Message)
		}
	}
	return errorFor(cause, programmed.Message)
}

// ClearNames takes out of a record set's status all that is about single names.
func ClearNames(set *v1alpha1.DNSRecordSet) {
	set.Status.RecordSets, set.Status.OmittedNames = nil, 0
	meta.RemoveStatusCondition(&set.Status.Conditions, v1alpha1.ConditionWarning)
}

// ZoneIs returns a message about the zone that an object refers to.
func ZoneIs(ref v1alpha1.ZoneReference, state string) string {
	return fmt.Sprintf("DNSZone %.253s %s", ref.Name, state)
}

// Warn sets the Warning condition, or removes it if the message is empty.
func Warn(obj Object, reason, message string) {
	if message == "" {
		meta.RemoveStatusCondition(&obj.EngineStatus().Conditions, v1alpha1.ConditionWarning)
		return
	}
	converge.SetCondition(obj, v1alpha1.ConditionWarning, metav1.ConditionTrue, reason, message)
}

// Warning returns the message of the Warning condition, if there is one.
func Warning(obj Object) string {
	if c := Find(obj, v1alpha1.ConditionWarning); c != nil {
		return c.Message
	}
	return ""
}

// ShowWarning has a true Ready repeat the warning, since kubectl shows its message.
func ShowWarning(p *converge.Pass, obj Object) {
	if warning := Warning(obj); warning != "" {
		p.Ready(v1alpha1.ConditionProgrammed, "%s", warning)
	}
}
