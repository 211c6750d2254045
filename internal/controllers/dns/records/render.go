package records

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// The values of what an entry leaves out, in seconds.
const (
	DefaultTTL     = 300
	defaultRefresh = 10800
	defaultRetry   = 3600
	defaultExpire  = 604800
	defaultMinimum = 3600
)

// Render checks an entry of a record set of the given type, and returns its value
// as PowerDNS wants it. That is zone file syntax, but PowerDNS accepts only the
// spelling that it would print itself, which is not always that of miekg/dns.
func Render(recordType v1alpha1.RecordType, e *v1alpha1.RecordEntry) (string, error) {
	if err := checkType(recordType, e); err != nil {
		return "", err
	}
	if ttl := ptr.Deref(e.TTL, 0); ttl < 0 || ttl > math.MaxInt32 {
		return "", fmt.Errorf("ttl is %d, but must be from 0 to %d", ttl, math.MaxInt32)
	}
	var v value
	switch recordType {
	case v1alpha1.TypeA:
		v.text("content", e.A.Content, ipv4)
	case v1alpha1.TypeAAAA:
		v.text("content", e.AAAA.Content, ipv6)
	case v1alpha1.TypeALIAS:
		v.text("content", e.ALIAS.Content, target)
	case v1alpha1.TypeCNAME:
		v.text("content", e.CNAME.Content, target)
	case v1alpha1.TypeNS:
		v.text("content", e.NS.Content, hostname)
	case v1alpha1.TypePTR:
		v.text("content", e.PTR.Content, target)
	case v1alpha1.TypeTXT:
		v.add(quoteTXT(textOf(e.TXT.Content)))
	case v1alpha1.TypeMX:
		v.number("preference", e.MX.Preference, math.MaxUint16)
		v.text("exchange", e.MX.Exchange, orRoot(hostname))
	case v1alpha1.TypeSRV:
		v.number("priority", e.SRV.Priority, math.MaxUint16)
		v.number("weight", e.SRV.Weight, math.MaxUint16)
		v.number("port", e.SRV.Port, math.MaxUint16)
		v.text("target", e.SRV.Target, orRoot(hostname))
	case v1alpha1.TypeCAA:
		v.number("flag", e.CAA.Flag, math.MaxUint8)
		v.text("tag", e.CAA.Tag, caaTag)
		v.add(quote(strings.Join(textOf(e.CAA.Value), "")))
	case v1alpha1.TypeTLSA:
		v.number("usage", e.TLSA.Usage, math.MaxUint8)
		v.number("selector", e.TLSA.Selector, math.MaxUint8)
		v.number("matchingType", e.TLSA.MatchingType, math.MaxUint8)
		v.text("certData", e.TLSA.CertData, hexadecimal)
	case v1alpha1.TypeDS:
		v.number("keyTag", e.DS.KeyTag, math.MaxUint16)
		v.number("algorithm", e.DS.Algorithm, math.MaxUint8)
		v.number("digestType", e.DS.DigestType, math.MaxUint8)
		v.text("digest", e.DS.Digest, digest(dsDigestSizes[e.DS.DigestType]))
	case v1alpha1.TypeSSHFP:
		v.number("algorithm", e.SSHFP.Algorithm, math.MaxUint8)
		v.number("fingerprintType", e.SSHFP.FingerprintType, math.MaxUint8)
		v.text("fingerprint", e.SSHFP.Fingerprint, digest(sshfpDigestSizes[e.SSHFP.FingerprintType]))
	case v1alpha1.TypeNAPTR:
		v.number("order", e.NAPTR.Order, math.MaxUint16)
		v.number("preference", e.NAPTR.Preference, math.MaxUint16)
		v.text("flags", e.NAPTR.Flags, characterString)
		v.text("service", e.NAPTR.Service, characterString)
		v.text("regexp", e.NAPTR.Regexp, characterString)
		v.text("replacement", cmp.Or(strings.TrimSpace(e.NAPTR.Replacement), "."), orRoot(target))
	case v1alpha1.TypeHTTPS:
		v.service(e.HTTPS)
	case v1alpha1.TypeSVCB:
		v.service(e.SVCB)
	case v1alpha1.TypeSOA:
		v.text("mname", e.SOA.MName, target)
		v.text("rname", e.SOA.RName, mailbox)
		v.number("serial", ptr.Deref(e.SOA.Serial, 0), math.MaxUint32)
		v.number("refresh", cmp.Or(ptr.Deref(e.SOA.Refresh, 0), defaultRefresh), math.MaxUint32)
		v.number("retry", cmp.Or(ptr.Deref(e.SOA.Retry, 0), defaultRetry), math.MaxUint32)
		v.number("expire", cmp.Or(ptr.Deref(e.SOA.Expire, 0), defaultExpire), math.MaxUint32)
		v.number("ttl", cmp.Or(ptr.Deref(e.SOA.TTL, 0), defaultMinimum), math.MaxUint32)
	}
	if v.err != nil {
		return "", fmt.Errorf("%s.%w", fieldOf(recordType), v.err)
	}
	return strings.Join(v.fields, " "), nil
}

// A valueField is where an entry has its value if it is of that type.
type valueField struct {
	recordType v1alpha1.RecordType
	set        bool
}

func valueFields(e *v1alpha1.RecordEntry) []valueField {
	return []valueField{
		{v1alpha1.TypeA, e.A != nil}, {v1alpha1.TypeAAAA, e.AAAA != nil}, {v1alpha1.TypeALIAS, e.ALIAS != nil},
		{v1alpha1.TypeCAA, e.CAA != nil}, {v1alpha1.TypeCNAME, e.CNAME != nil}, {v1alpha1.TypeHTTPS, e.HTTPS != nil},
		{v1alpha1.TypeMX, e.MX != nil}, {v1alpha1.TypeNS, e.NS != nil}, {v1alpha1.TypePTR, e.PTR != nil},
		{v1alpha1.TypeSOA, e.SOA != nil}, {v1alpha1.TypeSRV, e.SRV != nil}, {v1alpha1.TypeSVCB, e.SVCB != nil},
		{v1alpha1.TypeTLSA, e.TLSA != nil}, {v1alpha1.TypeTXT, e.TXT != nil}, {v1alpha1.TypeDS, e.DS != nil},
		{v1alpha1.TypeNAPTR, e.NAPTR != nil}, {v1alpha1.TypeSSHFP, e.SSHFP != nil},
	}
}

// checkType requires the entry to have a value of the given type, and no other.
func checkType(want v1alpha1.RecordType, e *v1alpha1.RecordEntry) error {
	found := false
	for _, field := range valueFields(e) {
		if field.set && field.recordType != want {
			return fmt.Errorf("it sets %q, but recordType %s takes only %q", fieldOf(field.recordType), want, fieldOf(want))
		}
		found = found || field.set
	}
	if !found {
		return fmt.Errorf("it has no value; recordType %s needs %q", want, fieldOf(want))
	}
	return nil
}

func fieldOf(recordType v1alpha1.RecordType) string { return strings.ToLower(string(recordType)) }

// A value collects the fields of a record, and the first fault in them.
type value struct {
	fields []string
	err    error
}

// A formatter checks a field and returns PowerDNS's spelling of it.
type formatter func(string) (string, error)

func (v *value) add(field string) { v.fields = append(v.fields, field) }

func (v *value) fail(err error) { v.err = cmp.Or(v.err, err) }

func (v *value) number(field string, n, most int64) {
	if n < 0 || n > most {
		v.fail(fmt.Errorf("%s is %d, but must be from 0 to %d", field, n, most))
	}
	v.add(strconv.FormatInt(n, 10))
}

func (v *value) text(field, written string, spell formatter) {
	spelled, err := spell(strings.TrimSpace(written))
	if err != nil {
		v.fail(fmt.Errorf("%s %.80q: %w", field, written, err))
	}
	v.add(spelled)
}

func target(name string) (string, error) { return absolute(name, namePunctuation) }

// orRoot also allows a single dot, which means "none" or "this name".
func orRoot(spell formatter) formatter {
	return func(name string) (string, error) {
		if name == "." {
			return name, nil
		}
		return spell(name)
	}
}

func ipv4(s string) (string, error) {
	addr, err := netip.ParseAddr(s)
	if err != nil || !addr.Is4() {
		return "", errors.New("it is not an IPv4 address, or has leading zeros")
	}
	return addr.String(), nil
}

func ipv6(s string) (string, error) {
	addr, err := netip.ParseAddr(s)
	if err != nil || !addr.Is6() || addr.Zone() != "" {
		return "", errors.New("it is not an IPv6 address")
	}
	if addr.Is4In6() {
		return addr.StringExpanded(), nil // PowerDNS prints ::ffff:192.0.2.1, but cannot read it
	}
	return addr.String(), nil
}

func hexadecimal(s string) (string, error) {
	data, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil || len(data) == 0 {
		return "", errors.New("it must be pairs of hexadecimal digits")
	}
	return hex.EncodeToString(data), nil
}

// The bytes in a digest, by its type. Resolvers take a whole answer for malformed if one has another size.
var (
	dsDigestSizes    = map[int64]int{1: sha1.Size, 2: sha256.Size, 4: sha512.Size384}
	sshfpDigestSizes = map[int64]int{1: sha1.Size, 2: sha256.Size}
)

// digest is [hexadecimal] for so many bytes, or for any number if size is 0.
func digest(size int) formatter {
	return func(s string) (string, error) {
		digits, err := hexadecimal(s)
		if err == nil && size > 0 && len(digits) != 2*size {
			err = fmt.Errorf("it has %d hexadecimal digits, but its type needs %d", len(digits), 2*size)
		}
		return digits, err
	}
}

// characterString spells a text that cannot be split.
func characterString(content string) (string, error) {
	text := strings.Join(textOf(content), "")
	if len(text) > maxString {
		return "", fmt.Errorf("it is longer than %d bytes", maxString)
	}
	return quote(text), nil
}

func caaTag(tag string) (string, error) {
	if tag == "" || len(tag) > maxString ||
		slices.ContainsFunc([]rune(tag), func(c rune) bool { return !isAlphanumeric(c) }) {
		return "", errors.New("it must be 1 to 255 letters and digits")
	}
	return tag, nil
}
