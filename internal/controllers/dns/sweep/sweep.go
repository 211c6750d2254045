// Package sweep deletes what no finalizer did: copies whose original is gone, their claims, and
// anchors that own nothing. It reads no cache, and after any failed read it deletes nothing.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/kube/objects"
)

const (
	pageSize     = 500
	sweepTimeout = 10 * time.Minute
)

var (
	sweptObjects = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "settle_dns_swept_total",
		Help: "Objects deleted from the shared cluster because their original was gone.",
	}, []string{"kind"})
	sparedObjects = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "settle_dns_unsweepable_objects",
		Help: "Objects in the shared cluster that bear our cluster's name, but not its UID.",
	}, []string{"cluster"})

	errReplaced = errors.New("the tenant cluster is no longer the one that the replicator started with: its kube-system " +
		"has another UID")
)

// A Sweeper sweeps the shared cluster for one tenant cluster.
type Sweeper struct {
	Origin              protocol.Origin
	AccountingNamespace string
	Interval            time.Duration
	// Tenant and Shared ask the API servers of the two clusters.
	Tenant, Shared client.Reader
	// Client deletes from the shared cluster.
	Client client.Client
	// Prepare runs before each sweep.
	Prepare func(context.Context) error
	Log     logr.Logger

	spared int
}

// Start implements manager.Runnable.
func (s *Sweeper) Start(ctx context.Context) error {
	for soon := time.Second; ; soon = min(2*soon, s.Interval) {
		finished, err := s.sweep(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errReplaced):
			return err
		case err != nil:
			s.Log.Error(err, "Cannot sweep the shared cluster")
		}
		pause := min(soon, s.Interval)
		if finished {
			pause, soon = s.Interval, time.Second
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

// sweep reports whether nothing is left to wait for.
func (s *Sweeper) sweep(ctx context.Context) (finished bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, sweepTimeout)
	defer cancel()
	if err := s.Prepare(ctx); err != nil {
		return false, err
	}
	inv, err := s.takeInventory(ctx)
	if err != nil {
		return false, err
	}
	orphans, awaited, spared := inv.classify(s.Origin, time.Now())
	s.report(spared)

	var errs []error
	for _, obj := range orphans {
		if obj.GetDeletionTimestamp() != nil {
			continue
		}
		kind := kindOf(obj)
		switch err := s.Client.Delete(ctx, obj, objects.LockedDelete(obj)...); {
		case err == nil:
			sweptObjects.WithLabelValues(kind).Inc()
			s.Log.Info("Swept an object whose original is gone",
				"kind", kind, "object", client.ObjectKeyFromObject(obj).String())
		case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
			errs = append(errs, err)
		}
	}
	return len(orphans)+len(awaited) == 0, errors.Join(errs...)
}

func (s *Sweeper) report(spared []client.Object) {
	sparedObjects.WithLabelValues(s.Origin.Name).Set(float64(len(spared)))
	if len(spared) > 0 && len(spared) != s.spared {
		s.Log.Error(errors.New("kube-system UID mismatch"),
			"Not sweeping objects that bear this cluster's name but not its UID. Does another cluster use the same "+
				"--cluster-name, or is the kubeconfig wrong?",
			"cluster", s.Origin.Name, "uid", string(s.Origin.UID), "count", len(spared),
			"example", client.ObjectKeyFromObject(spared[0]).String(), "exampleUID", string(protocol.Signer(spared[0])))
	}
	s.spared = len(spared)
}

// takeInventory lists the shared cluster first: an original is older than its copy,
// so if it is not in the later list, it has gone. Anchors come before the copies that they own.
func (s *Sweeper) takeInventory(ctx context.Context) (*inventory, error) {
	inv := newInventory()
	shared, tenant := s.Shared, s.Tenant
	sets := v1alpha1.GroupVersion.WithKind(protocol.SetKind)
	ours := func(into *[]client.Object) func(client.Object) {
		return func(obj client.Object) {
			for _, owner := range obj.GetOwnerReferences() {
				inv.owners.Insert(owner.UID)
			}
			if protocol.Mark(obj, protocol.UpstreamCluster) == s.Origin.Mark() && protocol.IsCopy(obj) {
				*into = append(*into, obj)
			}
		}
	}
	for _, step := range []struct {
		reader    client.Reader
		list      client.ObjectList
		namespace string
		visit     func(client.Object)
	}{
		{shared, metadataOf(corev1.SchemeGroupVersion.WithKind("ConfigMap")), "", ours(&inv.anchors)},
		{shared, &corev1.ConfigMapList{}, s.AccountingNamespace, func(obj client.Object) {
			inv.claims = append(inv.claims, obj.(*corev1.ConfigMap))
		}},
		{shared, &v1alpha1.DNSZoneList{}, "", ours(&inv.copies)},
		{shared, metadataOf(sets), "", ours(&inv.copies)},
		{shared, metadataOf(corev1.SchemeGroupVersion.WithKind("Namespace")), "", func(obj client.Object) {
			inv.sharedNamespaces.Insert(obj.GetName())
		}},
		{tenant, metadataOf(corev1.SchemeGroupVersion.WithKind("Namespace")), "", inv.seeNamespace},
		{tenant, &v1alpha1.DNSZoneList{}, "", inv.seeOriginal},
		{tenant, metadataOf(sets), "", inv.seeOriginal},
	} {
		if err := s.each(ctx, step.reader, step.list, step.namespace, step.visit); err != nil {
			return nil, err
		}
	}
	if uid, err := protocol.ClusterUID(ctx, tenant); err != nil {
		return nil, err
	} else if uid != s.Origin.UID {
		return nil, errReplaced
	}
	return inv, nil
}

func metadataOf(kind schema.GroupVersionKind) client.ObjectList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return list
}

// each visits every object of a kind, page by page. The objects know their kind, and lack managedFields.
func (s *Sweeper) each(
	ctx context.Context, reader client.Reader, empty client.ObjectList, namespace string, visit func(client.Object),
) error {
	kind, err := s.Client.GroupVersionKindFor(empty)
	if err != nil {
		return err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		err := reader.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next))
		if err != nil {
			return fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			obj := item.(client.Object)
			obj.GetObjectKind().SetGroupVersionKind(kind)
			obj.SetManagedFields(nil)
			visit(obj)
			return nil
		})
		next = page.GetContinue()
		if err != nil || next == "" {
			return err
		}
	}
}
