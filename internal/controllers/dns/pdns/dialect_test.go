package pdns_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// The wire format is the judge here, so no escape can hide another.
func TestEscapesMeanTheSameOnEveryVersion(t *testing.T) {
	const svcb = "\x00\x01\x00" // priority 1, and the root as the target
	cases := []struct {
		recordType   v1alpha1.RecordType
		value, rdata string
	}{
		{"TXT", `{content: 'a\b'}`, "\x03a\\b"},
		{"TXT", `{content: 'say "hi"'}`, "\x08say \"hi\""},
		{"TXT", `{content: 'end\'}`, "\x04end\\"},
		{"TXT", `{content: '\\"\123'}`, "\x07\\\\\"\\123"},
		{"TXT", `{content: "é世\n(;)  ."}`, "\x0cé世\n(;)  ."},
		{"TXT", `{content: '"\255" "" "\""'}`, "\x01\xff\x00\x01\""},
		{"CAA", `{flag: 0, tag: issue, value: 'a; b="é"'}`, "\x00\x05issuea; b=\"é\""},
		{"NAPTR", `{order: 1, preference: 2, flags: U, service: s, regexp: '!(.*)!\1!', replacement: .}`,
			"\x00\x01\x00\x02\x01U\x01s\x09!(.*)!\\1!\x00"},
		{"SVCB", `{priority: 1, params: {dohpath: "/é{?dns}"}}`, svcb + "\x00\x07\x00\x09/é{?dns}"},
		{
			"SVCB",
			`{priority: 1, params: {key7: "/q", mandatory: key7}}`,
			svcb + "\x00\x00\x00\x02\x00\x07\x00\x07\x00\x02/q",
		},
		{"SVCB", `{priority: 1, params: {key8: ""}}`, svcb + "\x00\x08\x00\x00"},
		{"HTTPS", `{priority: 1, params: {ohttp: "", tls-supported-groups: "29, 34, 92", key99: 'a\"b c="d"e'}}`,
			svcb + "\x00\x08\x00\x00\x00\x09\x00\x06\x00\x1d\x00\x22\x00\x5c\x00\x63\x00\x0ba\\\"b c=\"d\"e"},
	}
	sources := []records.Source{source(t, "@", "SOA", `{mname: ns.test, rname: john.doe@example.com}`)}
	for i, c := range cases {
		sources = append(sources, source(t, fmt.Sprint("n", i), c.recordType, c.value))
	}

	onEachVersion(t, func(t *testing.T, server *pdnstest.Server, client *pdns.Client) {
		applyAll(t, client, changesFor(t, client, sources))
		for i, c := range cases {
			answers, err := server.Ask(fmt.Sprintf("n%d.%s", i, domain), dns.StringToType[string(c.recordType)])
			if err != nil || len(answers) != 1 {
				t.Fatalf("%s: %v, %v", c.value, answers, err)
			}
			var raw dns.RFC3597
			must(t, raw.ToRFC3597(answers[0]))
			if raw.Rdata != fmt.Sprintf("%x", c.rdata) {
				t.Errorf("%s is served as %s, want %x", c.value, raw.Rdata, c.rdata)
			}
		}
		answers, err := server.Ask(domain, dns.TypeSOA)
		must(t, err)
		if contact := answers[0].(*dns.SOA).Mbox; contact != `john\.doe.example.com.` {
			t.Errorf("the contact is %s", contact)
		}
		if again := changesFor(t, client, sources); len(again) > 0 {
			t.Errorf("not settled: %v", again)
		}
	})
}

func TestWhatAVersionCannotHoldIsRefusedInPlainWords(t *testing.T) {
	sources := []records.Source{
		source(t, "caa", "CAA", `{flag: 0, tag: issue, value: '""'}`),
		source(t, "svcb", "SVCB", `{priority: 1, params: {key99: ""}}`),
	}
	onEachVersion(t, func(t *testing.T, server *pdnstest.Server, client *pdns.Client) {
		dialect, err := client.Dialect(t.Context())
		must(t, err)
		want := ""
		switch {
		case dialect.Version < "4.9":
			want = "an empty CAA value crashes PowerDNS"
		case dialect.Version >= "5.1":
			want = "5.1 cannot store a numbered key that has no value"
		}
		tried := sources
		if dialect.Version >= "4.9" && !server.AtLeast(t, "4.9") {
			tried = sources[1:] // the real server behind the imitation would crash
		}
		result, err := client.Change(t.Context(), domain, changesFor(t, client, tried), &pdns.Budget{Requests: 10})
		must(t, err)
		got := fmt.Sprint(
			result.Rejected,
		)
		if len(result.Rejected) != min(len(want), 1) ||
			!strings.Contains(got, want) {
			t.Errorf("%s refused %s, want %q", dialect.Version, got, want)
		}
	})
}

// onEachVersion runs a test on each back end, with the installed PowerDNS and with an imitation of 5.1.
func onEachVersion(t *testing.T, test func(*testing.T, *pdnstest.Server, *pdns.Client)) {
	for _, backend := range []pdnstest.Backend{pdnstest.SQLite, pdnstest.LMDB} {
		for _, version := range []string{"installed", "5.1"} {
			t.Run(string(backend)+"/"+version, func(t *testing.T) {
				server := pdnstest.StartOn(t, backend)
				if version == "5.1" {
					server.Imitate51(t)
				}
				client := connect(t, server.URL)
				_, err := client.Create(t.Context(), cluster, domain, records.Apex(domain, nameservers))
				must(t, err)
				test(t, server, client)
			})
		}
	}
}

func source(t *testing.T, name string, recordType v1alpha1.RecordType, value string) records.Source {
	t.Helper()
	spec := &v1alpha1.DNSRecordSetSpec{RecordType: recordType}
	entry := fmt.Appendf(nil, "[{name: %q, %s: %s}]", name, strings.ToLower(string(recordType)), value)
	must(t, yaml.UnmarshalStrict(entry, &spec.Records))
	return records.Source{Name: name + " " + string(recordType), Spec: spec}
}

func applyAll(t *testing.T, client *pdns.Client, changes []records.RRset) {
	t.Helper()
	result, err := client.Change(t.Context(), domain, changes, &pdns.Budget{Requests: 100})
	if err != nil || len(result.Applied) != len(changes) {
		t.Fatalf(
			"%d of %d changes were applied: %v, refused: %v",
			len(result.Applied),
			len(changes),
			err,
			result.Rejected,
		)
	}
}
