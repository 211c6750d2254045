package agent

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

func TestAStatusListsAsManyNamesAsFit(t *testing.T) {
	const all, etcdLimit, annotations = v1alpha1.MaxRecords, 1536 << 10, 256 << 10
	for rule, c := range map[string]struct {
		specSize        int
		reason, message string
		least, most     int
	}{
		"every name of an ordinary record set": {specSize: 200 << 10, least: all, most: all},
		"none that is served, if not all fit":  {specSize: 1000 << 10},
		"refusals whose words grow as JSON": {reason: "InvalidRecord", message: strings.Repeat("<", 999), least: 100,
			most: all},
		"refusals of PowerDNS": {reason: "PDNSError", message: strings.Repeat("<", 999), least: 100,
			most: all},
		"none at all beside the largest spec": {specSize: 1260 << 10, reason: "NotOwner", message: "x"},
	} {
		o := outcome{specSize: c.specSize}
		for i := range all {
			o.names = append(
				o.names,
				records.NameResult{Name: fmt.Sprintf("%060d", i), Reason: c.reason, Message: c.message},
			)
		}
		set := &v1alpha1.DNSRecordSet{}
		set.Generation = 1_000_000
		result := reportSet(set, o)
		status, _ := json.Marshal(set.Status)
		listed := len(set.Status.RecordSets)
		if listed < c.least || listed > c.most || listed+int(set.Status.OmittedNames) != all {
			t.Errorf("%s: %d names are listed, and %d omitted", rule, listed, set.Status.OmittedNames)
		}
		if len(status) > maxNames+(4<<10) || c.specSize+len(status)+annotations > etcdLimit ||
			(result == nil) != (c.reason == "") {
			t.Errorf("%s: the status takes %d bytes, and the result is %v", rule, len(status), result)
		}
	}
}
