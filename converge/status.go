package converge

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/kube/errtext"
)

// The conditions that the engine keeps. They follow kstatus: all but Ready are
// present only while they are true.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	// ConditionUnstable means that the controller's output kept changing while
	// its inputs did not, or only in answer to it. It names the paths, and any other writer.
	ConditionUnstable = "Unstable"
	// ConditionPaused is that of [Builder.PausedIf].
	ConditionPaused = "Paused"
)

// maxMessage is the API's limit on a condition's message.
const maxMessage = 32768

// Status is the part of a status that the engine keeps. Embed it inline, and
// implement [Reporter].
type Status struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions describe the object's state. Ready sums them up.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Receipts record what was applied, so that nothing is applied again after a restart.
	// +optional
	// +listType=atomic
	Receipts []apply.Receipt `json:"receipts,omitempty"`
}

// DeepCopyInto copies s into out, for generated code.
func (s *Status) DeepCopyInto(out *Status) {
	*out = Status{
		ObservedGeneration: s.ObservedGeneration, Conditions: slices.Clone(s.Conditions), Receipts: slices.Clone(s.Receipts),
	}
}

// A Reporter is an object whose status embeds [Status]. Other objects can be
// reconciled too: they get no conditions, and their receipts last until a restart.
//
// A controller may add conditions of its own, with [SetCondition] and [WithCondition]. The
// engine gives them their lastTransitionTime, so setting one twice in a pass is harmless.
type Reporter interface {
	GetGeneration() int64
	EngineStatus() *Status
}

// SetCondition sets a condition of the controller's own, for obj's current generation.
func SetCondition(obj Reporter, conditionType string, status metav1.ConditionStatus, reason, message string) {
	reason, message = withValidReason(reason, message)
	meta.SetStatusCondition(&obj.EngineStatus().Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: message, ObservedGeneration: obj.GetGeneration(),
	})
}

// validReason is the API's pattern.
var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$`)

// withValidReason moves a reason that the API would refuse into the message.
// The whole status would be refused with it, and Ready would stay as it was.
func withValidReason(reason, message string) (_, _ string) {
	if validReason.MatchString(reason) {
		return reason, message
	}
	return "InvalidReason", fmt.Sprintf("%s (the reason %q is not one CamelCase word)", message, reason)
}

// failTiedConditions makes False the conditions to which parts of err are tied.
func failTiedConditions(obj Reporter, err error) {
	tied := map[string]error{}
	tiedConditions(err, tied)
	for _, conditionType := range slices.Sorted(maps.Keys(tied)) {
		if o := classify(tied[conditionType]); o.state > pending {
			SetCondition(obj, conditionType, metav1.ConditionFalse, o.reason, o.message)
		}
	}
}

func statusOf(obj client.Object) *Status {
	if r, ok := obj.(Reporter); ok {
		return r.EngineStatus()
	}
	return nil
}

// setOutcome expresses how the pass over a generation ended.
func (s *Status) setOutcome(generation int64, o outcome) {
	if o.state != paused {
		s.ObservedGeneration = generation
	}
	ready := metav1.ConditionFalse
	switch o.state {
	case succeeded:
		ready = metav1.ConditionTrue
	case pending, paused:
		ready = metav1.ConditionUnknown
	}
	s.set(ConditionReady, ready, o)
	s.setWhile(o.state >= pending && o.state != stalled, ConditionReconciling, o)
	s.setWhile(o.state == stalled, ConditionStalled, o)
	// A controller that is not paused by the engine may have a condition of this name of its own.
	c := meta.FindStatusCondition(s.Conditions, ConditionPaused)
	if o.state == paused || c != nil && c.Message == errPaused.Error() {
		s.setWhile(o.state == paused, ConditionPaused, o)
	}
}

func (s *Status) set(conditionType string, status metav1.ConditionStatus, o outcome) {
	o.reason, o.message = withValidReason(o.reason, o.message)
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: o.reason, Message: o.message,
		ObservedGeneration: max(s.ObservedGeneration, 0), // a CRD may default it to -1, which a condition may not have
	})
}

func (s *Status) setWhile(holds bool, conditionType string, o outcome) {
	if holds {
		s.set(conditionType, metav1.ConditionTrue, o)
	} else {
		meta.RemoveStatusCondition(&s.Conditions, conditionType)
	}
}

// reports tells whether Ready says so already. It may say more.
func (s *Status) reports(o outcome) bool {
	ready := meta.FindStatusCondition(s.Conditions, ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionFalse && strings.Contains(ready.Message, o.message)
}

// keep restores one of the engine's conditions that the author has dropped.
func (s *Status) keep(stored *Status, conditionType string) {
	if c := meta.FindStatusCondition(stored.Conditions, conditionType); c != nil {
		meta.SetStatusCondition(&s.Conditions, *c)
	}
}

// normalize removes the differences from stored that mean nothing: the order of
// conditions, and the times of those that did not change. It also fits messages
// to the API's limit.
func (s *Status) normalize(stored *Status) {
	for i := range s.Conditions {
		c := &s.Conditions[i]
		c.Message = errtext.Cut(c.Message, maxMessage)
		if was := meta.FindStatusCondition(stored.Conditions, c.Type); was != nil && was.Status == c.Status {
			c.LastTransitionTime = was.LastTransitionTime
		} else if c.LastTransitionTime.IsZero() {
			c.LastTransitionTime = metav1.Now()
		}
	}
	position := func(c metav1.Condition) int {
		if i := slices.IndexFunc(stored.Conditions, func(was metav1.Condition) bool { return was.Type == c.Type }); i >= 0 {
			return i
		}
		return len(stored.Conditions)
	}
	slices.SortStableFunc(s.Conditions, func(a, b metav1.Condition) int { return position(a) - position(b) })
}
