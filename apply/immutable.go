package apply

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/kube/applyhook"
	"github.com/settle/settle/internal/kube/errtext"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// An ImmutableError means that the server allows a change only in a new object. See [Recreate].
type ImmutableError struct {
	// Fields are paths such as "spec.selector".
	Fields []string

	rule string
	err  error
}

func (e *ImmutableError) Error() string {
	const most = 5
	names := strings.Join(e.Fields[:min(len(e.Fields), most)], ", ")
	if len(e.Fields) > most {
		names += " and more"
	}
	if e.rule != "" {
		return fmt.Sprintf("%s cannot be changed (%s)", names, e.rule)
	}
	return names + " cannot be changed, since it is immutable"
}

// Unwrap returns the server's error.
func (e *ImmutableError) Unwrap() error { return e.err }

// invalidRetryAfter is how long the same change is not tried again. A CRD's rules can change.
const invalidRetryAfter = 10 * time.Minute

// An invalidUpdate is the server's last answer of Invalid to an update.
type invalidUpdate struct {
	intent  [sha256.Size]byte
	uid     types.UID
	version string
	until   time.Time
	// immutable is nil if the object would be invalid even as a new one.
	immutable *ImmutableError
	// replacement is what to create once the old child has gone. It has that one's count.
	replacement *unstructured.Unstructured
}

// specVersion does not change with the status, if the kind keeps the two apart.
func specVersion(live client.Object) string {
	if live.GetGeneration() > 0 {
		return fmt.Sprint(live.GetGeneration())
	}
	return live.GetResourceVersion()
}

// lastInvalidUpdate returns that of the same change to the same object, or nil.
func (h *history) lastInvalidUpdate(c *child, live client.Object, now time.Time) *invalidUpdate {
	if h == nil || h.invalidUpdate == nil {
		return nil
	}
	r := h.invalidUpdate
	if r.intent != c.intent || r.uid != live.GetUID() || r.version != specVersion(live) || now.After(r.until) {
		return nil
	}
	return r
}

// bodyOfCreate returns the desired child, or the replacement for one that was slow to go.
func (h *history) bodyOfCreate(c *child) *unstructured.Unstructured {
	if h != nil && h.invalidUpdate != nil && h.invalidUpdate.intent == c.intent && h.invalidUpdate.replacement != nil {
		return h.invalidUpdate.replacement
	}
	return c.desired
}

func (c *child) mayRecreate() bool { return c.recreate && !applyhook.IsNeverPruned(c.id.kind) }

// handleInvalid explains why an update of live was invalid, or replaces live.
func (s *Set) handleInvalid(ctx context.Context, c *child, live client.Object, invalid error) (client.Object, error) {
	h := s.historyOf(c)
	r := h.lastInvalidUpdate(c, live, time.Now())
	if r == nil {
		immutable, err := s.findImmutable(ctx, c, live, invalid)
		if err != nil {
			return nil, err
		}
		r = &invalidUpdate{
			intent: c.intent, uid: live.GetUID(), version: specVersion(live),
			until: time.Now().Add(invalidRetryAfter), immutable: immutable,
		}
		h.invalidUpdate = r
	}
	switch {
	case r.immutable == nil:
		return nil, invalid
	case !c.mayRecreate():
		return nil, r.immutable
	}
	return s.recreate(ctx, c, live)
}

// findImmutable returns nil unless only the change is invalid. A CEL rule may say so in
// any words, so where they are not the usual ones, the test is a dry run of a create.
func (s *Set) findImmutable(ctx context.Context, c *child, live client.Object, invalid error) (*ImmutableError, error) {
	causes := causesOf(invalid)
	if len(causes) == 0 || slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return cause.Field == "" }) {
		return nil, nil // an admission policy, which names no field
	}
	immutable := &ImmutableError{err: invalid}
	if slices.ContainsFunc(causes, isUnusual) {
		err := s.tryCreate(ctx, c)
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		immutable.rule = ruleOf(causes[slices.IndexFunc(causes, isUnusual)])
	}
	content, err := objects.Content(live)
	if err != nil {
		return nil, err
	}
	for _, cause := range causes {
		immutable.Fields = append(immutable.Fields, fieldsOf(cause, content, c.desired.Object)...)
	}
	slices.Sort(immutable.Fields)
	immutable.Fields = slices.Compact(immutable.Fields)
	return immutable, nil
}

func causesOf(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	return status.ErrStatus.Details.Causes
}

var immutableWords = []string{
	"is immutable", "are immutable", "may not change", "cannot change", "are forbidden", "self == oldSelf",
}

func isUnusual(cause metav1.StatusCause) bool {
	text := cause.Message
	if cause.Type == metav1.CauseTypeFieldValueInvalid {
		text = lastClause(text) // the value may hold any words
	}
	return !slices.ContainsFunc(immutableWords, func(words string) bool { return strings.Contains(text, words) })
}

func ruleOf(cause metav1.StatusCause) string { return errtext.Cut(lastClause(cause.Message), 200) }

// lastClause leaves out the value that the server quotes, which may be large or secret.
func lastClause(message string) string {
	if at := strings.LastIndex(message, ": "); at >= 0 {
		return message[at+2:]
	}
	return message
}

// fieldsOf names the fields that differ, where the server blames the whole spec or object.
func fieldsOf(cause metav1.StatusCause, live, desired map[string]any) []string {
	if cause.Field != "spec" && cause.Field != "<nil>" {
		return []string{cause.Field}
	}
	var names []string
	before, _ := live["spec"].(map[string]any)
	after, _ := desired["spec"].(map[string]any)
	for name, value := range after {
		allowed := strings.Contains(cause.Message, "'"+name+"'") // a StatefulSet lists what may change
		if !allowed && !fields.Contains(before[name], value) {
			names = append(names, "spec."+name)
		}
	}
	if names == nil {
		return []string{"spec"}
	}
	return names
}

// tryCreate returns nil if the server would create the child but for the one that exists.
func (s *Set) tryCreate(ctx context.Context, c *child) error {
	err := s.target.Client.Create(ctx, c.desired.DeepCopy(), client.DryRunAll, client.FieldOwner(s.applier.FieldManager))
	causes := causesOf(err)
	heldByOld := len(causes) > 0 && !slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool {
		return !strings.Contains(cause.Message, "already allocated")
	})
	if heldByOld || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
		return nil
	}
	return client.IgnoreAlreadyExists(err)
}

// recreate returns the new child, or the old one while that is being deleted.
func (s *Set) recreate(ctx context.Context, c *child, live client.Object) (client.Object, error) {
	c.replacing = true
	desired, err := s.withReplicasOf(ctx, c, live)
	if err != nil {
		return nil, err
	}
	s.historyOf(c).invalidUpdate.replacement = desired
	if live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	if err := s.tryCreate(ctx, c); err != nil {
		return nil, fmt.Errorf("not making it again: %w", err)
	}
	gone, err := s.delete(ctx, c.id, live)
	if err != nil {
		return nil, fmt.Errorf("deleting it, to make it again: %w", err)
	}
	if !gone {
		live, err = s.readLive(ctx, c.id, c.like)
		if live != nil || err != nil {
			return live, err
		}
	}
	return s.send(ctx, c, desired, nil)
}
