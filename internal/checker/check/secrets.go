package check

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/fields"
)

// copiesOf says, for each key of a Secret, which other Secret of the operator's holds the same value.
func (r *run) copiesOf(t *target, secret *unstructured.Unstructured) map[string]diagnose.Ref {
	copies := map[string]diagnose.Ref{}
	for _, other := range r.rec.childList() {
		if other.ref.Kind == "Secret" && t.ref.Kind == "Secret" && other.key != t.key {
			values := slices.Collect(maps.Values(dataOf(r.rec.stored(other.key))))
			for k, v := range dataOf(secret) {
				if slices.Contains(values, v) {
					copies[k] = other.ref
				}
			}
		}
	}
	return copies
}

func dataOf(secret *unstructured.Unstructured) map[string]string {
	if secret == nil {
		return nil
	}
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	return data
}

// judgeLoss reports a Secret that came back with new values although every one of the old had survived.
func (r *run) judgeLoss(t *target, lost *unstructured.Unstructured, copies map[string]diagnose.Ref) {
	var replaced []write
	var survivor diagnose.Ref
	was, is := dataOf(lost), dataOf(r.rec.stored(t.key))
	for _, k := range slices.Sorted(maps.Keys(is)) {
		if is[k] == was[k] {
			continue
		}
		if _, survived := copies[k]; !survived {
			return
		}
		survivor = copies[k]
		replaced = append(replaced, write{object: t.ref, writer: t.creator, count: 1,
			change: diagnose.Change{
				Path: fields.Child(".data", k), Before: "(hidden)", After: "(hidden, another value)",
			}})
	}
	r.find(diagnose.Regenerated, diagnose.Error, replaced,
		fmt.Sprintf("Once deleted it came back with a new value, although %s still held the old one.", survivor))
}

// reader is a workload that reads some keys of a Secret, as it was before the Secret was deleted.
type reader struct {
	*target
	was  *unstructured.Unstructured
	keys []string
}

// readersOf returns the operator's long-running workloads that read a Secret, and rely on the operator to roll them.
func (r *run) readersOf(secret *target) []reader {
	if secret.resource.String() != "secrets" {
		return nil
	}
	keys := slices.Sorted(maps.Keys(dataOf(r.rec.stored(secret.key))))
	var readers []reader
	for _, t := range r.workloads() {
		stored := r.rec.stored(t.key)
		if stored == nil || t.namespace != secret.namespace || t.resource.Group == "batch" || asksForReload(stored) {
			continue
		}
		pod, _, _ := unstructured.NestedMap(stored.Object, podSpecPaths[t.resource.String()]...)
		read := where(keys, func(k string) bool { return diagnose.ReadsSecret(pod, secret.name, k) })
		if len(read) > 0 {
			readers = append(readers, reader{t, stored, read})
		}
	}
	return readers
}

// asksForReload reports whether a workload leaves its rollouts to Reloader or Wave.
func asksForReload(workload *unstructured.Unstructured) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(workload.GetAnnotations())), func(name string) bool {
		return strings.Contains(name, "reloader.stakater.com/") || strings.HasPrefix(name, "wave.pusher.com/")
	})
}

func (r *run) secretsInUse() []*target {
	return where(r.rec.childList(), func(t *target) bool { return len(r.readersOf(t)) > 0 })
}

// rolled reports whether a workload's Pods would have been replaced since it was read.
func (r *run) rolled(w reader) bool {
	now := r.rec.stored(w.key)
	if now == nil || now.GetUID() != w.was.GetUID() {
		return true
	}
	before, _, _ := unstructured.NestedMap(w.was.Object, "spec", "template")
	after, _, _ := unstructured.NestedMap(now.Object, "spec", "template")
	return !reflect.DeepEqual(before, after)
}

// judgeReaders reports a Secret that came back with a value that it never had, while Pods go on with the old one.
func (r *run) judgeReaders(
	ctx context.Context, t *target, readers []reader, earlier ...*unstructured.Unstructured,
) error {
	is := dataOf(r.rec.stored(t.key))
	renewed := func(k string) bool {
		had := func(was *unstructured.Unstructured) bool { return dataOf(was)[k] == is[k] }
		return is[k] != "" && !slices.ContainsFunc(earlier, had)
	}
	stale := func() []reader {
		return where(readers, func(w reader) bool { return slices.ContainsFunc(w.keys, renewed) && !r.rolled(w) })
	}
	if len(stale()) == 0 {
		return nil
	}
	// The rollout may be left to the next pass.
	if err := r.wakeParents(ctx); err != nil {
		return err
	}
	if _, err := r.until(ctx, r.window(time.Second), func() bool { return len(stale()) == 0 }); err != nil {
		return err
	}
	for _, w := range stale() {
		var paths []string
		for _, k := range where(w.keys, renewed) {
			paths = append(paths, fields.Child(".data", k))
		}
		r.record(diagnose.Finding{
			Cause: diagnose.Regenerated, Severity: diagnose.Warning, Object: t.ref, Paths: paths,
			Writers: []string{t.creator}, Count: 1,
			Evidence: fmt.Sprintf("Once deleted it came back with a new value, and %s, which reads it, was not rolled.",
				w.ref),
			Fix: "Put a hash of the Secret into the pod template, unless the Pods reload it by themselves. " +
				"If the old value is still needed, report its loss and do not generate another.",
		})
	}
	return nil
}
