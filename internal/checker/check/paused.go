package check

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
)

var (
	stopsWork  = regexp.MustCompile(`(?i)pause|suspend|skip|ignore|disable|maintenance|unmanaged`)
	allowsWork = regexp.MustCompile(`(?i)reconcil|manage`)
)

// isPause reports whether a label or an annotation, by its words, tells an operator to leave the object alone.
func isPause(name, value string) bool {
	is := func(words ...string) bool { return slices.Contains(words, strings.ToLower(value)) }
	switch {
	case is("paused", "unmanaged"):
		return true
	case stopsWork.MatchString(name):
		return is("true", "yes", "on", "enabled", "1", "")
	}
	return allowsWork.MatchString(name) && is("false", "no", "off", "disabled", "0")
}

// awaitWork is awaitFirstAnswer for samples that may be paused as they are given, and would then leave nothing to
// provoke. If the operator makes no children, the pause is ended for the whole run. `inputs` tries it later.
func (r *run) awaitWork(ctx context.Context) error {
	r.proxy.Flush()
	pauses := where(r.allSwitches(), func(s toggle) bool {
		return isPause(s.name, s.value) && slices.Contains(r.parents(), s.target)
	})
	err := r.awaitFirstAnswer(ctx)
	_, untouched := errors.AsType[inconclusive](err)
	if len(pauses) == 0 || err != nil && !untouched {
		return err
	}
	if _, err := r.finish(ctx, time.Second); err != nil || len(r.rec.childList()) > 0 {
		return err
	}
	for _, s := range pauses {
		if err := r.endPause(ctx, s); err != nil {
			return err
		}
	}
	if err := r.quiet(ctx); err != nil || len(r.rec.childList()) > 0 {
		return err
	}
	// Whether the change wakes the operator is for `inputs` to judge. The old process may yet do the work.
	if _, err := r.restart(ctx, diagnose.Input); err != nil || len(r.rec.childList()) > 0 {
		return err
	}
	return r.awaitFirstAnswer(ctx)
}

// endPause flips a switch in the cluster, and in the manifest that is applied again later.
func (r *run) endPause(ctx context.Context, s toggle) error {
	err := r.setSwitch(ctx, s, s.other)
	if errors.Is(err, refusedEdit) {
		return nil // a note says so
	}
	if err != nil {
		return err
	}
	r.note("The operator made nothing while %s was %q, so the check ran with that switched off.", s, s.value)
	manifest, path := r.sampleAt(s.target).object.Object, []string{"metadata", s.field, s.name}
	if s.other == nil {
		unstructured.RemoveNestedField(manifest, path...)
		return nil
	}
	return unstructured.SetNestedField(manifest, s.other, path...)
}
