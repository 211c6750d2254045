package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/converge"
)

// The reasons of findings that need a person. Each is also a condition, which is
// present while there is such a finding.
const (
	IdentityConflict       = "IdentityConflict"
	ControlPlaneUnverified = "ControlPlaneUnverified"
	MachineLimitExceeded   = "MachineLimitExceeded"
	QuotaFull              = "QuotaFull"
	MachineChurn           = "MachineChurn"
	DeletionHeldUp         = "DeletionHeldUp"
	CountUnknown           = "CountUnknown"
	InvalidPause           = "InvalidPause"
	PauseContested         = "PauseContested"
	PoolMissing            = "PoolMissing"
	BreakGlass             = "BreakGlass"
)

// Overlap is the condition of a guard that shares a section and a namespace with another.
const Overlap = "Overlap"

// The reasons of findings that inform.
const (
	PoolPaused   = "PoolPaused"
	PoolDeleting = "PoolDeleting"
	WouldRestore = "WouldRestore"
	WouldMint    = "WouldMint"
	WouldPause   = "WouldPause"
	WouldDelete  = "WouldDelete"
)

// The reasons of actions.
const (
	Restored        = "Restored"
	Minted          = "Minted"
	Paused          = "Paused"
	Unpaused        = "Unpaused"
	Deleted         = "Deleted"
	MachinesRefused = "MachinesRefused"
	MachinesAllowed = "MachinesAllowed"
)

// ClusterGuardStatus says what was found and done.
type ClusterGuardStatus struct {
	converge.Status `json:",inline"`

	// Summary counts what the guard covers.
	// +optional
	Summary *Summary `json:"summary,omitempty"`

	// Policies are the guard's ValidatingAdmissionPolicies. Each has a binding of the same name.
	// +optional
	// +listType=atomic
	Policies []Policy `json:"policies,omitempty"`

	// Findings are what holds now, the most urgent first. At most 100 are listed.
	// +optional
	// +listType=atomic
	Findings []Note `json:"findings,omitempty"`

	// RecentActions are the last 20 things that the guard did, the oldest first.
	// +optional
	// +listType=atomic
	RecentActions []Action `json:"recentActions,omitempty"`
}

// Summary counts what a guard covers.
type Summary struct {
	// HostedClusters is the number whose identity is guarded.
	HostedClusters int32 `json:"hostedClusters"`
	// Pools is the number of guarded NodePools, and of MachineDeployments and MachineSets that belong to no other pool.
	Pools int32 `json:"pools"`
	// Findings is the number of findings, listed or not.
	Findings int32 `json:"findings"`
}

// PolicyState is what a dry run showed of a policy.
type PolicyState string

// The states of a policy.
const (
	Proven   PolicyState = "Proven"
	Unproven PolicyState = "Unproven"
	Untried  PolicyState = "Untried"
)

// Policy is the state of one admission policy.
type Policy struct {
	// Name is the name of the policy and of its binding.
	Name string `json:"name"`
	// State is Proven if the policy refused a dry run, Unproven if it did not, and
	// Untried until there is a HostedControlPlane to try it on.
	State PolicyState `json:"state"`
	// Proof identifies the versions of the policy and binding that were proven.
	// +optional
	Proof string `json:"proof,omitempty"`
}

// Note is a statement about one object.
type Note struct {
	// Reason classifies the statement in one CamelCase word.
	Reason string `json:"reason"`
	// Kind is the object's kind.
	Kind string `json:"kind"`
	// Namespace is the object's namespace, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name"`
	// Message gives the details.
	Message string `json:"message"`
}

// Action is something that a guard did.
type Action struct {
	// Time is when it was done.
	Time metav1.Time `json:"time"`

	Note `json:",inline"`
}
