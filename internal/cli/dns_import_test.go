package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/joeig/go-powerdns/v3"
	miekg "github.com/miekg/dns"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	dnsv1alpha1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns"
	"github.com/settle/settle/internal/controllers/dns/agent"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/replicator"
	"github.com/settle/settle/settletest"
)

const sampleZoneFile = "testdata/example.org.zone"

func invokeDNS(t *testing.T, stdin, line string) invocation {
	return invokeWith(t.Context(), func(a *app) {
		a.addCommand(a.dnsCommand())
		a.addPlanner(dnsPlanner())
	}, stdin, strings.Fields(line)...)
}

func (got invocation) expect(t *testing.T, code int, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got.stdout+got.stderr, part) {
			t.Errorf("the output lacks %q:\n%.3000s\n%s", part, got.stdout, got.stderr)
		}
	}
	if got.code != code {
		t.Fatalf("exit code %d, want %d:\n%.3000s\n%s", got.code, code, got.stdout, got.stderr)
	}
}

func TestImportNamesWhatItLeavesOutAndPrintsTheRest(t *testing.T) {
	const file = "www 60 A 192.0.2.1\nwww LOC 52 0 0 N 4 0 0 E 0m\n\x1b[2J URL http://example.net\n"
	got := invokeDNS(t, file, "dns import - --class public --origin Example.org. --name shop -n web")
	got.expect(t, exitFindings, "<stdin>:2: left out: www.example.org LOC: ", `\x1b[2j.example.org URL`, "2 left out")
	if !strings.Contains(got.stdout, "name: shop-a\n  namespace: web\n") || strings.Contains(got.stdout, "LOC") {
		t.Errorf("got %s", got.stdout)
	}
}

func TestImportRefusesWhatItCannotRead(t *testing.T) {
	const record = "www 60 A 192.0.2.1\n"
	for _, c := range []struct{ file, args, message string }{
		{record, "-", "with --class"},
		{record, "--class a", "name one zone file"},
		{record, "nope --class a", "nope: no such file"},
		{record, "- --class a", "give it with --origin"},
		{record, "- --class a --origin localhost", "cannot be a DNSZone's domain"},
		{record, "- --class a --origin bücher.example", "xn--"},
		{record, "- --class a --origin a.test --name A", "--name"},
		{"a.other. A 192.0.2.1", "- --class a --origin a.test", "no record of a.test can be carried"},
		{record + "$INCLUDE " + sampleZoneFile, "- --class a --origin a.test", "<stdin>:2: $INCLUDE is refused"},
	} {
		invokeDNS(t, c.file, "dns import "+c.args).expectFailure(t, c.message)
	}
}

func TestAnImportedZoneAnswersAsItsFileSaysAndPlanSeesEachChange(t *testing.T) {
	server := pdnstest.Start(t)
	t.Setenv("PDNS_API_URL", server.URL)
	t.Setenv("PDNS_API_KEY", pdnstest.Key)
	c := settletest.Start(t, settletest.Options{
		Scheme: settletest.NewScheme(dnsv1alpha1.AddToScheme), CRDs: []string{"../../config/crd/dns-replicator"},
	})
	c.ApplyFiles(t, "../../examples/dns/class.yaml")
	controllers := c.Run(t, func(mgr manager.Manager) error {
		zones, err := connectPowerDNS(pdns.DefaultAccount)
		return errors.Join(err, replicator.Setup(t.Context(), mgr, replicator.Options{SweepInterval: time.Hour}),
			agent.Setup(t.Context(), mgr, agent.Options{PowerDNS: zones, Interval: time.Hour}))
	})

	imported := invokeDNS(t, "", "dns import --class public "+sampleZoneFile)
	imported.expect(t, exitOK, "name: example.org-aaaa-2\n", "keeps the file's nameservers")
	invokeDNS(t, imported.stdout, "plan -f - -o diff").
		expect(t, exitFindings, "+  www.example.org. 0 CNAME example.org.")
	if writes := server.Writes(); len(writes) > 0 {
		t.Fatalf("the plan of a new zone wrote %v", writes)
	}
	c.ApplyYAML(t, imported.stdout)
	sets := strings.Count(imported.stdout, "kind: DNSRecordSet")
	settletest.Eventually(t, func() error { return allReady(t, c, sets) })
	expectAnswersOf(t, server, sampleZoneFile)

	controllers.Settle(t)
	err := server.Admin.Records.Add(t.Context(), "example.org", "old.example.org",
		powerdns.RRTypeA, 60, []string{"192.0.2.9"})
	if err != nil {
		t.Fatal(err)
	}
	writes := len(server.Writes())
	for name, p := range map[string]struct {
		from, to, flags string
		code            int
		want            []string
	}{
		"no change": {want: []string{"Nothing would change",
			"served and not declared: old.example.org. 60 A 192.0.2.9"}},
		"a value": {from: "192.0.2.80", to: "192.0.2.81", code: exitFindings,
			want: []string{"-  *.apps.example.org. 3600 A 192.0.2.80", "+  *.apps.example.org. 3600 A 192.0.2.81"}},
		"a TTL": {from: "ttl: 700", to: "ttl: 701", code: exitFindings, want: []string{"+  ns.sub.example.org. 701 A"}},
		"a CNAME beside an undeclared record": {from: "name: www\n", to: "name: old\n", code: exitFindings,
			want: []string{"-  www.example.org. 0 CNAME", "not served: example.org-cname: Conflict: old: "}},
		"pruning": {from: "  domainName:", to: "  prune: true\n  domainName:", code: exitFindings,
			want: []string{"-  old.example.org. 60 A", "pruned: old.example.org."}},
		"another account": {flags: " --pdns-account other", want: []string{"in another account"}},
		"offline":         {flags: " --offline", code: exitFindings, want: []string{"every record is new"}},
	} {
		t.Run(name, func(t *testing.T) {
			invokeDNS(t, strings.Replace(imported.stdout, p.from, p.to, 1), "plan -f - -o diff"+p.flags).
				expect(t, p.code, p.want...)
		})
	}
	// The cluster has the rest of the zone, and a record set that is older although its name is greater.
	rival := recordSetYAML("a", "example.org", "A", "{name: mail, a: {content: 192.0.2.2}}")
	invokeDNS(t, rival, "plan -f - -o diff --kubeconfig "+c.Kubeconfig).
		expect(t, exitOK, "not served: a: NotOwner", "older DNSRecordSet example.org-a")

	controllers.Stop(t)
	controllers.Start(t)
	controllers.Settle(t)
	if later := server.Writes()[writes:]; len(later) > 0 {
		t.Errorf("the plans or the restart wrote to PowerDNS: %.500v", later)
	}
	controllers.Reset()
	controllers.Restart(t)
	controllers.ExpectQuiet(t)

	server.Stop()
	invokeDNS(t, imported.stdout, "plan -f - -o diff").expectFailure(t, "example.org: reading the zone from PowerDNS")
}

// allReady also fails if the replicator has added a default record set.
func allReady(t *testing.T, c *settletest.Cluster, wantSets int) error {
	var zone dnsv1alpha1.DNSZone
	var sets dnsv1alpha1.DNSRecordSetList
	err := errors.Join(c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "example.org"}, &zone),
		c.Client.List(t.Context(), &sets, client.InNamespace("default")))
	if err != nil || len(sets.Items) != wantSets {
		return errors.Join(err, fmt.Errorf("there are %d record sets, want %d", len(sets.Items), wantSets))
	}
	objects := []dns.Object{&zone}
	for i := range sets.Items {
		objects = append(objects, &sets.Items[i])
	}
	for _, obj := range objects {
		if !dns.Holds(obj, "Ready") {
			return fmt.Errorf("%s is not ready: %+v", obj.GetName(), dns.Find(obj, "Ready"))
		}
	}
	return nil
}

// expectAnswersOf compares a transfer of the zone with what miekg/dns alone reads in the whole file.
func expectAnswersOf(t *testing.T, server *pdnstest.Server, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var written, served []miekg.RR
	parser := miekg.NewZoneParser(strings.NewReader(string(text)), "", path)
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		written = append(written, rr)
	}
	transfer := miekg.Transfer{DialTimeout: pdnstest.Patience, ReadTimeout: pdnstest.Patience}
	envelopes, err := transfer.In(new(miekg.Msg).SetAxfr("example.org."), server.DNSAddress())
	if err = errors.Join(err, parser.Err()); err != nil {
		t.Fatal(err)
	}
	for envelope := range envelopes {
		if envelope.Error != nil {
			t.Fatal(envelope.Error)
		}
		served = append(served, envelope.RR...)
	}
	soa, err := server.Ask("example.org", miekg.TypeSOA)
	if err != nil || len(soa) != 1 {
		t.Fatalf("the SOA is %v: %v", soa, err)
	}
	want, got := written[0].(*miekg.SOA), soa[0].(*miekg.SOA)
	if got.Serial < want.Serial || got.Hdr.Ttl != want.Hdr.Ttl {
		t.Errorf("the SOA is %v, want %v or a later serial", got, want)
	}
	if diff := cmp.Diff(comparableLines(t, written), comparableLines(t, served[1:])); diff != "" {
		t.Errorf("(-file +served):\n%s", diff)
	}
}

// comparableLines spells records one way, and leaves out the serial.
func comparableLines(t *testing.T, rrs []miekg.RR) (lines []string) {
	t.Helper()
	wire, err := (&miekg.Msg{Answer: rrs}).Pack()
	var read miekg.Msg
	if err = errors.Join(err, read.Unpack(wire)); err != nil {
		t.Fatal(err)
	}
	for _, rr := range read.Answer {
		rr.Header().Name = strings.ToLower(rr.Header().Name)
		switch rr := rr.(type) {
		case *miekg.SOA:
			rr.Serial = 0
		case *miekg.MX:
			rr.Mx = strings.ToLower(rr.Mx)
		}
		lines = append(lines, rr.String())
	}
	slices.Sort(lines)
	return lines
}
