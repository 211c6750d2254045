package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	dnsv1alpha1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/quota"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A gatheredZone is a zone with all that the agent would read for it, once the files are applied.
type gatheredZone struct {
	zone        *dnsv1alpha1.DNSZone
	sources     []records.Source
	nameservers []string
	remarks     []string
	// pastLimit is what a record set is told that exceeds the limit of entries.
	pastLimit string
}

// dnsObjects are those of the cluster, if there is one, with those of the files in their place.
type dnsObjects struct {
	classes map[string]*dnsv1alpha1.DNSZoneClass
	zones   map[client.ObjectKey]*dnsv1alpha1.DNSZone
	sets    map[client.ObjectKey]*dnsv1alpha1.DNSRecordSet
}

// gatherZones returns the zones that the files have or change, sorted by domain.
func gatherZones(ctx context.Context, in planInput, maxEntries int) ([]gatheredZone, error) {
	all := dnsObjects{
		classes: map[string]*dnsv1alpha1.DNSZoneClass{},
		zones:   map[client.ObjectKey]*dnsv1alpha1.DNSZone{},
		sets:    map[client.ObjectKey]*dnsv1alpha1.DNSRecordSet{},
	}
	if in.cluster != nil {
		if err := all.readCluster(ctx, in); err != nil {
			return nil, fmt.Errorf("reading the cluster's DNS objects: %w", err)
		}
	}
	touched, err := all.apply(in)
	if err != nil {
		return nil, err
	}
	sources := all.sourcesByZone(maxEntries)
	byDomain := map[string]gatheredZone{}
	for _, key := range slices.SortedFunc(maps.Keys(touched), func(a, b client.ObjectKey) int {
		return cmp.Compare(a.String(), b.String())
	}) {
		z := gatheredZone{zone: all.zones[key], sources: sources[key], pastLimit: quota.NewMeter(maxEntries).Refusal()}
		spec := z.zone.Spec
		if rival, twice := byDomain[spec.DomainName]; twice {
			return nil, fmt.Errorf("the DNSZones %s and %s both have the domain %s, and only one would get it",
				client.ObjectKeyFromObject(rival.zone), key, spec.DomainName)
		}
		z.nameservers, z.remarks = z.classNameservers(all.classes[spec.DNSZoneClassName])
		byDomain[spec.DomainName] = z
	}
	return slices.SortedFunc(maps.Values(byDomain), func(a, b gatheredZone) int {
		return cmp.Compare(a.zone.Spec.DomainName, b.zone.Spec.DomainName)
	}), nil
}

func (all dnsObjects) sourcesByZone(maxEntries int) map[client.ObjectKey][]records.Source {
	byNamespace := map[string][]dnsv1alpha1.DNSRecordSet{}
	for _, set := range all.sets {
		byNamespace[set.Namespace] = append(byNamespace[set.Namespace], *set)
	}
	sources := map[client.ObjectKey][]records.Source{}
	for _, tenant := range byNamespace {
		exceeding := quota.Exceeding(maxEntries, tenant)
		for i := range tenant {
			source, zone := records.SourceOf(&tenant[i]), zoneOf(&tenant[i])
			source.Frozen = exceeding[source.Name]
			sources[zone] = append(sources[zone], source)
		}
	}
	return sources
}

func zoneOf(set *dnsv1alpha1.DNSRecordSet) client.ObjectKey {
	return client.ObjectKey{Namespace: set.Namespace, Name: set.Spec.DNSZoneRef.Name}
}

// readCluster reads the classes, and the namespaces that the files name.
func (all dnsObjects) readCluster(ctx context.Context, in planInput) error {
	var classes dnsv1alpha1.DNSZoneClassList
	if err := in.cluster.List(ctx, &classes); err != nil {
		return err
	}
	for i, class := range classes.Items {
		all.classes[class.Name] = &classes.Items[i]
	}
	namespaces := sets.New[string]()
	for _, doc := range in.own {
		if doc.GVK.Kind != "DNSZoneClass" {
			namespaces.Insert(namespaceOf(doc))
		}
	}
	for _, namespace := range sets.List(namespaces) {
		var zones dnsv1alpha1.DNSZoneList
		var recordSets dnsv1alpha1.DNSRecordSetList
		for _, list := range []client.ObjectList{&zones, &recordSets} {
			if err := in.cluster.List(ctx, list, client.InNamespace(namespace)); err != nil {
				return err
			}
		}
		for i := range zones.Items {
			all.zones[client.ObjectKeyFromObject(&zones.Items[i])] = &zones.Items[i]
		}
		for i := range recordSets.Items {
			all.sets[client.ObjectKeyFromObject(&recordSets.Items[i])] = &recordSets.Items[i]
		}
	}
	return nil
}

// apply adds the objects of the files, and returns the zones that they touch.
func (all dnsObjects) apply(in planInput) (sets.Set[client.ObjectKey], error) {
	touched, now := sets.New[client.ObjectKey](), metav1.NewTime(time.Now())
	for i, doc := range in.own {
		key := client.ObjectKey{Namespace: namespaceOf(doc), Name: doc.Name}
		switch obj := in.objects[i].(type) {
		case *dnsv1alpha1.DNSZoneClass:
			all.classes[obj.Name] = obj
		case *dnsv1alpha1.DNSZone:
			if stored := all.zones[key]; stored != nil && stored.Spec.DomainName != obj.Spec.DomainName {
				return nil, doc.Errorf("it has the domain %s in the cluster, which cannot be changed",
					stored.Spec.DomainName)
			}
			obj.Namespace, all.zones[key] = key.Namespace, obj
			touched.Insert(key)
		case *dnsv1alpha1.DNSRecordSet:
			if stored := all.sets[key]; stored != nil {
				obj.CreationTimestamp = stored.CreationTimestamp
				if all.zones[zoneOf(stored)] != nil {
					touched.Insert(zoneOf(stored)) // which it may be leaving
				}
			} else if obj.CreationTimestamp.IsZero() {
				obj.CreationTimestamp = now
			}
			obj.Namespace, all.sets[key] = key.Namespace, obj
			touched.Insert(zoneOf(obj))
		}
	}
	for i, doc := range in.own {
		if set, ok := in.objects[i].(*dnsv1alpha1.DNSRecordSet); ok && all.zones[zoneOf(set)] == nil {
			return nil, doc.Errorf("there is no DNSZone %s; add it to the files, or name its cluster with --kubeconfig",
				zoneOf(set))
		}
	}
	return touched, nil
}
