package records

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// maxRRsetSize leaves room for a header and a question in the largest DNS message.
const maxRRsetSize = 65000

// A Source is a record set that belongs to the zone.
type Source struct {
	Name    string
	Created time.Time
	// Leaving is set while the record set is being deleted.
	Leaving bool
	// Frozen is set if the record set is refused as a whole. What is served under its names stays.
	Frozen bool
	Spec   *v1alpha1.DNSRecordSetSpec
}

// A NameResult says what became of one name in a record set.
type NameResult struct {
	// Name is as the record set spells it.
	Name string
	Key  Key
	// Reason is empty if the name is to be served. Message may then be a remark.
	Reason, Message string
}

// A Plan is what a zone should hold.
type Plan struct {
	// Results has the names of each record set that is neither leaving nor frozen, sorted.
	Results map[string][]NameResult

	apex   string
	want   map[Key]RRset
	winner map[Key]string
	// first is the first RRset that was won under each name, which decides about a CNAME.
	first map[string]Key
	// shared has the keys whose winner lets other record sets add values.
	shared map[Key]union
	// types are those of all record sets.
	types map[v1alpha1.RecordType]bool
	// broken keys are named by malformed entries.
	broken map[Key]bool
	// frozen has the keys of frozen record sets, and the values of those that are shared. No limit
	// bounds their number, so it has only hashes.
	frozen map[uint64]struct{}
	// leaving has the values of the record sets that are being deleted.
	leaving map[Key][]string
}

// NewPlan decides the content of a zone. Where record sets collide the older one
// wins, and of two of one age that with the smaller name. Shared ones merge
// their values. The nameservers give the zone its SOA and NS while no record set does.
func NewPlan(domain string, nameservers []string, sources []Source) *Plan {
	p := &Plan{
		Results: make(map[string][]NameResult, len(sources)),
		apex:    dns.CanonicalName(domain),
		want:    make(map[Key]RRset, len(sources)), winner: make(map[Key]string, len(sources)),
		first:  make(map[string]Key, len(sources)),
		shared: map[Key]union{}, broken: map[Key]bool{}, frozen: map[uint64]struct{}{},
		leaving: map[Key][]string{}, types: map[v1alpha1.RecordType]bool{},
	}
	byAge := func(a, b Source) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) }
	for _, source := range slices.SortedFunc(slices.Values(sources), byAge) {
		p.types[source.Spec.RecordType] = p.types[source.Spec.RecordType] || !source.Leaving
		if source.Frozen && !source.Leaving {
			p.freeze(domain, source.Spec)
			continue
		}
		var results []NameResult
		for _, c := range claimsOf(domain, source.Spec) {
			if source.Leaving {
				p.leaving[c.Key] = append(p.leaving[c.Key], c.Values...)
				continue
			}
			reason, message := p.admit(source, c)
			for _, name := range c.spellings {
				results = append(results, NameResult{Name: name, Key: c.Key, Reason: reason, Message: message})
			}
		}
		slices.SortFunc(results, func(a, b NameResult) int { return cmp.Compare(a.Name, b.Name) })
		p.Results[source.Name] = results
	}
	for _, fallback := range Apex(domain, nameservers) {
		if _, given := p.want[fallback.Key]; !given && !p.keeps(fallback.Key) {
			p.want[fallback.Key] = fallback
		}
	}
	return p
}

func (p *Plan) freeze(domain string, spec *v1alpha1.DNSRecordSetSpec) {
	for i := range spec.Records {
		if owner, err := Owner(domain, spec.Records[i].Name); err == nil {
			key := Key{owner, spec.RecordType}
			p.frozen[hashOf(key, "")] = struct{}{}
			if spec.Shared {
				value, _ := Render(key.Type, &spec.Records[i]) // one that is malformed was never served
				p.frozen[hashOf(key, canonical(key.Type, value))] = struct{}{}
			}
		}
	}
}

var keySeed = maphash.MakeSeed()

func hashOf(key Key, value string) uint64 {
	return maphash.Comparable(keySeed, [...]string{key.Name, string(key.Type), value})
}

func (p *Plan) isFrozen(key Key) bool {
	_, frozen := p.frozen[hashOf(key, "")]
	return frozen
}

// sharesFrozen reports whether a frozen record set adds this value to a shared name.
func (p *Plan) sharesFrozen(key Key, value string) bool {
	_, frozen := p.frozen[hashOf(key, canonical(key.Type, value))]
	return frozen
}

// isRefused reports whether a malformed entry or a frozen record set names a key.
func (p *Plan) isRefused(key Key) bool { return p.isFrozen(key) || p.broken[key] }

// admit admits a claim, or says why not.
func (p *Plan) admit(source Source, c *claim) (reason, message string) {
	name := strings.TrimSuffix(c.Name, ".")
	first, taken := p.first[c.Name]
	switch {
	case c.err != nil:
		p.broken[c.Key] = true
		return v1alpha1.ReasonInvalidRecord, c.err.Error()
	case source.Spec.Shared && p.shared[c.Key].seen != nil:
		return p.merge(c)
	case p.winner[c.Key] != "":
		return v1alpha1.ReasonNotOwner, fmt.Sprintf("%s: %s %s belongs to the older DNSRecordSet %s",
			c.entry, name, c.Type, p.winner[c.Key])
	case c.Type == v1alpha1.TypeCNAME && c.Name == p.apex:
		return v1alpha1.ReasonConflict, c.entry + ": a CNAME cannot stand beside the SOA and NS of the apex; use ALIAS"
	case taken && clash(first, c.Key):
		return v1alpha1.ReasonConflict,
			fmt.Sprintf("%s: a CNAME cannot share its name, and %s %s belongs to the older DNSRecordSet %s",
				c.entry, name, first.Type, p.winner[first])
	}
	p.want[c.Key], p.winner[c.Key] = c.RRset, source.Name
	if source.Spec.Shared {
		p.share(c)
	}
	if !taken {
		p.first[c.Name] = c.Key
	}
	return "", c.remark
}

func clash(a, b Key) bool { return a.Type == v1alpha1.TypeCNAME || b.Type == v1alpha1.TypeCNAME }

// keeps reports whether an RRset that nobody wins stays as it is served, so that
// a mistake in an edit does not take down a working name.
func (p *Plan) keeps(key Key) bool {
	first, taken := p.first[key.Name]
	return (p.isFrozen(key) || p.broken[key] && p.leaving[key] == nil) && (!taken || !clash(first, key))
}

// writtenByTools are types that signers and provisioning tools write, and whose loss is hard to notice.
var writtenByTools = []v1alpha1.RecordType{v1alpha1.TypeDS, v1alpha1.TypeSSHFP, v1alpha1.TypeNAPTR}

// prunes reports whether spec.prune reaches an RRset that others wrote.
func (p *Plan) prunes(key Key) bool {
	return declarable(p.apex, key) && (p.types[key.Type] || !slices.Contains(writtenByTools, key.Type))
}

// Wants reports whether a record set or the class gives key its values.
func (p *Plan) Wants(key Key) bool {
	_, wanted := p.want[key]
	return wanted
}

// DeletesFrom reports whether a record set that is being deleted may have values
// under key, which must then be replaced or removed.
func (p *Plan) DeletesFrom(key Key) bool { return p.leaving[key] != nil && !p.isEssential(key) }

// isEssential reports whether the zone would stop working without this RRset.
func (p *Plan) isEssential(key Key) bool {
	return key.Name == p.apex && (key.Type == v1alpha1.TypeSOA || key.Type == v1alpha1.TypeNS)
}

// A claim is what one record set asks for under one name.
type claim struct {
	RRset
	spellings []string
	// entry names the first entry, for messages.
	entry  string
	remark string
	err    error
}

func claimsOf(domain string, spec *v1alpha1.DNSRecordSetSpec) []*claim {
	claims := map[string]*claim{}
	for i := range spec.Records {
		e := &spec.Records[i]
		entry := fmt.Sprintf("records[%d] (%.80s)", i, e.Name)
		owner, err := Owner(domain, e.Name)
		if err != nil {
			owner = "invalid " + e.Name // the name of no RRset
		}
		c := claims[owner]
		if c == nil {
			c = &claim{entry: entry, RRset: RRset{Key: Key{owner, spec.RecordType}, TTL: uint32(ptr.Deref(e.TTL, DefaultTTL))}}
			claims[owner] = c
		}
		if !slices.Contains(c.spellings, e.Name) {
			c.spellings = append(c.spellings, e.Name)
		}
		value, renderErr := Render(spec.RecordType, e)
		if spec.RecordType == v1alpha1.TypeSOA && owner != dns.CanonicalName(domain) {
			renderErr = errors.New("an SOA belongs at the apex, which is named @")
		}
		if spec.RecordType == v1alpha1.TypeDS && owner == dns.CanonicalName(domain) {
			renderErr = errors.New("the DS of the apex belongs in the parent zone")
		}
		if err := cmp.Or(err, renderErr); err != nil && c.err == nil {
			c.err = fmt.Errorf("%s: %w", entry, err)
		}
		c.Values = append(c.Values, value)
	}
	for _, c := range claims {
		if c.err == nil {
			c.dropExtraValues()
		}
	}
	return slices.Collect(maps.Values(claims))
}

// dropExtraValues drops the values that PowerDNS would refuse as one too many.
func (c *claim) dropExtraValues() {
	const longValue = 1000
	if len(c.Values) == 1 && len(c.Values[0]) < longValue {
		return // by far the most common case, and it needs no parsing
	}
	if c.Type == v1alpha1.TypeSOA {
		slices.Reverse(c.Values)
	}
	seen, size := map[string]bool{}, 0
	c.Values = slices.DeleteFunc(c.Values, func(value string) bool {
		wire := canonical(c.Type, value)
		if seen[wire] {
			return true
		}
		seen[wire], size = true, size+len(wire)+1 // an answer's name takes one byte more than the root
		return false
	})
	switch {
	case hasOneValue(c.Type) && len(c.Values) > 1:
		c.Values, c.remark = c.Values[:1], fmt.Sprintf("A name has one %s, so only %s is served", c.Type, c.Values[0])
	case size > maxRRsetSize:
		c.err = fmt.Errorf("%s: the values of this name take more than the %d bytes that fit into a DNS answer",
			c.entry, maxRRsetSize)
	}
}
