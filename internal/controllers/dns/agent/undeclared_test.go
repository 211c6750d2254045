package agent

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

func TestPruningWaitsForRecordSetsAndForARestore(t *testing.T) {
	created := time.Unix(1_000_000, 0)
	for _, c := range []struct {
		prune     bool
		age, wait time.Duration
		want      records.Policy
	}{
		{age: 48 * time.Hour},
		{prune: true, age: 4 * time.Second, wait: 6 * time.Second},
		{prune: true, age: 23 * time.Hour, want: records.Policy{Prune: true}},
		{prune: true, age: 25 * time.Hour, want: records.Policy{Prune: true, Former: true}},
	} {
		zone := &v1alpha1.DNSZone{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)},
			Spec:       v1alpha1.DNSZoneSpec{Prune: c.prune},
		}
		if got, wait := policyFor(zone, created.Add(DefaultPruneDelay), created.Add(c.age)); got != c.want || wait != c.wait {
			t.Errorf("%+v: got %+v after %v", c, got, wait)
		}
	}
}
