// Package records turns record sets into the content of a zone: it spells names
// and values as PowerDNS wants them, decides between rival record sets, and finds
// the changes that a served zone needs. It does no I/O.
package records

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const (
	maxName  = 253
	maxLabel = 63
	// namePunctuation is what a name may hold beside letters and digits. The slash is for RFC 2317.
	namePunctuation = "-_/"
)

// Owner returns the one spelling of an entry's name: absolute and in lower case.
// It refuses a name outside the domain.
func Owner(domain, name string) (string, error) {
	apex := dns.CanonicalName(domain)
	owner := strings.ToLower(name)
	switch {
	case owner == "@":
		return apex, nil
	case !strings.HasSuffix(owner, "."):
		owner += "." + apex
	case owner != apex && !strings.HasSuffix(owner, "."+apex):
		return "", fmt.Errorf("it is outside the zone %s; a name without a final dot is relative to the zone", domain)
	}
	rest := strings.TrimPrefix(owner, "*.")
	if strings.Contains(rest, "*") {
		return "", errors.New("* is only allowed as the whole first label")
	}
	if len(owner) > maxName+1 {
		return "", errNameTooLong
	}
	return owner, checkLabels(rest, namePunctuation)
}

// Relative is the inverse of [Owner]. It reports false for a name outside the domain.
func Relative(domain, owner string) (string, bool) {
	apex, owner := dns.CanonicalName(domain), dns.CanonicalName(owner)
	if owner == apex {
		return "@", true
	}
	return strings.CutSuffix(owner, "."+apex)
}

var errNameTooLong = fmt.Errorf("the name is longer than %d characters", maxName)

// checkLabels checks an absolute name whose labels may hold letters, digits and punctuation.
func checkLabels(name, punctuation string) error {
	if len(name) > maxName+1 {
		return errNameTooLong
	}
	for label := range strings.SplitSeq(strings.TrimSuffix(name, "."), ".") {
		if label == "" {
			return errors.New("the name has an empty label")
		}
		if len(label) > maxLabel {
			return fmt.Errorf("the name has a label of more than %d characters", maxLabel)
		}
		for _, c := range label {
			if !isAlphanumeric(c) && !strings.ContainsRune(punctuation, c) {
				return fmt.Errorf("%q is not allowed in this name", c)
			}
		}
	}
	return nil
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// absolute adds the final dot to a target. Targets are never relative to the zone.
func absolute(name, punctuation string) (string, error) {
	name = strings.TrimSuffix(strings.TrimSpace(name), ".") + "."
	return name, checkLabels(name, punctuation)
}

// hostname is [absolute] for the targets that PowerDNS requires to be host names.
func hostname(name string) (string, error) {
	name, err := absolute(name, "-")
	if err == nil && (name[0] == '-' || strings.Contains(name, ".-") || strings.Contains(name, "-.")) {
		err = errors.New("a label of a host name cannot begin or end with a hyphen")
	}
	return name, err
}

// mailbox accepts an SOA contact as a name or as an e-mail address.
func mailbox(contact string) (string, error) {
	contact = strings.TrimSpace(contact)
	user, domain, isAddress := strings.Cut(contact, "@")
	if _, err := absolute(strings.NewReplacer(`\.`, "_", "@", ".").Replace(contact), namePunctuation+"+"); err != nil {
		return "", err
	}
	if isAddress {
		contact = strings.ReplaceAll(user, ".", `\.`) + "." + domain
	}
	if _, ok := dns.IsDomainName(contact); !ok || strings.Contains(contact, "@") {
		return "", errors.New("it is neither a name nor an e-mail address")
	}
	return dns.Fqdn(contact), nil
}

// Nameservers returns the servers of a class, sorted and each once.
func Nameservers(class *v1alpha1.DNSZoneClass) ([]string, error) {
	policy := class.Spec.NameServerPolicy
	if policy == nil || policy.Static == nil || len(policy.Static.Servers) == 0 {
		return nil, fmt.Errorf("DNSZoneClass %s has no nameservers", class.Name)
	}
	var servers []string
	seen := map[string]bool{}
	for _, server := range slices.Sorted(slices.Values(policy.Static.Servers)) {
		host, err := hostname(server)
		if err != nil {
			return nil, fmt.Errorf("DNSZoneClass %s has the nameserver %q: %w", class.Name, server, err)
		}
		host = strings.ToLower(host)
		if !seen[host] {
			seen[host] = true
			servers = append(servers, strings.TrimSpace(server))
		}
	}
	return servers, nil
}
