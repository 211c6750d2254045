package converge

import (
	"cmp"
	"fmt"
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"github.com/settle/settle/internal/kube/errtext"
)

// Event records an Event about the object of the pass. eventType is Normal or
// Warning. Call it when something was done, not for a state: any pass may be repeated.
func (p *Pass) Event(eventType, reason, format string, args ...any) {
	record(p.controller.recorder, p.original, eventType, reason, fmt.Sprintf(format, args...))
}

// EventFor is [Pass.Event] for any object in the pass's cluster, or a *corev1.ObjectReference to one.
func (p *Pass) EventFor(obj runtime.Object, eventType, reason, format string, args ...any) {
	record(p.cluster.GetEventRecorder(p.controller.name), obj, eventType, reason, fmt.Sprintf(format, args...))
}

func record(recorder events.EventRecorder, obj runtime.Object, eventType, reason, note string) {
	const maxNote = 1024 // the API's limit
	note = errtext.Cut(note, maxNote)
	// The recorder merges Events that differ only in their notes, and keeps the first.
	action := fmt.Sprintf("%.100s/%08x", reason, crc32.ChecksumIEEE([]byte(note)))
	recorder.Eventf(obj, nil, eventType, reason, action, "%s", note)
}

// recordReadyChange records an Event when Ready has changed to an end state or a new failure.
func (p *Pass) recordReadyChange(o outcome) {
	was, is := statusOf(p.original), statusOf(p.obj)
	if is == nil {
		return
	}
	before := meta.FindStatusCondition(was.Conditions, ConditionReady)
	after := meta.FindStatusCondition(is.Conditions, ConditionReady)
	if after == nil {
		return
	}
	turned := before == nil || before.Status != after.Status
	switch {
	case o.state == succeeded && turned:
		p.Event(corev1.EventTypeNormal, after.Reason, "%s", cmp.Or(after.Message, "Ready"))
	case o.state >= stalled && (turned || before.Reason != after.Reason || before.Message != after.Message):
		p.Event(corev1.EventTypeWarning, after.Reason, "%s", after.Message)
	}
}
