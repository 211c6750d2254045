package watch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (w *Watch) metadataList() *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(w.Kind.GroupVersion().WithKind(w.Kind.Kind + "List"))
	return list
}

// tryListing finds out why the cluster's cache does not fill, which it only logs.
func (w *Watch) tryListing(ctx context.Context) error {
	for _, namespace := range w.scopes() {
		err := w.cluster.GetAPIReader().List(ctx, w.metadataList(), client.InNamespace(namespace), client.Limit(1))
		if err != nil {
			return err
		}
	}
	return nil
}

// scopes are the namespaces in which the cache sends its requests.
func (w *Watch) scopes() []string {
	if w.Namespaces == nil {
		return []string{metav1.NamespaceAll}
	}
	return w.Namespaces
}

// tryWatching asks whether the server lets us watch the kind.
func (w *Watch) tryWatching(ctx context.Context) error {
	c, err := client.NewWithWatch(w.cluster.GetConfig(), client.Options{
		HTTPClient: w.cluster.GetHTTPClient(), Scheme: w.cluster.GetScheme(), Mapper: w.cluster.GetRESTMapper(),
	})
	if err != nil {
		return err
	}
	for _, namespace := range w.scopes() {
		stream, err := c.Watch(ctx, w.metadataList(), &client.ListOptions{Namespace: namespace, LabelSelector: w.Selector})
		if err != nil {
			return err
		}
		stream.Stop()
	}
	return nil
}
