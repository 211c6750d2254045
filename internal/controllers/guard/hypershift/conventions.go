package hypershift

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The kinds.
const (
	ClusterKind      = "HostedCluster"
	ControlPlaneKind = "HostedControlPlane"
	PoolKind         = "NodePool"
)

const (
	// ClusterAnnotation on a HostedControlPlane names its HostedCluster.
	ClusterAnnotation = "hypershift.openshift.io/cluster"
	// PoolAnnotation on a Cluster API object names its NodePool.
	PoolAnnotation = "hypershift.openshift.io/nodePool"
	// SpotSuffix follows the pool's name in that of its second MachineHealthCheck.
	SpotSuffix = "-spot"
)

// ParseKey reads the "namespace/name" of either annotation.
func ParseKey(value string) (key types.NamespacedName, ok bool) {
	key.Namespace, key.Name, _ = strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(key.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return types.NamespacedName{}, false
	}
	return key, true
}

// ControlPlaneKey returns where the HostedControlPlane of a cluster is. Two
// clusters can map to one namespace, so check [HostedControlPlane.Cluster].
func ControlPlaneKey(cluster types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{
		Namespace: cluster.Namespace + "-" + strings.ReplaceAll(cluster.Name, ".", "-"), Name: cluster.Name,
	}
}

// Cluster returns the HostedCluster that the control plane names, provided that
// it is where that cluster's control plane would be.
func (c *HostedControlPlane) Cluster() (types.NamespacedName, bool) {
	key, ok := ParseKey(c.Annotations[ClusterAnnotation])
	if !ok || ControlPlaneKey(key) != (types.NamespacedName{Namespace: c.Namespace, Name: c.Name}) {
		return types.NamespacedName{}, false
	}
	return key, true
}

// Cluster returns the pool's HostedCluster.
func (p *NodePool) Cluster() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Spec.ClusterName}
}

// PausedUntil is a boolean or an RFC 3339 time.
type PausedUntil string

// At reports whether the pause is in force, and when it ends if it does so by
// itself. A value that is not [PausedUntil.Valid] pauses nothing.
func (p PausedUntil) At(now time.Time) (paused bool, ends time.Time) {
	if paused, err := strconv.ParseBool(string(p)); err == nil {
		return paused, time.Time{}
	}
	if ends, err := time.Parse(time.RFC3339, string(p)); err == nil && now.Before(ends) {
		return true, ends
	}
	return false, time.Time{}
}

// Valid reports whether the value is empty or parses. The CRDs admit more.
func (p PausedUntil) Valid() bool {
	_, notBool := strconv.ParseBool(string(p))
	_, notTime := time.Parse(time.RFC3339, string(p))
	return p == "" || notBool == nil || notTime == nil
}

var separators = regexp.MustCompile(`[^A-Za-z0-9]+`)

// NewIdentity returns IDs of the form that HyperShift gives a cluster. They are as
// random as its UID, from which they come, so that a plan shows what will be minted.
func (c *HostedCluster) NewIdentity() Identity {
	const maxStem, suffixLength = 21, 5
	stem := separators.ReplaceAllString(c.Name, "-")
	sum := sha256.Sum256([]byte("infraID " + c.UID))
	suffix := rand.SafeEncodeString(base32.StdEncoding.EncodeToString(sum[:])[:suffixLength])
	return Identity{
		InfraID:   strings.TrimRight(stem[:min(len(stem), maxStem)], "-") + "-" + suffix,
		ClusterID: uuid.NewHash(sha256.New(), uuid.Nil, []byte(c.UID), 4).String(),
	}
}
