package protocol

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// An Origin is the tenant cluster, as the shared cluster knows it.
type Origin struct {
	Name string
	UID  types.UID
}

// Mark is the value of the UpstreamCluster annotation.
func (o Origin) Mark() string { return "cluster-" + strings.ReplaceAll(o.Name, "/", "_") }

// Sign adds the proof that this very cluster made obj.
func (o Origin) Sign(obj *metav1.ObjectMeta) {
	metav1.SetMetaDataAnnotation(obj, Format, CurrentFormat)
	metav1.SetMetaDataAnnotation(obj, UpstreamClusterUID, string(o.UID))
}

// Signer returns the UID of the cluster that signed obj, if any did.
func Signer(obj metav1.Object) types.UID {
	return types.UID(obj.GetAnnotations()[UpstreamClusterUID])
}

// Annotate gives a copy the annotations of its origin. Those of other writers stay, or the two would fight.
func (o Origin) Annotate(replica *metav1.ObjectMeta, kind string, original metav1.Object) {
	ours := metav1.ObjectMeta{Annotations: map[string]string{
		UpstreamCluster:   o.Mark(),
		UpstreamGroup:     v1alpha1.GroupVersion.Group,
		UpstreamKind:      kind,
		UpstreamName:      original.GetName(),
		UpstreamNamespace: original.GetNamespace(),
		UpstreamCreated:   original.GetCreationTimestamp().UTC().Format(time.RFC3339),
	}}
	if Outlived(replica, original) {
		ours.Annotations[UpstreamRestored] = "true"
	}
	o.Sign(&ours)
	for key, value := range ours.Annotations {
		metav1.SetMetaDataAnnotation(replica, key, value)
		delete(replica.Labels, key)
	}
}

// Outlived reports whether a copy was made of an earlier object of the original's name.
func Outlived(replica, original metav1.Object) bool {
	return replica.GetAnnotations()[UpstreamCreated] != "" && original.GetCreationTimestamp().After(Created(replica))
}
