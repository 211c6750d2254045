// Package protocol holds the marks and names of what a replicator keeps in the shared cluster.
package protocol

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The annotations that say where a copy came from. Datum's operator uses the same
// ones, and once stored them as labels.
const (
	UpstreamCluster   = "meta.datumapis.com/upstream-cluster-name"
	UpstreamGroup     = "meta.datumapis.com/upstream-group"
	UpstreamKind      = "meta.datumapis.com/upstream-kind"
	UpstreamName      = "meta.datumapis.com/upstream-name"
	UpstreamNamespace = "meta.datumapis.com/upstream-namespace"
)

// Settle's own annotations.
const (
	// Format is the version of the annotations below.
	Format        = "settle.dev/dns-format"
	CurrentFormat = "v1"
	// UpstreamClusterUID is the upstream's [ClusterUID].
	UpstreamClusterUID = "settle.dev/upstream-cluster-uid"
	// UpstreamCreated is when the original was created. Copies may be made in any order.
	UpstreamCreated = "settle.dev/upstream-created"
	// UpstreamRestored is "true" on a copy that has outlived an earlier original.
	UpstreamRestored = "settle.dev/upstream-restored"
)

// Identity is an annotation on a tenant's zone: the format, its domain and its UID. A zone
// that bears another UID than its own has come from a backup.
const Identity = "settle.dev/dns-identity"

// The kinds that are copied.
const (
	ZoneKind = "DNSZone"
	SetKind  = "DNSRecordSet"
)

// AnchorPrefix begins the name of a ConfigMap that Datum's operator has made the owner of a copy.
const AnchorPrefix = "anchor-"

// CopiesOnly is a label on a Namespace. It tells the agent that the cluster also
// plays the tenant's part, so that only copies are to be served.
const CopiesOnly = "settle.dev/dns-copies-only"

// RestoreGrace is how long after an object has come back the rest of its restore is waited for.
const RestoreGrace = 24 * time.Hour

// ClusterUID identifies a cluster by its kube-system Namespace. Unlike a name, that cannot be reused.
func ClusterUID(ctx context.Context, reader client.Reader) (types.UID, error) {
	var system corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
		return "", fmt.Errorf("identifying a cluster by its kube-system Namespace: %w", err)
	}
	return system.UID, nil
}

const namespacePrefix = "ns-"

var copyNamespace = regexp.MustCompile(`^` + namespacePrefix + `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// CopyNamespace returns where the copies from the Namespace with this UID live.
func CopyNamespace(uid types.UID) string { return namespacePrefix + string(uid) }

// IsCopy reports whether a replicator made obj. Annotations alone do not say so,
// since a tenant can set them.
func IsCopy(obj metav1.Object) bool {
	namespace := obj.GetNamespace()
	return strings.HasPrefix(namespace, namespacePrefix) &&
		(Mark(obj, UpstreamCluster) != "" || copyNamespace.MatchString(namespace))
}

// Mark returns an annotation of a copy, or the label that stood in its place.
func Mark(obj metav1.Object, key string) string {
	return cmp.Or(obj.GetAnnotations()[key], obj.GetLabels()[key])
}

// Created returns when obj was created, or its original if it is a copy.
func Created(obj metav1.Object) time.Time {
	if created, err := time.Parse(time.RFC3339, obj.GetAnnotations()[UpstreamCreated]); err == nil && IsCopy(obj) {
		return created
	}
	return obj.GetCreationTimestamp().Time
}
