package zonefile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/settle/settle/internal/controllers/dns/records"
)

// lines returns what the objects of a zone declare.
func lines(t *testing.T, zone *Zone, opts Options) (all []string) {
	t.Helper()
	_, sets := zone.Objects(opts)
	for _, set := range sets {
		for _, e := range set.Spec.Records {
			value, err := records.Render(set.Spec.RecordType, &e)
			if err != nil {
				t.Errorf("%s: %v", set.Name, err)
			}
			all = append(all, fmt.Sprintf("%s %d %s %s", e.Name, *e.TTL, set.Spec.RecordType, value))
		}
	}
	return all
}

func read(t *testing.T, text, origin string) *Zone {
	t.Helper()
	zone, err := Read(strings.NewReader(text), origin)
	if err != nil {
		t.Fatalf("%v, in:\n%.500s", err, text)
	}
	return zone
}

func TestAFileMeansTheSameHoweverItIsKept(t *testing.T) {
	const soa = "e.test. 60 IN SOA ns.e.test. admin.e.test. 1 2 3 4 60\n"
	const rest = "www.e.test. 60 IN A 192.0.2.1\nwww.e.test. 60 IN TXT \"é; x\"\n"
	const short = "@ IN SOA ns admin (1 2 ; it's \"a comment\n 3 4 1m)\nwww A 192.0.2.1\n TXT \"é; x\"\n"
	want := []string{"www 60 A 192.0.2.1", "@ 60 SOA ns.e.test. admin.e.test. 1 2 3 4 60", `www 60 TXT "\195\169; x"`}
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(soa + rest)
		return text
	}
	for name, c := range map[string]struct{ text, origin string }{
		"plain":                    {text: soa + rest},
		"byte-order mark":          {text: "\uFEFF" + soa + "\uFEFF" + rest},
		"UTF-16LE":                 {text: utf16(unicode.LittleEndian)},
		"UTF-16BE":                 {text: utf16(unicode.BigEndian)},
		"CRLF":                     {text: strings.ReplaceAll(short, "\n", "\r\n"), origin: "e.test"},
		"CR":                       {text: strings.ReplaceAll(soa+rest, "\n", "\r")},
		"no final newline":         {text: strings.TrimSpace(rest + soa)},
		"no-break spaces":          {text: strings.ReplaceAll(soa, " ", "\u00a0") + rest},
		"no $ORIGIN and no $TTL":   {text: short, origin: "E.test."},
		"directives":               {text: "$origin e.test.\n$ttl 1M\n" + short},
		"an origin without a dot":  {text: "$ORIGIN e.test\n" + short, origin: "e.test"},
		"the last TTL is repeated": {text: soa + "www in a 192.0.2.1\nWWW txt \"é; x\"\n"},
		"a secondary's dump":       {text: "$ORIGIN .\ne.test 60 SOA ns.e.test. admin.e.test. 1 2 3 4 60\n" + rest},
		"Windows DNS":              {text: soa + strings.ReplaceAll(rest, " 60 ", " [AGE:3636304] 60 ")},
		"generic syntax":           {text: soa + strings.Replace(rest, "A 192.0.2.1", `TYPE1 \# 4 c0000201`, 1)},
		"a transfer with one SOA":  {text: "; <<>> DiG <<>> e.test AXFR +onesoa\n" + soa + rest + ";; XFR size: 4"},
		"a signed transfer": {text: "\n; <<>> DiG <<>> e.test AXFR\n" + soa + rest + soa +
			"key. 0 ANY TSIG hmac-sha256. 1 300 3 YWJj 1 NOERROR 0\n;; XFR size: 4 records\n"},
	} {
		zone := read(t, c.text, c.origin)
		diff := cmp.Diff(want, lines(t, zone, Options{}))
		if diff != "" || zone.Domain != "e.test" || len(zone.LeftOut)+len(zone.Warnings) > 0 {
			t.Errorf("%s: %s %v %v (-want +got):\n%s", name, zone.Domain, zone.LeftOut, zone.Warnings, diff)
		}
	}
}

// The forms of the providers are those of their exports; the names and values are made up.
func TestEveryRecordIsCarriedOrNamed(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		// A note is given by its line, name and type, and a part of its message.
		want, leftOut, warnings []string
	}{
		"Cloudflare": {
			text: `;; SOA Record
e.test	3600	IN	SOA	a.ns.cloudflare.com. dns.cloudflare.com. 2050000000 10000 2400 604800 3600
e.test.	1	IN	CNAME	app.example.net. ; cf_tags=cf-proxied:false
www.e.test.	120	IN	A	192.0.2.1 ; note cf_tags=cf-proxied:true
e.test.	60	IN	MX	0 _dc-mx.e.test.`,
			want: []string{"www 120 A 192.0.2.1", "@ 300 ALIAS app.example.net.",
				"@ 3600 SOA a.ns.cloudflare.com. dns.cloudflare.com. 2050000000 10000 2400 604800 3600"},
			leftOut:  []string{"5 e.test MX: '_' is not allowed"},
			warnings: []string{"3 e.test CNAME: Auto", "3 e.test CNAME: ALIAS", "4 www.e.test A: proxies"},
		},
		"Route 53": {
			text: `$ORIGIN e.test.
@	86400	AWS	ALIAS	A lb.example.net. Z1 false
@	86400	AWS	ALIAS	AAAA lb.example.net. Z1 false
www	86400	AWS	ALIAS	A app $self false
m	86400	AWS	ALIAS	MX app $self false
w	60	IN	A	192.0.2.1 ; AWS routing="WEIGHTED" weight=1 identifier="One"
\052.app	1	IN	TXT	"a""b"`,
			want:     []string{"@ 86400 ALIAS lb.example.net.", "www 86400 ALIAS app.e.test.", `*.app 1 TXT "a" "b"`},
			leftOut:  []string{"5 m.e.test ALIAS: alias for MX", "6 w.e.test A: routing policy"},
			warnings: []string{"2 e.test ALIAS: expand-alias", "3 e.test ALIAS: expand-alias", "4 www.e.test ALIAS: "},
		},
		"Azure": {
			text: `; Exported zone file from Azure DNS
$TTL 300
$ORIGIN e.test
@ 3600 IN SOA ns1-01.azure-dns.com. azuredns-hostmaster.microsoft.com (
              1 ; serial
              3600 300 2419200 300
              )
  172800 IN NS ns1-01.azure-dns.com.
cdn 3600 AZURE ALIAS A /subscriptions/0/resourceGroups/a`,
			want: []string{"@ 172800 NS ns1-01.azure-dns.com.",
				"@ 3600 SOA ns1-01.azure-dns.com. azuredns-hostmaster.microsoft.com. 1 3600 300 2419200 300"},
			leftOut: []string{"9 cdn.e.test ALIAS: Azure resource"},
		},
		"GoDaddy": {
			text: `$ORIGIN e.test.
@	600	 IN 	A	Parked
site	600	 IN 	A	WebsiteBuilder Site
www	3600	 IN 	CNAME	@
_sip._tls.@	3600	 IN 	SRV	100	1	443	sip.example.net.
@	3600	 IN 	TXT	""v=spf1 -all""`,
			want:    []string{"www 3600 CNAME e.test.", "_sip._tls 3600 SRV 100 1 443 sip.example.net."},
			leftOut: []string{"2 e.test A: Parked", "3 site.e.test A: malformed", "6 e.test TXT: doubled"},
		},
		"what no record set holds": {
			text: `$ORIGIN e.test.
@ 60 DNSKEY 257 3 13 YWJj
go URL https://example.net
a.other. A 192.0.2.1
version CH TXT "1"
@ CNAME a.test.
both CNAME a.test.
both A 192.0.2.1
two CNAME a.test.
two CNAME b.test.
@ DS 1 13 99 ab
bücher A 192.0.2.1
a\.b A 192.0.2.1
cut MX 10
word TXT “v=spf1 -all”
old 2147483648 A 192.0.2.1
none A`,
			want: []string{"both 60 A 192.0.2.1", "two 60 CNAME a.test."},
			leftOut: []string{"2 e.test DNSKEY: DNSSEC", "3 go.e.test URL: this type", "4 a.other A: outside",
				"5 version.e.test TXT: class", "6 e.test CNAME: ALIAS", "7 both.e.test CNAME: share",
				"10 two.e.test CNAME: line 9",
				"11 e.test DS: parent",
				"12 bücher.e.test A: xn--", `13 a\.b.e.test A: not allowed`,
				"14 cut.e.test MX: malformed",
				"15 word.e.test TXT: typographic", "16 old.e.test A: ttl", "17 none.e.test A: no value"},
		},
		"likely mistakes": {
			text: `$ORIGIN e.test.
a A 192.0.2.1
a 60 A 192.0.2.2
b.e.test A 192.0.2.1
c CNAME app.example.com
d TXT v=spf1 -all
sub NS ns.test.
x.sub A 192.0.2.1`,
			want: []string{"a 60 A 192.0.2.1", "a 60 A 192.0.2.2", "b.e.test 60 A 192.0.2.1", "x.sub 60 A 192.0.2.1",
				"c 60 CNAME app.example.com.e.test.", "sub 60 NS ns.test.", `d 60 TXT "v=spf1" "-all"`},
			warnings: []string{"2 a.e.test A: no TTL", "2 a.e.test A: from 60 to 300",
				"4 b.e.test.e.test A: no final dot",
				"5 c.e.test CNAME: no final dot", "6 d.e.test TXT: not in quotes", "8 x.sub.e.test A: delegated"},
		},
		"final dots that are missing": {
			text:     "$ORIGIN e.test.\n@ 60 MX 1 192.0.2.1\n$ORIGIN a.e.test\n",
			want:     []string{"@ 60 MX 1 192.0.2.1.e.test."},
			warnings: []string{"2 e.test MX: no final dot", "3 a.e.test.e.test $ORIGIN: no final dot"},
		},
		"octal escapes": {
			text: `$ORIGIN e.test.
a\100b 60 A 192.0.2.1
 TXT "of the same name"
caf\351 A 192.0.2.1
c CNAME 1.0\05725
star CNAME \052.x.test.
@ MX 1 a\072b.test.
www AWS ALIAS A a\100b $self false
t TXT "\100\052"`,
			want: []string{"c 60 CNAME 1.0/25.e.test.", `t 60 TXT "d4"`},
			leftOut: []string{`2 a\100b.e.test A: octal`, `3 a\100b.e.test TXT: octal`, `4 caf\351.e.test A: octal`,
				"6 star.e.test CNAME: '*'", `7 e.test MX: \072 in`, "8 www.e.test ALIAS: octal"},
		},
		"challenges of ACME": {
			text: "$ORIGIN e.test.\n_acme-challenge 60 TXT a\n_ACME-challenge.b TXT b\n_acme-challenge.c CNAME c.test.",
			want: []string{"_acme-challenge.c 60 CNAME c.test.",
				`_acme-challenge 60 TXT "a"`, `_acme-challenge.b 60 TXT "b"`},
			warnings: []string{"2 _acme-challenge.e.test TXT: solver", "3 _acme-challenge.b.e.test TXT: solver"},
		},
		"a semicolon in a CAA": {
			text: "$ORIGIN e.test.\na 60 CAA 0 issue ca.test;a=b\n" +
				"b CAA 0 issue \"ca.test\" ; c\nc CAA 0 issue ca.test",
			want:     []string{`a 60 CAA 0 issue "ca.test"`, `b 60 CAA 0 issue "ca.test"`, `c 60 CAA 0 issue "ca.test"`},
			warnings: []string{"2 a.e.test CAA: semicolon"},
		},
		"a TTL that begins its line": {
			text:     "$ORIGIN e.test.\n$TTL 60\n3600 IN TXT a\n1h TXT b\n404 60 TXT c\n1a TXT d",
			want:     []string{`1a 60 TXT "d"`, `1h 60 TXT "b"`, `3600 60 TXT "a"`, `404 60 TXT "c"`},
			warnings: []string{"3 3600.e.test TXT: if it is the TTL", "4 1h.e.test TXT: if it is the TTL"},
		},
		"a bad value in $GENERATE": {
			text:    "$ORIGIN e.test.\n$TTL 60\n$GENERATE 252-260/2 a$ A 192.0.2.$\n$GENERATE 255-260 b$ A 192.0.2.$",
			want:    []string{"a252 60 A 192.0.2.252", "a254 60 A 192.0.2.254", "b255 60 A 192.0.2.255"},
			leftOut: []string{"3 a$.e.test A: from 256 on", "4 b$.e.test A: from 256 on"},
		},
		"$GENERATE has the TTL of $TTL": {
			text: "$ORIGIN e.test.\n$TTL 77\n$GENERATE 9-11/2 h${1,3} A 192.0.2.$\n" +
				"$GENERATE 1-1 @ 5 IN MX \"$ mx$\"\n$GENERATE 1-1 $ CNAME $.0/25\n$GENERATE 2-1 x$ A 192.0.2.$",
			want: []string{"h010 77 A 192.0.2.9", "h012 77 A 192.0.2.11",
				"1 77 CNAME 1.0/25.e.test.", "@ 5 MX 1 mx1.e.test."},
			leftOut: []string{"6 x$.e.test A: range"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			zone := read(t, c.text, "")
			if diff := cmp.Diff(c.want, lines(t, zone, Options{})); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			expectNotes(t, zone.LeftOut, c.leftOut)
			expectNotes(t, zone.Warnings, c.warnings)
		})
	}
}

func TestAMissingFinalDotIsWarnedOf(t *testing.T) {
	const v4, v6 = "$ORIGIN 2.0.192.in-addr.arpa.\n", "$ORIGIN 8.b.d.0.1.0.0.2.ip6.arpa.\n"
	const forward = "$ORIGIN e.test.\n"
	for text, want := range map[string]int{
		v4 + "$GENERATE 3-4 $ PTR host$.example.com":       2,
		v4 + "$GENERATE 3-4 $ PTR host$.example.com.":      0,
		v4 + "$GENERATE 3-4 $ CNAME $.0/25":                0,
		v4 + "5 PTR host":                                  1,
		v6 + "5 PTR host.office":                           1,
		forward + "_ipp._tcp PTR printer._ipp._tcp":        0,
		forward + "a CNAME srv.corp.LOCAL":                 1,
		forward + "a CNAME foo.com.np":                     1,
		forward + "a CNAME foo.github.io":                  1,
		forward + "a CNAME foo.com.e.test.":                0,
		forward + "a HTTPS 1 cdn.example.net":              1,
		forward + `a NAPTR 1 1 "s" "SIP+D2U" "" sip.lan`:   1,
		forward + `$GENERATE 1-1 @ MX "$ mx$.example.net"`: 1,
	} {
		zone := read(t, "$TTL 60\n"+text, "")
		other := func(note Note) bool { return !strings.Contains(note.Message, "has no final dot") }
		if len(zone.Warnings) != want || slices.ContainsFunc(zone.Warnings, other) || len(zone.LeftOut) > 0 {
			t.Errorf("%q: got %v and %v, want %d warnings of a dot", text, zone.Warnings, zone.LeftOut, want)
		}
	}
}

func expectNotes(t *testing.T, got []Note, want []string) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(note Note, want string) bool {
		record, words, _ := strings.Cut(want, ": ")
		return fmt.Sprint(note.Line, " ", note.Key) == record && strings.Contains(note.Message, words)
	}) {
		t.Errorf("got %v\nwant %q", got, want)
	}
}

func TestAFileWhoseMeaningIsUnknownIsRefused(t *testing.T) {
	const soa, a = "e.test. 60 SOA ns admin 1 2 3 4 5\n", "a A 192.0.2.1\n"
	const dig = "; <<>> DiG 9.18 <<>> @ns.test axfr e.test"
	for text, want := range map[string]string{
		"; Transfer failed.\n":                         "transfer failed",
		soa + a + "; Transfer failed.\n":               "transfer failed",
		dig + "\n" + soa:                               "broke off",
		dig + "\n" + soa + a:                           "broke off",
		dig + "\n" + soa + a + soa + a:                 "broke off",
		dig + " +onesoa\n" + soa + a:                   "broke off",
		"$TTL 60\n$ORIGIN e.test.\n":                   "no records",
		"; a comment\n":                                "no records",
		`{"ResourceRecordSets": []}`:                   "cli53",
		"w\x00w\x00w\x00":                              "byte-order mark",
		"$include a\n" + soa:                           "line 1: $INCLUDE is refused",
		soa + " $INCLUDE a":                            "line 2: $INCLUDE is refused",
		soa + "$DATE 1":                                "line 2: \"$DATE 1\" is none of",
		soa + "$TTL IN":                                "not a TTL",
		soa + "a 1x A 192.0.2.1":                       "not a TTL",
		soa + "a TXT \"open\nb A 192.0.2.1":            "line 2: a quote is not closed",
		soa + "a TXT ( \"a\"\nb A 192.0.2.1":           "line 2: a parenthesis is not closed",
		soa + "# my records":                           "begin a comment with ;",
		soa + " www IN A 192.0.2.1":                    "begins with white space",
		" A 192.0.2.1\n" + soa:                         "has no name",
		soa + strings.Replace(soa, " 1 ", " 2 ", 1):    "line 2: this is a second SOA",
		soa + strings.Replace(soa, "e.", "other.", 1):  "line 2: this is a second SOA",
		"other.test. 60 SOA ns admin 1 2 3 4 5":        "but --origin is e.test.",
		soa + "a TXT " + strings.Repeat("x ", 300_000): "limit",
		soa + "$GENERATE 0-65535 a$ TXT " + strings.Repeat("x", 60_000): "limit",
	} {
		if _, err := Read(strings.NewReader(text), "e.test"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestALargeZoneIsSplitBetweenNames(t *testing.T) {
	const annotationLimit = 256 << 10
	text := "$TTL 60\n@ NS ns.test.\nsub NS ns.test.\n$GENERATE 1-1500 t$ TXT " + strings.Repeat("<", 250) + "\n"
	for i := range 3 {
		text += fmt.Sprintf("$GENERATE 1-1500 h$ A 192.0.2.%d\n", i)
	}
	zone := read(t, text, "_a.e.test")
	dnsZone, sets := zone.Objects(Options{ClassNameservers: true})
	setOf, names, entries := map[string]string{}, map[string]bool{}, 0
	for _, set := range sets {
		if encoded, _ := json.Marshal(set); len(encoded) > annotationLimit || names[set.Name] {
			t.Errorf("%s has %d bytes, or is there twice", set.Name, len(encoded))
		}
		for _, e := range set.Spec.Records {
			if other := setOf[e.Name]; other != "" && other != set.Name {
				t.Errorf("%s is in %s and %s", e.Name, other, set.Name)
			}
			setOf[e.Name] = set.Name
		}
		names[set.Name], entries = true, entries+len(set.Spec.Records)
	}
	if entries != 6001 || !names[dnsZone.Name+"-delegations"] || !strings.HasPrefix(dnsZone.Name, "a.e.test-") {
		t.Errorf("%s has %d entries in %v", dnsZone.Name, entries, names)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("@ SOA a b 1 2 3 4 5\n$GENERATE 1-2 a$ TXT \"\\$\"\nb 1 AWS ALIAS A c\n HTTPS 1 . alpn=h2\n")
	f.Fuzz(func(t *testing.T, text string) {
		if zone, err := Read(strings.NewReader(text), "e.test"); err == nil {
			lines(t, zone, Options{})
		}
	})
}
