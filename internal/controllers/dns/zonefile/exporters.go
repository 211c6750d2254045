package zonefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/internal/controllers/dns/records"
)

// An exporter is a provider in whose files standard syntax has another meaning.
type exporter int

const (
	standard exporter = iota
	cloudflare
	azure
)

const (
	cloudflareAutoTTL, cloudflareAutoSeconds = 1, 300

	// The classes in which cli53 and the Azure CLI write aliases.
	classAWS, classAzure = "AWS", "AZURE"
)

var aliasTypes = []string{"ALIAS", "ANAME"}

func exporterOf(text string) exporter {
	switch {
	case strings.Contains(text, "cf_tags=") || strings.Contains(text, ".ns.cloudflare.com. dns.cloudflare.com. ") ||
		strings.Contains(text, ";; Domain: ") && strings.Contains(text, "\n;; Exported: "):
		return cloudflare
	case strings.Contains(text, "Exported zone file from Azure DNS"):
		return azure
	}
	return standard
}

// standardName also drops the ".@" with which GoDaddy ends the names of SRV records.
func standardName(name string) string { return route53Escapes.Replace(strings.TrimSuffix(name, ".@")) }

// standardize returns a record as miekg/dns can read it, in which an alias is a CNAME.
// The error says why the record cannot be carried.
func (p *parser) standardize(r rawRecord, key records.Key) (_ rawRecord, isAlias bool, err error) {
	flattened := p.exporter == cloudflare && r.recordType == "CNAME" &&
		(key.Name == p.apex || strings.Contains(r.comment, "cf-flatten-cname"))
	switch {
	case len(r.data) == 0:
		return r, false, errors.New("it has no value")
	case strings.Contains(r.comment, "AWS routing="):
		return r, false, errors.New("it has a routing policy of Route 53; declare the values for all clients")
	case r.class == classAzure:
		return r, false, errors.New("it is an alias of an Azure resource; declare that resource's address or name")
	case r.class == classAWS && len(r.data) > 1 && (r.data[0] == "A" || r.data[0] == "AAAA"):
		r.data, isAlias = r.data[1:2], true // the target's hosted zone and health check follow
	case r.class == classAWS:
		return r, false, fmt.Errorf("it is a Route 53 alias for %.20s, and an ALIAS gives only addresses", r.data[0])
	case r.class != "" && r.class != "IN":
		return r, false, fmt.Errorf("its class is %s, and only IN is served", r.class)
	case flattened || slices.Contains(aliasTypes, r.recordType):
		isAlias = true
	case !isType(r.recordType) && !strings.HasPrefix(r.recordType, "TYPE"):
		return r, false, errType(r.recordType)
	case r.recordType == "SOA" && p.exporter == azure && len(r.data) > 1 && strings.Contains(r.data[1], "."):
		r.data[1] = dns.Fqdn(r.data[1])
	case r.generate != "" && r.recordType != "TXT" && len(r.data) == 1:
		if fields := strings.Fields(strings.Trim(r.data[0], `"`)); len(fields) > 0 {
			r.data = fields // BIND wants a value of several fields in quotes
		}
	}
	if isAlias {
		r.recordType = "CNAME"
	}
	err = checkEscapes(key.Name)
	for _, i := range r.targets() {
		r.data[i] = route53Escapes.Replace(r.data[i])
		err = cmp.Or(err, checkEscapes(absolute(r.data[i], p.origin)))
	}
	if err != nil {
		return r, false, err
	}
	if isAlias {
		p.zone.warn(r.line, key, "it becomes an ALIAS, for which PowerDNS needs expand-alias and a resolver")
	}
	if strings.Contains(r.comment, "cf-proxied:true") {
		p.zone.warn(r.line, key, "Cloudflare proxies it; from here, clients get the origin's own address")
	}
	return r, isAlias, nil
}

func errType(recordType string) error {
	switch recordType {
	case "RRSIG", "NSEC", "NSEC3", "NSEC3PARAM", "DNSKEY", "CDS", "CDNSKEY":
		return errors.New("it is part of DNSSEC, which Settle does not manage; remove the parent's DS before you move")
	case "SPF":
		return errors.New("the type is obsolete; give the same text as a TXT record")
	}
	return errors.New("no record set has this type")
}
