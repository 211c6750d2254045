package zonefile

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

var (
	quotedStrings = regexp.MustCompile(`^("([^"\\]|\\.)*")+$`)
	ttlLike       = regexp.MustCompile(`^(?i:\d+[smhdw]?)+$`)
)

func isBare(field string) bool { return !quotedStrings.MatchString(field) }

// checkQuotes refuses a text that would be parsed, but as another than was meant.
func checkQuotes(r rawRecord) error {
	for _, field := range r.data {
		switch {
		case r.generate != "" && strings.Contains(strings.ReplaceAll(field, `\$`, ""), `\`):
			return errors.New(`the only escape that is read in $GENERATE is \$`)
		case r.recordType != "TXT" && r.recordType != "CAA" || !isBare(field):
		case strings.ContainsAny(field, "“”„"):
			return errors.New(`its text is in typographic quotes; write " instead`)
		case strings.Contains(strings.ReplaceAll(field, `\"`, ""), `"`):
			return errors.New(`its quotes are doubled or misplaced; put one pair around the text, and write \" inside`)
		}
	}
	return nil
}

// warnOfSpelling is for a record that is carried as any nameserver reads it, which may not be as it was meant.
func (p *parser) warnOfSpelling(r rawRecord, rr dns.RR, key records.Key) {
	if strings.EqualFold(r.name, "IN") && r.class == "" {
		p.zone.warn(r.line, key, "IN begins the line, so it is the name; indent the line if it is the class")
	}
	if r.ttl == "" && ttlLike.MatchString(r.name) && !dns.IsSubDomain("arpa.", p.apex) {
		p.zone.warn(r.line, key, "%s begins the line, so it is the name; indent the line if it is the TTL", r.name)
	}
	if !utf8.ValidString(strings.Join(r.data, " ")) {
		p.zone.warn(r.line, key, "its text is not UTF-8, and is served byte for byte")
	}
	switch rr := rr.(type) {
	case *dns.TXT:
		if r.data[0] != `\#` && slices.ContainsFunc(r.data, isBare) && (len(r.data) > 1 || r.comment != "") {
			p.zone.warn(r.line, key, "its text is not in quotes, so its spaces and all after a semicolon are lost")
		}
		if strings.HasPrefix(key.Name, "_acme-challenge.") {
			p.zone.warn(r.line, key, "it is probably left from an ACME challenge, and keeps a solver's record set "+
				"from this name; remove it unless it is in use")
		}
	case *dns.CAA:
		if r.data[0] != `\#` && isBare(r.data[len(r.data)-1]) && r.comment != "" {
			p.zone.warn(r.line, key, "its value is not in quotes, so all after a semicolon is lost")
		}
	case *dns.SOA:
		if min(rr.Refresh, rr.Retry, rr.Expire, rr.Minttl) == 0 {
			p.zone.warn(r.line, key, "a timer of 0 is served as that timer's default")
		}
	}
	p.warnOfRelativeTargets(r, rr, key)
}

// warnOfLikelyMistakes adds the warnings that the record sets' status will have.
func (z *Zone) warnOfLikelyMistakes() {
	sources := sourcesOf(z.rrsets)
	warnings := records.NewPlan(z.Domain, nil, sources).Warnings(sources)
	for i, set := range z.rrsets {
		for _, warning := range warnings[sources[i].Name] {
			z.warn(set.line, set.key, "%s", withoutEntry(warning.Message))
		}
	}
}

// withoutEntry drops the "records[0] (www): " that begins a message, since a note has the line instead.
func withoutEntry(message string) string {
	_, rest, _ := strings.Cut(message, "): ")
	return rest
}

// ApexNameservers returns the targets of the NS records at the apex.
func (z *Zone) ApexNameservers() (servers []string) {
	for _, set := range z.rrsets {
		if set.key.Type == v1alpha1.TypeNS && set.entries[0].Name == "@" {
			for _, entry := range set.entries {
				servers = append(servers, entry.NS.Content)
			}
		}
	}
	return servers
}
