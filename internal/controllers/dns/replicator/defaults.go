package replicator

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// DefaultRestoreDelay is how long a restored zone waits for its own SOA and NS record sets.
// It must end before the sweep deletes their copies, from which the defaults are then made.
const DefaultRestoreDelay = protocol.RestoreGrace / 2

// addDefaults creates the SOA and NS record sets that the apex lacks. They are the tenant's from
// then on, and are never updated. One that a restore may still bring is noted in found instead:
// a default would take its name, or outrank it.
func (r *replicator) addDefaults(
	ctx context.Context, p *converge.Pass, zone, replica *v1alpha1.DNSZone, found *zoneSummary,
) error {
	for _, spec := range records.Defaults(zone.Spec.DomainName, zone.Status.Nameservers) {
		if _, given := found.apex[spec.RecordType]; given {
			continue
		}
		former, err := apexCopy(ctx, p.In(r.downstream), replica, spec.RecordType)
		if err != nil {
			return err
		}
		left := zone.CreationTimestamp.Add(r.RestoreDelay).Sub(p.Now())
		switch {
		case left > 0 && (former != nil || isFromBackup(zone)):
			p.After(left)
			found.await(spec.RecordType)
		case former != nil && !slices.Contains(defaultNames(zone.Name, spec.RecordType), former.Name):
			p.After(r.SweepInterval)
			found.await(spec.RecordType)
		default:
			if err := r.addDefault(ctx, p, zone, asServed(spec, replica, former)); err != nil {
				return fmt.Errorf("adding the default %s: %w", spec.RecordType, err)
			}
		}
	}
	return nil
}

// asServed makes a default declare what is served, so that it changes no answer. former may be nil.
func asServed(
	spec v1alpha1.DNSRecordSetSpec, replica *v1alpha1.DNSZone, former *v1alpha1.DNSRecordSet,
) v1alpha1.DNSRecordSetSpec {
	if former != nil {
		return former.Spec
	}
	spec.DNSZoneRef.Name = replica.Name
	for _, served := range replica.Status.UndeclaredApex {
		if served.Type == string(spec.RecordType) {
			spec.Records = records.ApexEntries(served)
		}
	}
	return spec
}

func (r *replicator) addDefault(
	ctx context.Context, p *converge.Pass, zone *v1alpha1.DNSZone, spec v1alpha1.DNSRecordSetSpec,
) error {
	names := defaultNames(zone.Name, spec.RecordType)
	for _, name := range names {
		taken, err := dns.Get[v1alpha1.DNSRecordSet](ctx, p, zone.Namespace, name)
		if err != nil {
			return err
		}
		if taken != nil {
			sameRole := taken.Spec.DNSZoneRef == spec.DNSZoneRef && taken.Spec.RecordType == spec.RecordType
			if !dns.IsLive(taken) || sameRole && givesApex(zone.Spec.DomainName, taken) {
				return nil // its going or coming wakes us
			}
			continue
		}
		set := &v1alpha1.DNSRecordSet{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: zone.Namespace, Name: name,
			Labels: r.selectedLabels(zone), Finalizers: []string{v1alpha1.RecordSetFinalizer},
		}}
		dns.SetOwner(set, spec.DNSZoneRef, zone)
		if err := p.Create(ctx, set); err != nil {
			return err
		}
		zone.Status.RecordCount += int64(len(spec.Records))
		return nil
	}
	return converge.Stalled(v1alpha1.ReasonConflict, "other record sets have the names %s",
		strings.Join(names, " and "))
}

// defaultNames returns the usual name, if it is short enough, and one for when a tenant has taken that.
func defaultNames(zone string, recordType v1alpha1.RecordType) []string {
	suffix := "-" + strings.ToLower(string(recordType))
	spare := fmt.Sprintf("%s%s-%.4x", strings.TrimRight(zone[:min(len(zone), 200)], ".-"), suffix,
		sha256.Sum256([]byte(zone)))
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
