package pdns_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/lookup"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/records"
)

const domain, cluster = "e.test", "cluster-uid"

var nameservers = []string{"ns.test"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, url string) *pdns.Client {
	t.Helper()
	client, err := pdns.New(pdns.Config{URL: url, Key: pdnstest.Key, Account: pdns.DefaultAccount})
	must(t, err)
	return client
}

// startWithZone counts writes from after the zone's creation.
func startWithZone(t *testing.T) (_ *pdnstest.Server, _ *pdns.Client, writes func() int) {
	server := pdnstest.Start(t)
	client := connect(t, server.URL)
	_, err := client.Create(t.Context(), cluster, domain, records.Apex(domain, nameservers))
	must(t, err)
	before := len(server.Writes())
	return server, client, func() int { return len(server.Writes()) - before }
}

func changesFor(t *testing.T, client *pdns.Client, sources []records.Source) []records.RRset {
	t.Helper()
	zone, err := client.Open(t.Context(), cluster, domain)
	must(t, err)
	return records.NewPlan(domain, nameservers, sources).
		Diff(zone.RRsets, nil, records.Policy{Zone: "zone-uid", Prune: true}).Changes
}

func TestAGuardedClientAsksBeforeEachWrite(t *testing.T) {
	t.Parallel()
	_, client, writes := startWithZone(t)
	errStale, allowed := errors.New("stale"), 1
	guarded := client.Guarded(func(context.Context) error {
		allowed--
		if allowed < 0 {
			return errStale
		}
		return nil
	})
	// This takes more than one request.
	_, err := guarded.Create(t.Context(), cluster, "other.test", records.Apex("other.test", nameservers))
	zone, openErr := guarded.Open(t.Context(), cluster, domain)
	must(t, openErr)
	deleteErr := guarded.Delete(t.Context(), zone)
	if !errors.Is(err, errStale) || !errors.Is(deleteErr, errStale) || writes() != 1 {
		t.Errorf("want two refusals and one write, got %v, %v and %d", err, deleteErr, writes())
	}
}

func TestEveryTypeIsServedAsWrittenAndThenSettled(t *testing.T) {
	server, client, writes := startWithZone(t)
	long := strings.Repeat("x", 254)
	cases := []struct {
		recordType          v1alpha1.RecordType
		name, value, answer string
	}{
		{"A", "*.wild", `{content: 192.0.2.1}`, "192.0.2.1"},
		{"AAAA", "www", `{content: "2001:DB8:0::1"}`, "2001:db8::1"},
		{"AAAA", "mail", `{content: "::ffff:192.0.2.1"}`, "::ffff:192.0.2.1"},
		{"AAAA", "ftp", `{content: "::1.2.3.4"}`, "::102:304"},
		{"CNAME", "news", `{content: _a.example.org}`, "_a.example.org."},
		{"PTR", "1", `{content: Host.example.org.}`, "Host.example.org."},
		{"MX", "@", `{preference: 10, exchange: mail.example.org}`, "10 mail.example.org."},
		{"MX", "www", `{preference: 0, exchange: .}`, "0 ."},
		{"SRV", "_sip._tcp", `{priority: 1, weight: 2, port: 5060, target: sip.example.org}`, "1 2 5060 sip.example.org."},
		{"CAA", "@", `{flag: 128, tag: issue, value: 'ca.test; a="é"'}`, `128 issue "ca.test; a=\"\195\169\""`},
		{"CAA", "www", `{flag: 0, tag: issue, value: '";"'}`, `0 issue ";"`},
		{"TLSA", "www", `{usage: 3, selector: 1, matchingType: 1, certData: AB CD}`, "3 1 1 abcd"},
		{"TXT", "@", `{content: 'a "b"; c\d é'}`, `"a \"b\"; c\\d \195\169"`},
		{"TXT", "www", `{content: ` + long + `é}`, `"` + long + `\195" "\169"`},
		{"TXT", "mail", `{content: '"one" "t\;wo"'}`, `"one" "t;wo"`},
		{"TXT", "ftp", `{content: '"one" and "two"'}`, `"\"one\" and \"two\""`},
		{"TXT", "_dmarc", `{content: 'v=DMARC1\; p=reject'}`, `"v=DMARC1; p=reject"`},
		{"TXT", "ntp", `{content: '"a\\;b"'}`, `"a\\;b"`},
		{"CAA", "ftp", `{flag: 0, tag: issue, value: 'ca.test\; a=b'}`, `0 issue "ca.test; a=b"`},
		{"TXT", "pop", `{content: ""}`, `""`},
		{"TXT", "imap", `{content: "a\nb\\"}`, `"a\010b\\"`},
		{"HTTPS", "@", `{priority: 1, params: {ipv6hint: "2001:DB8::1", esnikeys: YWJj, ipv4hint: "192.0.2.2, 192.0.2.1", ` +
			`port: "443", no-default-alpn: "", alpn: "h3,h2", mandatory: "port,alpn", dohpath: ""}}`,
			`1 . mandatory="alpn,port" alpn="h3,h2" no-default-alpn="" port="443" ipv4hint="192.0.2.2,192.0.2.1" ech="YWJj" ` +
				`ipv6hint="2001:db8::1"`},
		{"HTTPS", "www", `{priority: 0, target: cdn.example.org, params: {alpn: h2}}`, "0 cdn.example.org."},
		{"SVCB", "www", `{priority: 1, target: _a.example.org, params: {dohpath: "/q{?dns}", key65000: a b}}`,
			`1 _a.example.org. dohpath="/q{?dns}" key65000="a\ b"`},
		{"NS", "@", `{content: ns.example.org}`, "ns.example.org."},
		// These two are checked below.
		{"SOA", "@", `{mname: ns.example.org, rname: first.last@example.org, refresh: 1, ttl: 4}`, ""},
		{"ALIAS", "flat", `{content: cdn.example.org}`, ""},
	}
	var sources []records.Source
	for i, c := range cases {
		spec := &v1alpha1.DNSRecordSetSpec{RecordType: c.recordType}
		must(t, yaml.UnmarshalStrict(fmt.Appendf(nil, "[{name: %q, %s: %s}]", c.name, strings.ToLower(string(c.recordType)),
			c.value), &spec.Records))
		sources = append(sources, records.Source{Name: fmt.Sprint(i), Spec: spec})
	}
	changes := changesFor(t, client, sources)
	applyAll(t, client, changes)
	if len(changes) != len(cases) || writes() != 1 {
		t.Fatalf("%d changes in %d requests", len(changes), writes())
	}

	for _, c := range cases[:len(cases)-2] {
		name, _ := records.Owner(domain, c.name)
		if err := server.Serves(strings.Replace(name, "*", "any", 1), dns.StringToType[string(c.recordType)],
			c.answer); err != nil {
			t.Error(err)
		}
	}
	answers, err := server.Ask(domain, dns.TypeSOA)
	must(t, err)
	soa := answers[0].(*dns.SOA)
	if soa.Mbox != `first\.last.example.org.` || soa.Refresh != 1 || soa.Retry != 3600 || soa.Minttl != 4 {
		t.Errorf("the SOA is %v", soa)
	}
	again := changesFor(t, client, sources)
	if len(again) > 0 { // so the ALIAS, which needs a resolver to be served, is stored
		t.Errorf("not settled: %v", again)
	}

	// What a discovery finds can be declared as it is.
	found, err := lookup.Resolver{
		Servers: []string{server.DNSAddress()}, Timeout: pdnstest.Patience,
	}.Discover(t.Context(), domain)
	must(t, err)
	sources = nil
	for _, set := range found.RecordSets {
		sources = append(sources, records.Source{
			Name: string(set.RecordType), Spec: &v1alpha1.DNSRecordSetSpec{RecordType: set.RecordType, Records: set.Records},
		})
	}
	var differing []string
	for _, change := range changesFor(t, client, sources) {
		differing = append(differing, change.Name+" "+string(change.Type))
	}
	// It does not ask for the first five, and joins the strings of the last.
	want := "[*.wild.e.test. A 1.e.test. PTR e.test. NS e.test. SOA flat.e.test. ALIAS mail.e.test. TXT]"
	if fmt.Sprint(differing) != want {
		t.Errorf("a discovery differs from the zone in %v, want %v", differing, want)
	}
}

func change(name string, recordType v1alpha1.RecordType, values ...string) records.RRset {
	return records.RRset{Key: records.Key{Name: name + "." + domain + ".", Type: recordType}, TTL: 60, Values: values}
}

func TestRefusedChangeDoesNotHoldUpTheBatch(t *testing.T) {
	server, client, _ := startWithZone(t)
	applyAll(t, client, []records.RRset{change("b", "A", "192.0.2.1")})
	result, err := client.Change(t.Context(), domain, []records.RRset{
		change("a", "A", "192.0.2.1"), change("b", "A"), change("b", "CNAME", "x.test."), change("c", "A", "no address"),
		change("d", "A", "192.0.2.4"),
	}, &pdns.Budget{Requests: 10})
	if refused := result.Rejected; err != nil || len(refused) != 1 || !strings.Contains(refused[0].Message, "no address") {
		t.Fatalf("refused %v, %v", refused, err)
	}
	must(t, errors.Join(server.Serves("a.e.test", dns.TypeA, "192.0.2.1"),
		server.Serves("b.e.test", dns.TypeCNAME, "x.test."), server.Serves("d.e.test", dns.TypeA, "192.0.2.4")))
	for _, write := range server.Writes() {
		if strings.Contains(write.Body, "DELETE") != strings.Contains(write.Body, "CNAME") {
			t.Errorf("a name's change of type was split: %s", write.Body)
		}
	}
}

func TestBatchLargerThanPowerDNSAccepts(t *testing.T) {
	_, client, writes := startWithZone(t)
	var changes []records.RRset
	for i := range 40 {
		changes = append(changes,
			change(fmt.Sprintf("t%02d", i), "TXT", strings.TrimSpace(strings.Repeat(`"`+strings.Repeat("<", 255)+`" `, 40))))
	}
	applyAll(t, client, changes)
	zone, err := client.Open(t.Context(), cluster, domain)
	must(t, err)
	if len(zone.RRsets) != 42 || writes() != 2 {
		t.Errorf("%d RRsets after %d requests", len(zone.RRsets), writes())
	}
}

func TestOnlyPowerDNSCanSayThatAZoneIsGone(t *testing.T) {
	server, client, _ := startWithZone(t)
	if _, err := client.Open(t.Context(), cluster, "other.test"); !errors.Is(err, pdns.ErrNoZone) {
		t.Errorf("a missing zone: %v", err)
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()
	for name, answer := range map[string]func(http.ResponseWriter){
		"404":       func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
		"500":       func(w http.ResponseWriter) { http.Error(w, "your key "+pdnstest.Key, http.StatusInternalServerError) },
		"HTML":      func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") },
		"other API": func(w http.ResponseWriter) { fmt.Fprint(w, "{}") },
		"redirect": func(w http.ResponseWriter) {
			w.Header().Set("Location", elsewhere.URL)
			w.WriteHeader(http.StatusTemporaryRedirect)
		},
	} {
		server.Intercept(func(w http.ResponseWriter, _ pdnstest.Request, _ func(http.ResponseWriter)) { answer(w) })
		_, err := client.Open(t.Context(), cluster, domain)
		_, foreign := errors.AsType[*pdns.ForeignError](err)
		if err == nil || foreign || errors.Is(err, pdns.ErrNoZone) || strings.Contains(err.Error(), pdnstest.Key) {
			t.Errorf("%s: opening gave %v", name, err)
		}
	}
}

func TestAZoneOfAnotherAccountClusterOrFormatIsForeign(t *testing.T) {
	server, client, writes := startWithZone(t)
	other, err := pdns.New(pdns.Config{URL: server.URL + "/api/v1/", Key: pdnstest.Key, Account: "other"})
	must(t, err)
	_, account := other.Open(t.Context(), cluster, domain)
	_, stranger := client.Open(t.Context(), "other-uid", domain)
	_, err = server.Admin.Metadata.Set(t.Context(), domain, "X-SETTLE-RECORDS-0", []string{"v2 a b"})
	must(t, err)
	_, format := client.Open(t.Context(), cluster, domain)
	for want, err := range map[string]error{
		"not in the account": account, "--from " + cluster: stranger, "in a format": format,
	} {
		_, foreign := errors.AsType[*pdns.ForeignError](err)
		if !foreign || !strings.Contains(err.Error(), want) || writes() > 0 {
			t.Errorf("got %v after %d writes, want %q", err, writes(), want)
		}
	}
}

func TestALargeLedgerIsReadBackAndChangedByThePage(t *testing.T) {
	for _, backend := range []pdnstest.Backend{pdnstest.SQLite, pdnstest.LMDB} {
		server := pdnstest.StartOn(t, backend)
		client := connect(t, server.URL)
		zone, err := client.Create(t.Context(), cluster, domain, records.Apex(domain, nameservers))
		must(t, err)
		ledger := records.Ledger{}
		save := func(wantWrites int) {
			t.Helper()
			before := len(server.Writes())
			must(t, client.SaveLedger(t.Context(), zone, ledger))
			zone, err = client.Open(t.Context(), cluster, domain)
			must(t, err)
			if writes := len(server.Writes()) - before; writes != wantWrites || !maps.Equal(zone.Ledger(), ledger) {
				t.Errorf("%s: %d of %d entries came back after %d writes, want %d writes", backend, len(zone.Ledger()), len(ledger),
					writes, wantWrites)
			}
		}
		for i := range 1000 {
			ledger[records.Fingerprint(fmt.Sprint(i))] = "former"
		}
		save(5)
		save(0)
		ledger["7"] = "present"
		save(1)
		delete(ledger, "8")
		ledger["new"] = "present"
		save(1)
		clear(ledger)
		save(5)
	}
}

func TestKeyFileCanBeRotated(t *testing.T) {
	server, _, _ := startWithZone(t)
	file := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(file, []byte("old"), 0o600))
	client, err := pdns.New(pdns.Config{URL: server.URL, KeyFile: file, Account: pdns.DefaultAccount})
	must(t, err)
	if _, err := client.Open(t.Context(), cluster, domain); err == nil ||
		!strings.Contains(err.Error(), "key was refused") {
		t.Errorf("with the old key: %v", err)
	}
	must(t, os.WriteFile(file, []byte("\ufeff"+pdnstest.Key+"\r\n"), 0o600))
	_, err = client.Open(t.Context(), cluster, domain)
	must(t, err)
}

func TestAWriteWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	t.Parallel()
	server, client, writes := startWithZone(t)
	server.Intercept(func(_ http.ResponseWriter, _ pdnstest.Request, forward func(http.ResponseWriter)) {
		forward(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	})
	_, err := client.Change(t.Context(), domain, []records.RRset{change("a", "A", "192.0.2.1")},
		&pdns.Budget{Requests: 10})
	const want = "changing the zone in PowerDNS: the connection was cut before the answer was complete"
	if fmt.Sprint(err) != want || writes() != 1 {
		t.Errorf("got %v after %d writes", err, writes())
	}
}

func TestANameUnderLocalhostIsLoopback(t *testing.T) {
	t.Parallel()
	server, _, _ := startWithZone(t)
	_, err := connect(t, strings.Replace(server.URL, "127.0.0.1", "pdns.localhost", 1)).Open(t.Context(), cluster, domain)
	must(t, err)
}
