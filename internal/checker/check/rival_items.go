package check

import (
	"context"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

func isWebhookResource(resource schema.GroupResource) bool {
	return resource.Group == "admissionregistration.k8s.io" &&
		slices.Contains([]string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}, resource.Resource)
}

// ownWebhooks returns the webhook configurations that the operator has written. Most do that as they start,
// and so these are no children.
func (r *run) ownWebhooks(ctx context.Context) ([]*target, error) {
	var resources []schema.GroupVersionResource
	r.rec.locked(func() {
		for resource, version := range r.rec.versions {
			if isWebhookResource(resource) {
				resources = append(resources, resource.WithVersion(version))
			}
		}
	})
	var own []*target
	for _, resource := range resources {
		list, err := r.api.client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, config := range list.Items {
			t := targetOf(resource.GroupResource(), &config)
			for _, entry := range config.GetManagedFields() {
				if !strings.HasPrefix(entry.Manager, fieldManager) {
					t.creator = entry.Manager
				}
			}
			if t.creator != "" && r.rec.stored(t.key) != nil {
				own = append(own, t)
			}
		}
	}
	return own, nil
}

func targetOf(resource schema.GroupResource, obj *unstructured.Unstructured) *target {
	return &target{
		key: key{resource, obj.GetNamespace(), obj.GetName()},
		ref: diagnose.Ref{
			APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(),
		},
	}
}

// keepItems adds items to lists and selectors, again for as long as the operator removes any, and then takes them out.
// It returns how many objects took them.
func (r *run) keepItems(ctx context.Context, targets []*target) (int, error) {
	namespaces := r.api.client.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	namespace, err := namespaces.Get(ctx, r.Namespace, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	owner := object{"apiVersion": "v1", "kind": "Namespace", "name": r.Namespace, "uid": string(namespace.GetUID())}
	items, removals := map[*target][]rivalItem{}, map[*target][]diagnose.Removal{}
	for _, t := range targets {
		if stored := r.rec.stored(t.key); stored != nil {
			items[t] = rivalItems(t, stored, owner)
		}
		for _, item := range items[t] {
			removals[t] = append(removals[t], diagnose.Removal{
				Object: t.ref, Path: item.String(), Writer: t.creator, AddedBy: item.addedBy, Harmful: item.harmful,
			})
		}
	}
	r.begin(diagnose.Input)
	took := 0
	for round := range diagnose.Confirmations {
		r.beginStep()
		added, err := r.addItems(ctx, targets, items)
		if err != nil {
			return 0, err
		}
		took = max(took, len(added))
		if _, err := r.bringPass(ctx); err != nil {
			return 0, err
		}
		again := false
		for t, was := range added {
			now := r.rec.stored(t.key)
			for i, item := range items[t] {
				if now == nil || !item.missingFrom(now.Object) {
					continue
				}
				removal := &removals[t][i]
				removal.Times++
				// An object that is replaced for another reason loses the item too.
				removal.Harmful = removal.Harmful && now.GetUID() == was.GetUID()
				again = again || removal.Times > round
			}
		}
		if !again {
			break
		}
	}
	known := r.rec.findings()
	for _, t := range targets {
		r.record(diagnose.JudgeRemovals(removals[t], known)...)
	}
	return took, r.each(ctx, targets, func(t *target) error {
		return r.amend(ctx, t, func(obj object) {
			for _, item := range items[t] {
				item.removeFrom(obj)
			}
		})
	})
}

// addItems returns the objects that took their items, as they were then.
func (r *run) addItems(
	ctx context.Context, targets []*target, items map[*target][]rivalItem,
) (map[*target]*unstructured.Unstructured, error) {
	var mu sync.Mutex
	added := map[*target]*unstructured.Unstructured{}
	err := r.each(ctx, targets, func(t *target) error {
		var sent *unstructured.Unstructured
		err := r.amend(ctx, t, func(obj object) {
			for _, item := range items[t] {
				item.addTo(obj)
			}
			sent = &unstructured.Unstructured{Object: obj}
		})
		if err == nil && sent != nil {
			mu.Lock()
			defer mu.Unlock()
			added[t] = sent
		}
		return err
	})
	return added, err
}
