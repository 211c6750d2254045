// Package action holds what the guards' sections decide: findings, and actions as data.
package action

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Plan is what one section would do in one namespace if it enforced.
type Plan struct {
	Findings []Note
	// Actions are in order, but those on the Namespace are sent first, in one patch.
	Actions []Action
	// Errs say what the section could not know or do. The rest of the plan holds all the same.
	Errs []error
	// Wake is when the decision changes by itself, if it does.
	Wake time.Time

	// HostedClusters and Pools count what the section covers.
	HostedClusters, Pools int
	// ControlPlane is one that the identity policies can be tried on.
	ControlPlane client.ObjectKey
}

// A Note is a statement about one object: a state, or an action.
type Note struct {
	// Reason is empty for an action that only keeps a record. Commands print it, but it is no Event.
	Reason string
	About  corev1.ObjectReference
	// Message is for a guard that enforces, and Would for one that only says
	// what it would do. A finding that lacks one of them does not hold there.
	Message, Would string
}

// Find adds a finding that reads the same in every mode.
func (p *Plan) Find(reason string, about corev1.ObjectReference, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	p.Note(Note{Reason: reason, About: about, Message: message, Would: message})
}

// Note adds a finding.
func (p *Plan) Note(n Note) { p.Findings = append(p.Findings, n) }

// Add adds an action.
func (p *Plan) Add(a Action) { p.Actions = append(p.Actions, a) }

// Fail adds an error, unless it is nil.
func (p *Plan) Fail(err error) {
	if err != nil {
		p.Errs = append(p.Errs, err)
	}
}

// WakeAt asks for another decision no later than t, unless that is zero.
func (p *Plan) WakeAt(t time.Time) {
	if !t.IsZero() && (p.Wake.IsZero() || t.Before(p.Wake)) {
		p.Wake = t
	}
}

// Reference refers to an object that knows its kind.
func Reference(obj client.Object) corev1.ObjectReference {
	apiVersion, kind := obj.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return corev1.ObjectReference{
		APIVersion: apiVersion, Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}
}

// Describe names an object for a person, as in "MachineSet clusters-demo/workers".
func Describe(ref corev1.ObjectReference) string {
	return ref.Kind + " " + strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/")
}

// FirstFew joins a list for a message, and cuts it if it is long.
func FirstFew(items []string, separator string) string {
	const most = 5
	if len(items) > most {
		items = append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(items, separator)
}

// Passive words what an action does to its subject, as in "The quota" and "removed".
func Passive(reason string, about corev1.ObjectReference, subject, done string) []Note {
	return []Note{{Reason: reason, About: about, Message: subject + " was " + done, Would: subject + " would be " + done}}
}
