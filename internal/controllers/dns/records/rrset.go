package records

import (
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/api/dns/v1alpha1"
)

// A Key names an RRset. Name is absolute and in lower case.
type Key struct {
	Name string
	Type v1alpha1.RecordType
}

func (k Key) String() string { return strings.TrimSuffix(k.Name, ".") + " " + string(k.Type) }

// An RRset is all the values of one name and type. As a change, one without values is a deletion.
type RRset struct {
	Key
	TTL    uint32
	Values []string
	// Disabled are those of the values that PowerDNS holds without serving them.
	Disabled []string
}

// Lines returns the records as a zone file has them.
func (r RRset) Lines() []string {
	lines := make([]string, len(r.Values))
	for i, value := range r.Values {
		lines[i] = strings.Join([]string{r.Name, strconv.FormatUint(uint64(r.TTL), 10), string(r.Type), value}, " ")
	}
	return lines
}

// where returns the RRset with only some of its values.
func (r RRset) where(keep func(value string) bool) RRset {
	drop := func(value string) bool { return !keep(value) }
	r.Values = slices.DeleteFunc(slices.Clone(r.Values), drop)
	r.Disabled = slices.DeleteFunc(slices.Clone(r.Disabled), drop)
	return r
}

// declarable reports whether a record set could have this name and type.
func declarable(apex string, key Key) bool {
	_, err := Owner(apex, key.Name)
	return err == nil && slices.ContainsFunc(valueFields(&v1alpha1.RecordEntry{}), func(f valueField) bool {
		return f.recordType == key.Type
	})
}

// Equal reports whether two RRsets of one name and type hold the same, but for spelling, order and an SOA's serial.
func (r RRset) Equal(other RRset) bool {
	if len(r.Values) != len(other.Values) || len(r.Values) > 0 && r.TTL != other.TTL {
		return false
	}
	if len(r.Disabled) != len(other.Disabled) {
		return false
	}
	return slices.Equal(r.Values, other.Values) || slices.Equal(r.canonicalValues(), other.canonicalValues())
}

func (r RRset) canonicalValues() []string {
	values := make([]string, len(r.Values))
	for i, value := range r.Values {
		values[i] = canonical(r.Type, value)
	}
	slices.Sort(values)
	return values
}
