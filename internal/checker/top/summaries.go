package top

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
)

// summaryKinds are those in which the control plane sums up Pods. They change with each Pod, up and
// down, for as long as a rollout or a Job lasts. If there is a fault, it lies with what changes the Pods.
var summaryKinds = []schema.GroupKind{
	{Kind: "Endpoints"}, {Kind: "ReplicationController"}, {Kind: "ResourceQuota"},
	{Group: "apps", Kind: "DaemonSet"}, {Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "ReplicaSet"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "batch", Kind: "Job"}, {Group: "discovery.k8s.io", Kind: "EndpointSlice"},
	{Group: "policy", Kind: "PodDisruptionBudget"},
}

// followsPods reports whether these are the control plane's own writes to a summary.
func followsPods(object diagnose.Ref, writers, paths []string) bool {
	// Collisions mean that a webhook alters each ReplicaSet, and the Deployment makes one after another.
	return slices.Contains(summaryKinds, object.GroupKind()) && !slices.Contains(paths, ".status.collisionCount") &&
		len(writers) > 0 && !slices.ContainsFunc(writers, outsideControlPlane)
}

// outsideControlPlane judges a writer by its program, which an audit log follows with the user.
func outsideControlPlane(writer string) bool {
	program, _, _ := strings.Cut(writer, " (")
	return !slices.Contains([]string{"kube-controller-manager", "kube-apiserver", "k3s"}, program)
}

// withoutSummaries drops the churn of summaries. Their repeated requests stay as warnings, since the server may be
// refusing them.
func withoutSummaries(findings []diagnose.Finding) []diagnose.Finding {
	var kept, repeats []diagnose.Finding
	for _, f := range findings {
		switch {
		case !followsPods(f.Object, f.Writers, f.Paths):
			kept = append(kept, f)
		case f.Cause == diagnose.NoBackoff:
			f.Severity = diagnose.Warning
			f.Fix = "Kubernetes sends this request as Pods change. If it fails, kube-controller-manager's log says why."
			repeats = append(repeats, f)
		}
	}
	return append(kept, repeats...)
}
