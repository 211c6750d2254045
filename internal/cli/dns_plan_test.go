package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const dnsExample = "../../examples/dns"

func recordSetYAML(name, zone, recordType string, entries ...string) string {
	return fmt.Sprintf(`---
apiVersion: dns.networking.miloapis.com/v1alpha1
kind: DNSRecordSet
metadata: {name: %s}
spec: {dnsZoneRef: {name: %s}, recordType: %s, records: [%s]}
`, name, zone, recordType, strings.Join(entries, ", "))
}

func TestPlanPrintsAZoneWithItsLosersAndWarnings(t *testing.T) {
	t.Setenv("PDNS_API_URL", "")
	more := recordSetYAML("younger", "shop", "A",
		"{name: WWW, a: {content: 192.0.2.1}}", "{name: a..b, a: {content: 192.0.2.1}}") +
		recordSetYAML("typos", "shop", "CNAME", "{name: ftp.example.com, cname: {content: www}}")
	got := invokeDNS(t, more, "plan -f - -f "+dnsExample)
	got.expect(t, exitOK, "example.com: not served: younger: NotOwner")
	var zone plannedZone
	if err := yaml.UnmarshalStrict([]byte(got.stdout), &zone); err != nil {
		t.Fatal(err)
	}
	diff := cmp.Diff(`example.com. 300 SOA ns1.example.net. hostmaster.example.com. 0 10800 3600 604800 3600
example.com. 300 A 192.0.2.10
example.com. 300 MX 10 mail.example.net.
example.com. 300 NS ns1.example.net.
example.com. 300 NS ns2.example.net.
example.com. 300 TXT "v=spf1 mx -all"
_dmarc.example.com. 300 TXT "v=DMARC1; p=reject"
ftp.example.com.example.com. 300 CNAME www.
www.example.com. 60 A 192.0.2.10
www.example.com. 60 A 192.0.2.11
`, zone.Records)
	if diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if len(zone.NotServed) != 2 || !strings.Contains(zone.NotServed[1], "older DNSRecordSet shop-web") ||
		!strings.Contains(zone.NotServed[0], "InvalidRecord") {
		t.Errorf("not served: %q", zone.NotServed)
	}
	if len(zone.Warnings) != 2 || !strings.Contains(zone.Warnings[0], "no final dot") ||
		!strings.Contains(zone.Warnings[1], "one label") {
		t.Errorf("warnings: %q", zone.Warnings)
	}

	older := strings.Replace(more, "{name: younger}", `{name: stored, creationTimestamp: "2020-01-01T00:00:00Z"}`, 1)
	invokeDNS(t, older, "plan -f - -o diff -f "+dnsExample).
		expect(t, exitFindings, "# example.com: not served: shop-web: NotOwner",
			"+  www.example.com. 300 A 192.0.2.1\n")
	invokeDNS(t, "", "plan -o markdown -f "+dnsExample).expect(t, exitOK, "create")
}

func TestPlanRefusesDNSObjectsThatMakeNoZone(t *testing.T) {
	const twin = `{apiVersion: dns.networking.miloapis.com/v1alpha1, kind: DNSZone, metadata: {name: twin},
  spec: {domainName: example.com, dnsZoneClassName: public}}`
	for file, message := range map[string]string{
		recordSetYAML("a", "shpo", "A", "{name: a, a: {content: 192.0.2.1}}"): "there is no DNSZone default/shpo",
		recordSetYAML("a", "shop", "A", "{name: a, a: {content: 192.0.2}}"):   "spec.records[0].a.content",
		strings.Replace(twin, "DNSZone", "ＤＮＳＺｏｎｅ", 1):                        "did you mean DNSZone?",
		twin: "both have the domain example.com",
	} {
		invokeDNS(t, file, "plan -f - -f "+dnsExample).expectFailure(t, message)
	}
}

func TestPlanSaysWhatAMissingClassMeans(t *testing.T) {
	const soa = "$ORIGIN e.test.\n@ 60 SOA ns.test. admin.test. 1 2 3 4 5\n"
	for file, remark := range map[string]string{
		soa + "@ NS ns.test.":   "c was not found, and the zone is served only with it",
		soa + "sub NS ns.test.": "c was not found, so its SOA and NS are not planned",
	} {
		invokeDNS(t, invokeDNS(t, file, "dns import - --class c").stdout, "plan -f -").expect(t, exitOK, remark)
	}
}

func TestImportAndPlanHeedTheLimitOfEntries(t *testing.T) {
	const file = "$ORIGIN e.test.\n$TTL 60\n$GENERATE 1-3 a$ A 192.0.2.$\n@ TXT last\n"
	invokeDNS(t, file, "dns import - --class a --dns-max-entries 4").expect(t, exitOK)
	imported := invokeDNS(t, file, "dns import - --class a --dns-max-entries 3")
	imported.expect(t, exitFindings, "limit of 3 entries")

	got := invokeDNS(t, imported.stdout, "plan -f - --dns-max-entries 3")
	got.expect(t, exitOK, "not served: e.test-txt: TooManyEntries", "a3.e.test. 60 A")
	if strings.Contains(got.stdout, `"last"`) {
		t.Errorf("the refused record set is in the zone:\n%s", got.stdout)
	}
}
