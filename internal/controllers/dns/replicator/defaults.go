package replicator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// addDefaults creates the SOA and NS record sets that the apex lacks. They are the tenant's from
// then on, and are never updated. They declare what is served, so that they change no answer.
func (r *replicator) addDefaults(ctx context.Context, p *converge.Pass, zone, replica *v1alpha1.DNSZone, found zoneSummary) error {
	for _, spec := range records.Defaults(zone.Spec.DomainName, zone.Status.Nameservers) {
		if _, given := found.apex[spec.RecordType]; given {
			continue
		}
		spec.DNSZoneRef.Name = zone.Name
		for _, served := range replica.Status.UndeclaredApex {
			if served.Type == string(spec.RecordType) {
				spec.Records = records.ApexEntries(served)
			}
		}
		former, err := apexCopy(ctx, p.In(r.downstream), replica, spec.RecordType)
		switch {
		case err != nil:
			return err
		case former == nil:
		case slices.Contains(defaultNames(zone.Name, spec.RecordType), former.Name):
			spec.Records = former.Spec.Records
		default: // the tenant's own, which a default would outrank once it is back
			p.After(r.SweepInterval)
			continue
		}
		if err := r.addDefault(ctx, p, zone, spec); err != nil {
			return fmt.Errorf("adding the default %s: %w", spec.RecordType, err)
		}
	}
	return nil
}

// apexCopy returns the copy that gives a zone its SOA or NS while a restore has yet to bring back its original.
// The zones' cache holds no copies of record sets, since they are needed only here.
func apexCopy(ctx context.Context, shared *converge.Pass, replica *v1alpha1.DNSZone, recordType v1alpha1.RecordType) (*v1alpha1.DNSRecordSet, error) {
	if replica.Annotations[protocol.UpstreamRestored] == "" {
		return nil, nil
	}
	var copies v1alpha1.DNSRecordSetList
	err := shared.Live().List(ctx, &copies, client.InNamespace(replica.Namespace),
		client.MatchingFields{"spec.dnsZoneRef.name": replica.Name, "spec.recordType": string(recordType)})
	for i := range copies.Items {
		if set := &copies.Items[i]; isLive(set) && givesApex(replica.Spec.DomainName, set) && protocol.Created(set).Before(protocol.Created(replica)) {
			return set, nil
		}
	}
	return nil, err
}

func (r *replicator) addDefault(ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone, spec v1alpha1.DNSRecordSetSpec) error {
	names := defaultNames(zone.Name, spec.RecordType)
	for _, name := range names {
		var set v1alpha1.DNSRecordSet
		if err := find(ctx, p, zone.Namespace, name, &set); err != nil {
			return err
		}
		if exists(&set) {
			if !isLive(&set) || set.Spec.DNSZoneRef == spec.DNSZoneRef && set.Spec.RecordType == spec.RecordType && givesApex(zone.Spec.DomainName, &set) {
				return nil // its going or coming wakes us
			}
			continue
		}
		set.Spec, set.Finalizers, set.Labels = spec, []string{v1alpha1.RecordSetFinalizer}, r.selectedLabels(zone)
		setOwner(&set, zone)
		if err := p.Create(ctx, &set); err != nil {
			return err
		}
		zone.Status.RecordCount += int64(len(spec.Records))
		return nil
	}
	return converge.Stalled(v1alpha1.ReasonConflict, "other record sets have the names %s", strings.Join(names, " and "))
}

// defaultNames returns the usual name, if it is short enough, and one for when a tenant has taken that.
func defaultNames(zone string, recordType v1alpha1.RecordType) []string {
	suffix := "-" + strings.ToLower(string(recordType))
	spare := fmt.Sprintf("%s%s-%.4x", strings.TrimRight(zone[:min(len(zone), 200)], ".-"), suffix, sha256.Sum256([]byte(zone)))
	if len(zone+suffix) > validation.DNS1123SubdomainMaxLength {
		return []string{spare}
	}
	return []string{zone + suffix, spare}
}

// selectedLabels returns the zone's labels that our selector looks at, so that we handle what we create.
func (r *replicator) selectedLabels(zone *v1alpha1.DNSZone) map[string]string {
	selected := map[string]string{}
	requirements, _ := r.Selector.Requirements()
	for _, requirement := range requirements {
		if value, ok := zone.Labels[requirement.Key()]; ok {
			selected[requirement.Key()] = value
		}
	}
	return selected
}
