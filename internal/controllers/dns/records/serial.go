package records

import (
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/api/dns/v1alpha1"
)

const soaFields, serialField = 7, 2

// A Serial is the version of a zone, from its SOA.
type Serial uint32

// Before compares serials as secondaries do: they wrap around (RFC 1982).
func (s Serial) Before(other Serial) bool { return int32(s-other) < 0 }

// Serial returns the serial of an SOA. It reports false for any other RRset.
func (r RRset) Serial() (Serial, bool) {
	if r.Type != v1alpha1.TypeSOA || len(r.Values) == 0 {
		return 0, false
	}
	fields := strings.Fields(r.Values[0])
	if len(fields) != soaFields {
		return 0, false
	}
	serial, err := strconv.ParseUint(fields[serialField], 10, 32)
	return Serial(serial), err == nil
}

// AtLeast returns an SOA with this serial, unless it asks for one that is both greater and later,
// which 0 and an exporter's 1 never are. Any other RRset is returned as it is.
func (r RRset) AtLeast(least Serial) RRset {
	if serial, ok := r.Serial(); !ok || serial > least && least.Before(serial) {
		return r
	}
	return r.replaceSerial(least)
}

// WithoutSerial returns an SOA with the serial 0, and any other RRset as it is.
func (r RRset) WithoutSerial() RRset {
	if _, ok := r.Serial(); !ok {
		return r
	}
	return r.replaceSerial(0)
}

func (r RRset) replaceSerial(serial Serial) RRset {
	fields := strings.Fields(r.Values[0])
	fields[serialField] = strconv.FormatUint(uint64(serial), 10)
	r.Values = []string{strings.Join(fields, " ")}
	return r
}

// SOAOf returns the SOA among some RRsets, or one without values.
func SOAOf(rrsets []RRset) RRset {
	if i := slices.IndexFunc(rrsets, func(r RRset) bool { return r.Type == v1alpha1.TypeSOA }); i >= 0 {
		return rrsets[i]
	}
	return RRset{}
}

// withSerial gives the wanted SOA the served serial, which PowerDNS raises with
// every change, unless it asks for a later one. A serial must never go back.
func withSerial(want, have RRset) (_ RRset, raised bool) {
	served, ok := have.Serial()
	if !ok {
		return want, false
	}
	want = want.AtLeast(served)
	sent, _ := want.Serial()
	return want, sent != served
}
