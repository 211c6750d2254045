package zonefile

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

// findApex returns the zone's name, with a final dot: that of its SOA, or else the given one,
// or else its first $ORIGIN.
func findApex(statements []statement, given string) (string, error) {
	if given != "" {
		given = dns.CanonicalName(given)
	}
	origin, firstOrigin, name := given, "", "@"
	for _, s := range statements {
		switch s.directive() {
		case "$INCLUDE":
			return "", errInclude(s.line)
		case "$ORIGIN":
			origin = absoluteOrigin(s.fields[len(s.fields)-1], origin)
			if origin != "." {
				firstOrigin = cmp.Or(firstOrigin, origin)
			}
		case "":
			r, err := s.record()
			if err != nil {
				return "", err
			}
			name = cmp.Or(r.name, name)
			if r.recordType != "SOA" {
				continue
			}
			apex := absoluteOrigin(name, origin)
			if given != "" && apex != given {
				return "", errorAt(s.line, "the SOA is that of %s, but --origin is %s", apex, given)
			}
			return checkApex(apex)
		}
	}
	return checkApex(cmp.Or(given, firstOrigin))
}

func checkApex(apex string) (string, error) {
	if apex == "" {
		return "", errors.New("the file does not name its domain; give it with --origin")
	}
	if _, ok := dns.IsDomainName(apex); !ok || apex == "." {
		return "", fmt.Errorf("%.260q is not the name of a domain", apex)
	}
	return apex, nil
}

// absolute returns a name in lower case and with a final dot.
func absolute(name, origin string) string {
	name = strings.ToLower(name)
	switch {
	case name == "@":
		return origin
	case dns.IsFqdn(name):
		return name
	}
	return name + "." + strings.TrimPrefix(origin, ".")
}

// absoluteOrigin is [absolute] for the name of a $ORIGIN or an SOA. Azure exports the one
// without its final dot, and Cloudflare the other.
func absoluteOrigin(name, origin string) string {
	if dns.CanonicalName(name) == origin {
		return origin
	}
	return absolute(name, origin)
}
