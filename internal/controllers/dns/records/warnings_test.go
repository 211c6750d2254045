package records

import (
	"strings"
	"testing"

	"github.com/settle/settle/api/dns/v1alpha1"
)

func TestLikelyMistakesAreServedWithAWarning(t *testing.T) {
	const address = "a: {content: 192.0.2.1}"
	delegation := Source{Name: "delegation", Spec: &v1alpha1.DNSRecordSetSpec{
		RecordType: v1alpha1.TypeNS,
		Records:    []v1alpha1.RecordEntry{entry(t, "name: sub, ns: {content: NS.sub.example.com}")},
	}}
	for _, c := range []struct {
		recordType  v1alpha1.RecordType
		entry, want string
	}{
		{"A", "name: WWW.Example.com, " + address, "served as www.example.com.example.com."},
		{"A", "name: example.com, " + address, "served as example.com.example.com."},
		{"A", "name: www.example.com., " + address, ""},
		{"A", "name: www.example.com.example.com., " + address, ""},
		{"A", "name: notexample.com, " + address, ""},
		{"CNAME", "name: www, cname: {content: web}", "did you mean web.example.com?"},
		{"CNAME", "name: www, cname: {content: web.example.com.example.com.}", "the domain twice"},
		{"CNAME", "name: www, cname: {content: example.com}", ""},
		{"MX", "name: '@', mx: {preference: 1, exchange: mail.}", "one label"},
		{"MX", "name: '@', mx: {preference: 0, exchange: .}", ""},
		{"SRV", "name: _a._tcp, srv: {priority: 0, weight: 0, port: 1, target: a}", "one label"},
		{"HTTPS", "name: www, https: {priority: 1}", ""},
		{"PTR", "name: '1', ptr: {content: localhost.}", ""},
		{"A", "name: www.sub, " + address, "sub.example.com is delegated"},
		{"A", "name: sub, " + address, "sub.example.com is delegated"},
		{"NS", "name: deep.sub, ns: {content: ns.test}", "sub.example.com is delegated"},
		{"TXT", "name: ns.sub, txt: {content: no glue}", "sub.example.com is delegated"},
		{"A", "name: ns.sub, " + address, ""},
		{"A", "name: notsub, " + address, ""},
		{"DS", "name: sub, ds: {keyTag: 1, algorithm: 13, digestType: 99, digest: ab}", ""},
	} {
		e := entry(t, c.entry)
		spec := &v1alpha1.DNSRecordSetSpec{RecordType: c.recordType, Records: []v1alpha1.RecordEntry{e, e}}
		sources := []Source{delegation, {Name: "set", Spec: spec}, {Name: "younger", Spec: spec}}
		plan := NewPlan("example.com", []string{"ns.test"}, sources)
		if result := plan.Results["set"][0]; result.Reason != "" {
			t.Errorf("%s {%s} is not served: %s", c.recordType, c.entry, result.Message)
		}
		all := plan.Warnings(sources)
		got := all["set"]
		if c.want == "" && len(all) > 0 ||
			c.want != "" && (len(all) != 1 || len(got) != 1 || !strings.Contains(got[0].Message, c.want)) {
			t.Errorf("%s {%s}: got %v, want %q", c.recordType, c.entry, all, c.want)
		}
	}
}
