package zonefile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const (
	// MaxName leaves room for the suffixes of the record sets' names.
	MaxName = 200

	// A record set is full at either of these. kubectl apply stores a copy of it in an annotation, of at most 256 KiB.
	fullEntries = 1000
	fullSize    = 200 << 10
)

// Options say what a file does not.
type Options struct {
	// Name is the DNSZone's. The default is made of the domain.
	Name      string
	Namespace string
	Class     string
	// ClassNameservers leaves out the SOA and NS of the apex, so that the zone gets those of its class.
	ClassNameservers bool
}

// Objects returns the DNSZone, and a record set for each type or as many as its entries need.
func (z *Zone) Objects(opts Options) (*v1alpha1.DNSZone, []*v1alpha1.DNSRecordSet) {
	zone := &v1alpha1.DNSZone{
		ObjectMeta: metav1.ObjectMeta{Namespace: opts.Namespace, Name: cmp.Or(opts.Name, objectName(z.Domain))},
		Spec:       v1alpha1.DNSZoneSpec{DomainName: z.Domain, DNSZoneClassName: opts.Class},
	}
	var sets []*v1alpha1.DNSRecordSet
	series := map[string]*setSeries{}
	for _, r := range z.rrsets {
		if r.isApex() && opts.ClassNameservers {
			continue
		}
		// The apex gets the names of the replicator's defaults, and so takes their place.
		name := zone.Name + "-" + strings.ToLower(string(r.key.Type))
		if r.key.Type == v1alpha1.TypeNS && !r.isApex() {
			name = zone.Name + "-delegations"
		}
		if series[name] == nil {
			series[name] = &setSeries{}
		}
		s, size := series[name], encodedSize(r.entries)
		if s.last == nil || len(s.last.Spec.Records)+len(r.entries) > fullEntries || s.size+size > fullSize {
			sets = append(sets, s.next(zone, name, r.key.Type))
		}
		s.last.Spec.Records, s.size = append(s.last.Spec.Records, r.entries...), s.size+size
	}
	return zone, sets
}

// A setSeries is the record sets that share a name, but for a number.
type setSeries struct {
	count int
	last  *v1alpha1.DNSRecordSet
	// size is that of the last one's entries.
	size int
}

func (s *setSeries) next(zone *v1alpha1.DNSZone, name string, recordType v1alpha1.RecordType) *v1alpha1.DNSRecordSet {
	s.count++
	if s.count > 1 {
		name = fmt.Sprintf("%s-%d", name, s.count)
	}
	s.size, s.last = 0, &v1alpha1.DNSRecordSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: zone.Namespace, Name: name},
		Spec: v1alpha1.DNSRecordSetSpec{
			DNSZoneRef: v1alpha1.ZoneReference{Name: zone.Name}, RecordType: recordType,
		},
	}
	return s.last
}

func encodedSize(entries []v1alpha1.RecordEntry) int {
	encoded, _ := json.Marshal(entries) // which holds only strings and numbers
	return len(encoded)
}

// objectName is the domain, if an object can have that name. Otherwise a hash keeps two domains apart.
func objectName(domain string) string {
	name := strings.NewReplacer("_", "", "/", "-").Replace(domain)
	if name == domain && len(name) <= MaxName {
		return name
	}
	const hashLength = len("-01234567")
	name = strings.TrimRight(name[:min(len(name), MaxName-hashLength)], ".-")
	return fmt.Sprintf("%s-%.4x", name, sha256.Sum256([]byte(domain)))
}
