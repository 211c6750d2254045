package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/objects"
)

// A record is an annotation that holds "v1:" and the JSON of a T.
// Unlike a status, it survives a restore.
type record[T any] string

const recordFormat = "v1:"

// The records on a provider.
const (
	// oldestVersionRecord is the last version that was Ready, or else the first that was installed.
	oldestVersionRecord record[string] = "settle.dev/oldest-version"
	// changeRecord is there from before the first write of a change that would be hard to take back, until its last.
	changeRecord record[changeUnderWay] = "settle.dev/change"
	// kindsRecord has the kinds of the components, but for the usual ones.
	kindsRecord record[[]metav1.TypeMeta] = "settle.dev/component-kinds"
	// sharedCRDsRecord tells other providers, also those of another shard, what this one wants of a CRD.
	sharedCRDsRecord record[map[string]crdRequirement] = "settle.dev/shared-crds"
)

// A changeUnderWay is what must outlast a crash, or another edit, in the middle of a change.
type changeUnderWay struct {
	Version string `json:"version"`
	// Replicas are the counts, by name, of the Deployments that are being replaced.
	Replicas map[string]int64 `json:"replicas,omitempty"`
}

// read returns the zero value for a record that is absent or damaged.
func (r record[T]) read(annotations map[string]string) T {
	var value, zero T
	text, ok := strings.CutPrefix(annotations[string(r)], recordFormat)
	if !ok || json.Unmarshal([]byte(text), &value) != nil {
		return zero
	}
	return value
}

func (r record[T]) encode(value T) string {
	data, _ := json.Marshal(value) // no record has a type that can fail
	return recordFormat + string(data)
}

func (r record[T]) get(obj metav1.Object) T { return r.read(obj.GetAnnotations()) }

// set removes the record if value is empty.
func (r record[T]) set(obj metav1.Object, value T) {
	if v := reflect.ValueOf(value); !v.IsZero() && (v.Kind() != reflect.Map || v.Len() > 0) {
		objects.SetAnnotation(obj, string(r), r.encode(value))
	} else if annotations := obj.GetAnnotations(); annotations[string(r)] != "" {
		delete(annotations, string(r))
		obj.SetAnnotations(annotations)
	}
}

// oldestVersion is how far back the provider may go.
func oldestVersion(provider api.Provider) string {
	return cmp.Or(oldestVersionRecord.get(provider), provider.GetStatus().InstalledVersion)
}

// recordOldestVersion follows a complete apply. It costs a provider that is at rest no write.
func recordOldestVersion(provider api.Provider, changing, ready bool) {
	if !changing && oldestVersionRecord.get(provider) == "" {
		return
	}
	version := oldestVersion(provider)
	if ready || version == "" {
		version = provider.GetSpec().Version
	}
	oldestVersionRecord.set(provider, version)
}

func isChanging(provider api.Provider, result *render.Result) bool {
	return !result.HasHash(provider.GetAnnotations()[api.AppliedHashAnnotation]) ||
		changeRecord.get(provider).Version != ""
}

// patchProvider also lets go of a version that we chose earlier, so that Helm or kubectl can set one
// without a conflict.
func patchProvider(ctx context.Context, p *converge.Pass, provider api.Provider) error {
	version := fieldpath.MakePathOrDie("spec", "version")
	managers, err := fields.Disown(provider.GetManagedFields(), fieldManager(provider.ProviderKind()), version)
	if err != nil {
		return err
	}
	provider.SetManagedFields(managers)
	return p.Patch(ctx, provider, converge.ManagedFields)
}

// recordApplied stores the hash of the snapshot that was applied, whatever the inputs are by now.
func (in installer) recordApplied(ctx context.Context, ready bool) error {
	objects.SetAnnotation(in.provider, api.AppliedHashAnnotation, in.result.Hash)
	recordOldestVersion(in.provider, in.changing, ready)
	changeRecord.set(in.provider, changeUnderWay{})
	kindsRecord.set(in.provider, unusualKinds(in.result))
	sharedCRDsRecord.set(in.provider, requirementsAfter(in.shared))
	return failed(api.ConditionInstalled, api.ReasonHashNotStored, patchProvider(ctx, in.pass, in.provider))
}
