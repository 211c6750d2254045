// Package records holds the marks and records that the guards store in a cluster.
//
// The admission policies read what changes from the metadata of Namespaces. A ConfigMap
// would not do: as a parameter it freezes once its last binding has been removed.
package records

// Format is the version of all that is stored.
const Format = "v1"

// The labels and annotations of Namespaces.
const (
	// BreakGlassLabel, set by a person, exempts a namespace from every policy.
	BreakGlassLabel = "settle.dev/break-glass"
	// ControlPlaneLabel marks the control-plane namespace of a guarded cluster. Its value is [Format].
	ControlPlaneLabel = "settle.dev/guarded-control-plane"

	// InfraIDPrefix and ClusterIDPrefix, followed by a HostedCluster's name, are
	// annotations that hold the [Value] of its ID.
	InfraIDPrefix   = "infra-id.settle.dev/"
	ClusterIDPrefix = "cluster-id.settle.dev/"
	// IDsRecordedInAnnotation holds the [Value] of the Namespace's UID. Another UID shows a restore.
	IDsRecordedInAnnotation = "settle.dev/ids-recorded-in"
	// InfraIDConflictPrefix and ClusterIDConflictPrefix likewise note a restore that was refused.
	InfraIDConflictPrefix   = "infra-id-conflict.settle.dev/"
	ClusterIDConflictPrefix = "cluster-id-conflict.settle.dev/"

	// OverLimitAnnotation and DeletingAnnotation hold [Refusals].
	OverLimitAnnotation = "settle.dev/pools-over-limit"
	DeletingAnnotation  = "settle.dev/pools-deleting"
	// DeletingObjectsAnnotation holds [Deletions].
	DeletingObjectsAnnotation = "settle.dev/pools-deleting-objects"
)

// The marks on other objects.
const (
	// PauseMark is the value that marks a pause as ours; Cluster API goes by presence.
	// A second annotation could be parted from the pause: a running MachineDeployment
	// copies its annotations to its MachineSets, and takes them away again.
	PauseMark = "settle.dev/" + Format
	// ConflictPauseAnnotation marks a HostedCluster that we paused. It holds the
	// [Value] of the pausedUntil that the cluster had before.
	ConflictPauseAnnotation = "settle.dev/paused-on-conflict"

	// QuotaName is that of our ResourceQuota, which has QuotaLabel with the value [Format].
	QuotaName  = "settle-machines"
	QuotaLabel = "settle.dev/machine-quota"
)

// Value returns the stored form of a value.
func Value(value string) string { return Format + ":" + value }
