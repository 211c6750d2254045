package replicator

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

// markIdentity writes a zone's UID into it, so that a backup of it can be told from a new zone.
// A former UID stays until the zone has its SOA and NS again.
func markIdentity(zone *v1alpha1.DNSZone, found zoneSummary) {
	_, soa := found.apex[v1alpha1.TypeSOA]
	_, ns := found.apex[v1alpha1.TypeNS]
	if !isFromBackup(zone) || soa && ns {
		metav1.SetMetaDataAnnotation(&zone.ObjectMeta, protocol.Identity, identityPrefix(zone)+string(zone.UID))
	}
}

// identityPrefix holds the domain, since a manifest that was copied to make another zone is no backup.
func identityPrefix(zone *v1alpha1.DNSZone) string {
	return protocol.CurrentFormat + " " + zone.Spec.DomainName + " "
}

func isFromBackup(zone *v1alpha1.DNSZone) bool {
	uid, marked := strings.CutPrefix(zone.Annotations[protocol.Identity], identityPrefix(zone))
	return marked && uid != string(zone.UID)
}

// apexCopy returns the copy that gives a zone its SOA or NS while a restore has yet to bring back its original.
// The zones' cache holds no copies of record sets, since they are needed only here.
func apexCopy(
	ctx context.Context, shared *converge.Pass, replica *v1alpha1.DNSZone, recordType v1alpha1.RecordType,
) (*v1alpha1.DNSRecordSet, error) {
	if replica.Annotations[protocol.UpstreamRestored] == "" {
		return nil, nil
	}
	var copies v1alpha1.DNSRecordSetList
	err := shared.Live().List(ctx, &copies, client.InNamespace(replica.Namespace),
		client.MatchingFields{"spec.dnsZoneRef.name": replica.Name, "spec.recordType": string(recordType)})
	if apierrors.IsBadRequest(err) { // Kubernetes 1.30 cannot select custom resources by their fields
		err = shared.Live().List(ctx, &copies, client.InNamespace(replica.Namespace))
	}
	for i := range copies.Items {
		set := &copies.Items[i]
		if set.Spec.DNSZoneRef.Name != replica.Name || set.Spec.RecordType != recordType {
			continue
		}
		fromBefore := protocol.Created(set).Before(protocol.Created(replica))
		if dns.IsLive(set) && givesApex(replica.Spec.DomainName, set) && fromBefore {
			return set, nil
		}
	}
	return nil, err
}
