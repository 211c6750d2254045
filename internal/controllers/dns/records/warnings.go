package records

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// A Warning is a likely mistake in an entry, which is served all the same.
type Warning struct {
	// Name is as the record set spells it.
	Name string
	// Message begins with the entry, as in "records[2] (www): ".
	Message string
}

// Warnings returns the likely mistakes of the sources that the plan was made of, by the source's
// name and in the order of its entries. A name gets each warning once, and none unless it is served.
func (p *Plan) Warnings(sources []Source) map[string][]Warning {
	all, cuts := map[string][]Warning{}, p.delegations()
	for _, source := range sources {
		served := make(map[string]Key, len(p.Results[source.Name]))
		for _, result := range p.Results[source.Name] {
			if result.Reason == "" {
				served[result.Name] = result.Key
			}
		}
		seen := map[Warning]bool{}
		for i := range source.Spec.Records {
			e := &source.Spec.Records[i]
			key, ok := served[e.Name]
			if !ok {
				continue
			}
			for _, text := range []string{nameWarning(p.apex, e.Name), targetWarning(p.apex, e), cuts.warning(key)} {
				if w := (Warning{e.Name, text}); text != "" && !seen[w] {
					seen[w] = true
					w.Message = fmt.Sprintf("records[%d] (%.80s): %s", i, e.Name, text)
					all[source.Name] = append(all[source.Name], w)
				}
			}
		}
	}
	return all
}

func nameWarning(apex, name string) string {
	if _, full := Relative(apex, name); !full || strings.HasSuffix(name, ".") {
		return ""
	}
	return fmt.Sprintf("the name has no final dot, so it is served as %s.%s", strings.ToLower(name), apex)
}

func targetWarning(apex string, e *v1alpha1.RecordEntry) string {
	name := strings.ToLower(strings.TrimSuffix(strings.TrimSpace(targetOf(e)), "."))
	switch {
	case name == "" || name == "localhost":
		return ""
	case !strings.Contains(name, "."):
		return fmt.Sprintf("the target %s has one label, and targets are absolute; did you mean %[1]s.%s?",
			name, strings.TrimSuffix(apex, "."))
	case strings.HasSuffix("."+name+".", "."+apex+apex):
		return fmt.Sprintf("the target %s has the domain twice, as if a final dot had been forgotten", name)
	}
	return ""
}

// targetOf returns the name that an entry points to, if it has one.
func targetOf(e *v1alpha1.RecordEntry) string {
	switch {
	case e.ALIAS != nil:
		return e.ALIAS.Content
	case e.CNAME != nil:
		return e.CNAME.Content
	case e.HTTPS != nil:
		return e.HTTPS.Target
	case e.MX != nil:
		return e.MX.Exchange
	case e.NAPTR != nil:
		return e.NAPTR.Replacement
	case e.NS != nil:
		return e.NS.Content
	case e.PTR != nil:
		return e.PTR.Content
	case e.SOA != nil:
		return e.SOA.MName
	case e.SRV != nil:
		return e.SRV.Target
	case e.SVCB != nil:
		return e.SVCB.Target
	}
	return ""
}

// zoneCuts are the names that a zone delegates, and the nameservers whose addresses are glue.
type zoneCuts struct{ names, nameservers map[string]bool }

func (p *Plan) delegations() zoneCuts {
	cuts := zoneCuts{names: map[string]bool{}, nameservers: map[string]bool{}}
	for key, rrset := range p.want {
		if key.Type != v1alpha1.TypeNS {
			continue
		}
		if key.Name != p.apex {
			cuts.names[key.Name] = true
		}
		for _, server := range rrset.Values {
			cuts.nameservers[strings.ToLower(server)] = true
		}
	}
	return cuts
}

// warning is for a record that a delegation hides: resolvers ask the other nameservers for it.
func (c zoneCuts) warning(key Key) string {
	isAddress := key.Type == v1alpha1.TypeA || key.Type == v1alpha1.TypeAAAA
	if len(c.names) == 0 || isAddress && c.nameservers[key.Name] {
		return ""
	}
	labels := dns.Split(key.Name)
	if key.Type == v1alpha1.TypeNS || key.Type == v1alpha1.TypeDS {
		labels = labels[1:] // these make up the delegation of their own name
	}
	for _, start := range labels {
		if cut := key.Name[start:]; c.names[cut] {
			return fmt.Sprintf("%s is delegated, so resolvers ask its nameservers for this record, and not this zone",
				strings.TrimSuffix(cut, "."))
		}
	}
	return ""
}
