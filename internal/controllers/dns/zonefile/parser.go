package zonefile

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A parser holds what a statement passes on to the later ones.
type parser struct {
	zone     *Zone
	apex     string
	exporter exporter

	origin, lastName string
	// defaultTTL is that of $TTL. Without one, a record has the TTL that was last given.
	defaultTTL, lastTTL *uint32

	records     []record
	count, size int
}

func errInclude(line int) error {
	return errorAt(line, "$INCLUDE is refused, since it reads other files; put that file's records in its place")
}

func errTooLarge(line int) error {
	return errorAt(line, "the zone has more than %d records or %d MiB, which is the limit", maxRecords, maxSize>>20)
}

func (p *parser) statement(s statement) error {
	generate := ""
	switch directive := s.directive(); {
	case directive == "":
	case directive == "$INCLUDE":
		return errInclude(s.line)
	case directive == "$ORIGIN" && len(s.fields) == 2:
		p.origin = absoluteOrigin(s.fields[1], p.origin)
		if _, full := records.Relative(p.apex, s.fields[1]); full && p.origin != dns.CanonicalName(s.fields[1]) {
			p.zone.warn(s.line, records.Key{Name: p.origin, Type: "$ORIGIN"}, "it has no final dot, so it is relative")
		}
		return nil
	case directive == "$TTL" && len(s.fields) == 2:
		ttl, err := parseTTL(s.line, s.fields[1])
		p.defaultTTL = &ttl
		return err
	case directive == "$GENERATE" && len(s.fields) > 2:
		generate, s.fields, s.indented = s.fields[1], s.fields[2:], false
	default:
		return errorAt(s.line, "%.80q is none of $ORIGIN name, $TTL seconds and $GENERATE range record",
			strings.Join(s.fields, " "))
	}
	r, err := s.record()
	if err != nil {
		return err
	}
	r.generate = generate
	return p.record(r)
}

func (p *parser) record(r rawRecord) error {
	if r.recordType == "TSIG" {
		return nil // the signature of a transfer, which dig prints with the zone
	}
	key := records.Key{Name: p.nameOf(r), Type: v1alpha1.RecordType(r.recordType)}
	if key.Name == "" {
		return errorAt(r.line, "the first record has no name, since its line begins with white space")
	}
	if key.Type == v1alpha1.TypeSOA && key.Name != p.apex {
		return errSecondSOA(r.line)
	}
	ttl, err := p.ttlOf(r, key)
	if err != nil {
		return err
	}
	r, isAlias, err := p.standardize(r, key)
	if err == nil {
		err = checkQuotes(r)
	}
	if err != nil {
		p.zone.leaveOut(r.line, key, err.Error())
		return nil
	}

	text := fmt.Sprintf("%s %d IN %s %s\n", key.Name, ttl, r.recordType, strings.Join(r.data, " "))
	if r.generate != "" {
		text = "$GENERATE " + r.generate + " " + text
	}
	values, before := dns.NewZoneParser(strings.NewReader(text), p.origin, ""), p.count
	for rr, ok := values.Next(); ok; rr, ok = values.Next() {
		p.count, p.size = p.count+1, p.size+dns.Len(rr)
		if p.count > maxRecords || p.size > maxSize {
			return errTooLarge(r.line)
		}
		if parsed, err := p.convert(rr, isAlias); err != nil {
			p.zone.leaveOut(r.line, records.Key{Name: strings.ToLower(rr.Header().Name), Type: key.Type}, err.Error())
		} else {
			parsed.line = r.line
			p.records = append(p.records, parsed)
			p.warnOfSpelling(r, rr, parsed.key)
		}
	}
	if err := values.Err(); err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "dns: "), " at line: ")
		p.zone.leaveOut(r.line, key, fmt.Sprintf("it is malformed: %.200s%s", cause, restOf(r.generate, p.count-before)))
	}
	return nil
}

// restOf says what is lost of a $GENERATE's range, if there is one, after so many records were read.
func restOf(numbers string, read int) string {
	start, stop, step := 0, 0, 1
	if given, _ := fmt.Sscanf(numbers, "%d-%d/%d", &start, &stop, &step); given < 2 {
		return ""
	}
	return fmt.Sprintf("; the range is left out from %d on", start+read*step)
}

func (p *parser) nameOf(r rawRecord) string {
	switch name := standardName(r.name); {
	case r.generate != "":
		if name == "@" || !dns.IsFqdn(name) { // not in lower case, in which ${0,2,X} would count otherwise
			return strings.TrimPrefix(name+"."+strings.TrimPrefix(p.origin, "."), "@.")
		}
		return name
	case name == "":
	case r.recordType == "SOA":
		p.lastName = absoluteOrigin(name, p.origin)
	default:
		p.lastName = absolute(name, p.origin)
	}
	if p.lastName == "" && r.recordType == "SOA" {
		p.lastName = p.apex
	}
	return p.lastName
}

// ttlOf follows RFC 2308, then RFC 1035, and then BIND, which falls back on the SOA's last field.
func (p *parser) ttlOf(r rawRecord, key records.Key) (uint32, error) {
	if r.ttl != "" {
		ttl, err := parseTTL(r.line, r.ttl)
		if ttl == cloudflareAutoTTL && p.exporter == cloudflare {
			p.zone.warn(r.line, key, "Cloudflare's TTL of 1 means Auto, so it becomes %d", cloudflareAutoSeconds)
			ttl = cloudflareAutoSeconds
		}
		p.lastTTL = &ttl
		return ttl, err
	}
	if known := cmp.Or(p.defaultTTL, p.lastTTL); known != nil {
		return *known, nil
	}
	if r.recordType == "SOA" && len(r.data) > 0 {
		if minimum, err := parseTTL(r.line, r.data[len(r.data)-1]); err == nil {
			p.defaultTTL = &minimum
			return minimum, nil
		}
	}
	p.zone.warn(r.line, key, "the file gives no TTL, so it is %d", records.DefaultTTL)
	return records.DefaultTTL, nil
}

// parseTTL also reads units, as in 1h30m.
func parseTTL(line int, field string) (uint32, error) {
	if seconds, err := strconv.ParseUint(field, 10, 32); err == nil {
		return uint32(seconds), nil
	}
	rr, ok := dns.NewZoneParser(strings.NewReader(". "+field+" IN NS .\n"), "", "").Next()
	if !ok || field[0] < '0' || field[0] > '9' {
		return 0, errorAt(line, "%.80q is not a TTL, such as 3600 or 1h", field)
	}
	return rr.Header().Ttl, nil
}

// convert returns the record less its line, or why no record set can hold it.
func (p *parser) convert(written dns.RR, isAlias bool) (record, error) {
	rr, err := overTheWire(written)
	if err != nil {
		return record{}, fmt.Errorf("it is malformed: %w", err)
	}
	entry, ok := records.EntryOf(rr)
	if !ok {
		return record{}, errType(dns.Type(rr.Header().Rrtype).String())
	}
	key := records.Key{
		Name: dns.CanonicalName(rr.Header().Name), Type: v1alpha1.RecordType(dns.Type(rr.Header().Rrtype).String()),
	}
	if isAlias {
		key.Type, entry.ALIAS, entry.CNAME = v1alpha1.TypeALIAS, entry.CNAME, nil
	}
	entry.Name, ok = records.Relative(p.apex, key.Name)
	if !ok {
		return record{}, fmt.Errorf("it is outside the zone %s", p.zone.Domain)
	}
	if strings.ContainsFunc(written.Header().Name, func(c rune) bool { return c > '~' }) {
		return record{}, errors.New("its name is not ASCII; write the form that begins with xn--")
	}
	if _, err := records.Owner(p.zone.Domain, entry.Name); err != nil {
		return record{}, err
	}
	value, err := records.Render(key.Type, &entry)
	return record{key: key, entry: entry, value: value}, err
}

// overTheWire returns a record as a resolver would get it, which leaves one spelling of each escape.
func overTheWire(rr dns.RR) (dns.RR, error) {
	wire := make([]byte, dns.Len(rr)+1) // packing an empty string wants a spare byte
	n, err := dns.PackRR(rr, wire, 0, nil, false)
	if err != nil {
		return nil, err
	}
	rr, _, err = dns.UnpackRR(wire[:n], 0)
	return rr, err
}
