package sweep

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/protocol"
)

func TestSweepNeedsProof(t *testing.T) {
	us := protocol.Origin{Name: "eu", UID: "our-uid"}
	signed := func(uid types.UID, namespace, name string) metav1.ObjectMeta {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		if uid != "" {
			protocol.Origin{UID: uid}.Sign(&meta)
		}
		metav1.SetMetaDataAnnotation(&meta, protocol.UpstreamNamespace, "team")
		return meta
	}
	zone := func(meta metav1.ObjectMeta, domain string) *v1alpha1.DNSZone {
		return &v1alpha1.DNSZone{ObjectMeta: meta, Spec: v1alpha1.DNSZoneSpec{DomainName: domain}}
	}
	claim := func(uid types.UID, domain, owner string) *corev1.ConfigMap {
		return &corev1.ConfigMap{ObjectMeta: signed(uid, "accounting", domain), Data: map[string]string{"owner": owner}}
	}
	future := zone(signed(us.UID, "ns-1", "gone"), "")
	future.Annotations[protocol.Format] = "v2"

	for rule, c := range map[string]struct {
		obj  client.Object
		want string
	}{
		"a copy with an original":               {zone(signed(us.UID, "ns-1", "live"), "live.test"), "kept"},
		"a copy without":                        {zone(signed(us.UID, "ns-1", "gone"), ""), "swept"},
		"a copy from an earlier namespace":      {zone(signed(us.UID, "ns-0", "live"), ""), "swept"},
		"a copy from another cluster's UID":     {zone(signed("their-uid", "ns-1", "gone"), ""), "spared"},
		"a copy in a later format":              {future, "spared"},
		"an unsigned copy in our namespace":     {zone(signed("", "ns-1", "gone"), ""), "swept"},
		"an unsigned copy elsewhere":            {zone(signed("", "ns-0", "gone"), ""), "spared"},
		"a claim with a zone":                   {claim(us.UID, "live.test", "eu/team/live"), "kept"},
		"a claim whose zone has another domain": {claim(us.UID, "old.test", "eu/team/live"), "swept"},
		"a claim that a copy still stands on":   {claim(us.UID, "going.test", "eu/team/going"), "kept"},
		"a claim of the cluster eu/1":           {claim("their-uid", "x.test", "eu/1/team/gone"), "kept"},
		"an unsigned claim of an unknown team":  {claim("", "x.test", "eu/strangers/gone"), "spared"},
	} {
		inv := newInventory()
		inv.sharedNamespaces.Insert("ns-0", "ns-1")
		inv.seeNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "1"}})
		inv.seeOriginal(zone(metav1.ObjectMeta{Namespace: "team", Name: "live"}, "live.test"))
		inv.copies = append(inv.copies, zone(signed(us.UID, "ns-1", "going"), "going.test"))
		if claim, ok := c.obj.(*corev1.ConfigMap); ok {
			inv.claims = append(inv.claims, claim)
		} else {
			inv.copies = append(inv.copies, c.obj)
		}

		got := "kept"
		switch orphans, _, spared := inv.classify(us, time.Now()); {
		case len(spared) > 0:
			got = "spared"
		case len(orphans) > 1: // beside the copy that is going
			got = "swept"
		}
		if got != c.want {
			t.Errorf("%s is %s, want %s", rule, got, c.want)
		}
	}
}
