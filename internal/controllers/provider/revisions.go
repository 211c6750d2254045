package provider

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/fields"
)

// The write that changes the data of a Secret or a ConfigMap also gives it a revision, which
// goes into the template of the pods that read it. One that never changed has none, so that
// an install and a takeover roll nothing, and a crash between the two writes loses nothing.
const (
	revisionRecord     record[string]            = "settle.dev/revision"
	podRevisionsRecord record[map[string]string] = "settle.dev/revisions"
)

var podAnnotations = []string{"spec", "template", "metadata", "annotations"}

// revisions follows the components of one render, in their order.
type revisions struct {
	next                 string
	read                 sets.Set[render.ID]
	changing, takingOver bool
	// running is set if pods of ours may have started without an object that is missing, or with other data.
	running bool
	preview func(context.Context, client.Object, ...apply.Option) error

	current map[render.ID]string
}

func (v clusterView) newRevisions(result *render.Result, changing bool,
	preview func(context.Context, client.Object, ...apply.Option) error,
) *revisions {
	r := &revisions{
		next: result.Revision, read: sets.New[render.ID](), preview: preview, current: map[render.ID]string{},
		changing: changing, takingOver: takingOver(v.provider),
	}
	r.running = v.provider.GetStatus().InstalledVersion != "" && !r.takingOver
	for _, c := range result.Components {
		r.read.Insert(c.Reads...)
	}
	return r
}

// setRevisions gives t the revisions that applying it now calls for.
func (r *revisions) setRevisions(ctx context.Context, t *target) error {
	if !r.read.Has(t.ID) {
		t.setPodRevisions(r.current)
		return nil
	}
	changes, err := r.changesData(ctx, t)
	if changes {
		revisionRecord.set(t.desired, r.next)
	}
	r.current[t.ID] = revisionRecord.get(t.desired)
	return err
}

// changesData leaves the comparison to the server, which knows of dropped keys and mutating webhooks.
func (r *revisions) changesData(ctx context.Context, t *target) (bool, error) {
	if t.live == nil {
		return r.changing && r.running, nil
	}
	// A repair rolls nothing. Taking back our own half of a change is no repair.
	if !r.changing && (revisionRecord.get(t.live) == "" || t.othersWroteData()) {
		return false, nil
	}
	after := t.desired.DeepCopy()
	if err := r.preview(ctx, after, t.options()...); err != nil {
		return false, err
	}
	for _, field := range dataFields {
		before, _, _ := unstructured.NestedStringMap(t.live.Object, field)
		wanted, _, _ := unstructured.NestedStringMap(after.Object, field)
		if !r.changing { // a key that somebody has removed leaves no trace of who did
			maps.DeleteFunc(wanted, func(key, _ string) bool { _, had := before[key]; return !had })
		} else if r.takingOver { // the Cluster API Operator never removed a key
			maps.DeleteFunc(before, func(key, _ string) bool { _, stays := wanted[key]; return !stays })
		}
		if !maps.Equal(before, wanted) {
			return true, nil
		}
	}
	return false, nil
}

var dataFields = []string{"data", "binaryData"}

func (t *target) othersWroteData() bool {
	return slices.ContainsFunc(t.fieldOwners, func(o fieldOwner) bool {
		return o.Manager != t.manager && slices.ContainsFunc(dataFields, func(field string) bool {
			return !fields.Below(o.fields, field).Empty()
		})
	})
}

// keepRevisions leaves those that the live object has.
func (t *target) keepRevisions() {
	if t.live != nil && (t.GroupKind == render.Secret || t.GroupKind == render.ConfigMap) {
		revisionRecord.set(t.desired, revisionRecord.get(t.live))
	}
	t.setPodRevisions(nil)
}

// setPodRevisions keeps the entry of an object that has lost its revision, as one that was deleted and made again.
func (t *target) setPodRevisions(current map[render.ID]string) {
	live, _, _ := unstructured.NestedStringMap(t.liveContent(), podAnnotations...)
	known, wanted := podRevisionsRecord.read(live), map[string]string{}
	for _, id := range t.Reads {
		key := id.Kind + "/" + id.Name
		if revision := cmp.Or(current[id], known[key]); revision != "" {
			wanted[key] = revision
		}
	}
	if len(wanted) > 0 {
		setPodAnnotation(t.desired, string(podRevisionsRecord), podRevisionsRecord.encode(wanted))
	}
}

// setPodAnnotation also takes the "annotations: null" that some releases have.
func setPodAnnotation(workload *unstructured.Unstructured, key, value string) {
	for depth := range podAnnotations {
		if found, _, _ := unstructured.NestedFieldNoCopy(workload.Object, podAnnotations[:depth+1]...); found == nil {
			unstructured.RemoveNestedField(workload.Object, podAnnotations[:depth+1]...)
		}
	}
	path := append(slices.Clone(podAnnotations), key)
	_ = unstructured.SetNestedField(workload.Object, value, path...) // rendering checked the types
}
