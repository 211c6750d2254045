package records

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/dns/v1alpha1"
)

func entry(t testing.TB, text string) v1alpha1.RecordEntry {
	t.Helper()
	var e v1alpha1.RecordEntry
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &e); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestOwner(t *testing.T) {
	for name, want := range map[string]string{
		"@": "example.com.", "Example.COM.": "example.com.",
		"www": "www.example.com.", "WWW": "www.example.com.", "www.example.com.": "www.example.com.",
		"www.example.com": "www.example.com.example.com.",
		"*":               "*.example.com.", "*.a": "*.a.example.com.", "_sip._tcp": "_sip._tcp.example.com.",
	} {
		if got, err := Owner("example.com", name); got != want || err != nil {
			t.Errorf("Owner(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	for name, want := range map[string]string{
		"www.example.org.": "outside", "notexample.com.": "outside", "com.": "outside", ".": "outside",
		"a..b": "empty label", ".a": "empty label", "": "empty label", "a.*": "first label", "a*": "first label",
		"a b": "not allowed", strings.Repeat("a", 64): "more than 63", strings.Repeat("a.", 121) + "a": "longer than 253",
		"*." + strings.Repeat("a.", 119) + "aa": "longer than 253",
	} {
		if got, err := Owner("example.com", name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Owner(%q) = %q, %v; want an error with %q", name, got, err, want)
		}
	}
}

// What is rendered is tested against PowerDNS, in package pdns.
func TestRenderRefuses(t *testing.T) {
	for _, c := range []struct {
		recordType  v1alpha1.RecordType
		entry, want string
	}{
		{"TXT", `a: {content: 192.0.2.1}`, `it sets "a", but recordType TXT takes only "txt"`},
		{"A", `a: {content: 192.0.2.1}, txt: {content: x}`, `it sets "txt"`},
		{"A", `name: x`, `no value`},
		{"DNAME", `name: x`, `no value`},
		{"A", `ttl: -5, a: {content: 192.0.2.1}`, `ttl is -5`},
		{"A", `ttl: 2147483648, a: {content: 192.0.2.1}`, `ttl is 2147483648`},
		{"A", `a: {content: 010.0.2.1}`, `a.content "010.0.2.1"`},
		{"A", `a: {content: "::1"}`, `not an IPv4`},
		{"AAAA", `aaaa: {content: 192.0.2.1}`, `not an IPv6`},
		{"AAAA", `aaaa: {content: "fe80::1%eth0"}`, `not an IPv6`},
		{"PTR", `ptr: {content: "a.\nb IN A 1.2.3.4"}`, `not allowed`},
		{"PTR", `ptr: {content: ""}`, `empty label`},
		{"NS", `ns: {content: -a.test}`, `hyphen`},
		{"MX", `mx: {preference: 1, exchange: _a.test}`, `mx.exchange`},
		{"MX", `mx: {preference: 65536, exchange: a.test}`, `mx.preference is 65536`},
		{"SRV", `srv: {priority: 1, weight: 1, port: -1, target: a.test}`, `srv.port is -1`},
		{"CAA", `caa: {flag: 0, tag: "a b", value: x}`, `caa.tag`},
		{"TLSA", `tlsa: {usage: 300, selector: 0, matchingType: 0, certData: ab}`, `tlsa.usage is 300`},
		{"TLSA", `tlsa: {usage: 3, selector: 0, matchingType: 0, certData: abc}`, `hexadecimal`},
		{"DS", `ds: {keyTag: 1, algorithm: 13, digestType: 2, digest: abcd}`, `its type needs 64`},
		{"SSHFP", `sshfp: {algorithm: 4, fingerprintType: 1, fingerprint: "SHA256:x"}`, `hexadecimal`},
		{"NAPTR", `naptr: {order: 1, preference: 1, regexp: ` + strings.Repeat("x", 256) + `}`, `naptr.regexp`},
		{"SOA", `soa: {mname: a, rname: b, serial: -1}`, `soa.serial is -1`},
		{"SOA", `soa: {mname: a, rname: a@b@c}`, `soa.rname`},
		{"HTTPS", `https: {priority: 1, params: {alpm: h2}}`, `https.params "alpm"`},
		{"HTTPS", `https: {priority: 1, params: {alpn: "h2 port=1"}}`, `params.alpn`},
		{"HTTPS", `https: {priority: 1, params: {port: "70000"}}`, `params.port`},
		{"HTTPS", `https: {priority: 1, params: {ech: "!"}}`, `base64`},
		{"HTTPS", `https: {priority: 1, params: {ech: YQ==, esnikeys: YQ==}}`, `twice`},
		{"HTTPS", `https: {priority: 1, params: {ipv4hint: auto}}`, `auto is not supported`},
		{"HTTPS", `https: {priority: 1, params: {ipv6hint: auto}}`, `auto is not supported`},
		{"HTTPS", `https: {priority: 1, params: {ohttp: "1"}}`, `takes no value`},
		{"HTTPS", `https: {priority: 1, params: {tls-supported-groups: x25519}}`, `must list numbers`},
		{"HTTPS", `https: {priority: 1, params: {dohpath: "/q{;dns}"}}`, `no semicolon`},
		{"SVCB", `svcb: {priority: 1, params: {mandatory: port}}`, `not one of the other params`},
		{"SVCB", `svcb: {priority: 1, params: {ipv6hint: "::ffff:192.0.2.1"}}`, `ipv4hint`},
	} {
		e := entry(t, c.entry)
		if got, err := Render(c.recordType, &e); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s {%s} = %q, %v; want an error with %q", c.recordType, c.entry, got, err, c.want)
		}
	}
}

func FuzzTextSurvives(f *testing.F) {
	for _, seed := range []string{
		"", " a ", `"quoted"`, `"a" "b"`, `a\;b`, `"\1"`, `"\256"`, `"open`, "é\x00\xff\n", strings.Repeat("世", 200),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parts, ok := unquote(quoteTXT(textOf(Content(text))))
		if got := strings.Join(parts, ""); !ok || got != text {
			t.Errorf("%q came back as %q", text, got)
		}
		for _, part := range parts {
			if len(part) > maxString {
				t.Errorf("a string has %d bytes", len(part))
			}
		}
	})
}
