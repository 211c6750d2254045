package pdns

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
)

// A Dialect is how one version of PowerDNS wants values spelled. Package records spells them for 4.7.
// From 5.1 on, the API takes one level of escapes off what it is sent, but not off what it
// answers, and it knows the SVCB keys 7 to 9 only by name. No one spelling suits both.
type Dialect struct {
	// Version is as the server gives it.
	Version string
}

// Dialect asks for the server's version. It is not kept, since the server may be upgraded at any time.
func (c *Client) Dialect(ctx context.Context) (Dialect, error) {
	server, err := c.api.Servers.Get(ctx, c.api.VHost)
	if err == nil && server.ID == nil {
		err = errNotPowerDNS
	}
	if err != nil {
		return Dialect{}, failure("looking for the PowerDNS API", err)
	}
	return Dialect{Version: ptr.Deref(server.Version, "")}, nil
}

// dialectFor asks only if the answer matters to these RRsets.
func (c *Client) dialectFor(ctx context.Context, rrsets []records.RRset) (Dialect, error) {
	for _, r := range rrsets {
		for _, value := range r.Values {
			if spellFor51(r.Type, value) != value || isEmptyCAA(r.Type, value) {
				return c.Dialect(ctx)
			}
		}
	}
	return Dialect{}, nil
}

// before takes a version that has no number, or a build from git with 0.0, for the latest.
func (d Dialect) before(major, minor int) bool {
	var version [2]int
	if _, err := fmt.Sscanf(d.Version, "%d.%d", &version[0], &version[1]); err != nil || version[0] == 0 {
		return false
	}
	return slices.Compare(version[:], []int{major, minor}) < 0
}

// Spell returns an RRset with its values as they are sent.
func (d Dialect) Spell(r records.RRset) records.RRset {
	if d.before(5, 1) {
		return r
	}
	respell := func(values []string) []string {
		values = slices.Clone(values)
		for i, value := range values {
			values[i] = spellFor51(r.Type, value)
		}
		return values
	}
	r.Values, r.Disabled = respell(r.Values), respell(r.Disabled)
	return r
}

// check refuses what must not reach the server.
func (d Dialect) check(r records.RRset) error {
	if d.before(4, 9) && slices.ContainsFunc(r.Values, func(value string) bool { return isEmptyCAA(r.Type, value) }) {
		return errors.New(`an empty CAA value crashes PowerDNS before 4.9 on LMDB, so it is not sent; write ";"`)
	}
	return nil
}

var emptyKey = regexp.MustCompile(` key\d\d+=""`)

// explain returns what to add to a refusal whose own words would not help.
func (d Dialect) explain(r records.RRset) string {
	if hasParams(r.Type) && !d.before(5, 1) && slices.ContainsFunc(r.Values, emptyKey.MatchString) {
		return " (5.1 cannot store a numbered key that has no value)"
	}
	return ""
}

func isEmptyCAA(recordType v1alpha1.RecordType, value string) bool {
	return recordType == v1alpha1.TypeCAA && strings.HasSuffix(value, ` ""`)
}

func hasParams(recordType v1alpha1.RecordType) bool {
	return recordType == v1alpha1.TypeSVCB || recordType == v1alpha1.TypeHTTPS
}

func spellFor51(recordType v1alpha1.RecordType, value string) string {
	if hasParams(recordType) {
		value = editParams(value, nameParam)
	}
	return escapeAgain(value)
}

// escapeAgain escapes each escape. A byte that is not printable ASCII gets one first.
func escapeAgain(value string) string {
	var b strings.Builder
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\' && i+1 < len(value) && (value[i+1] == '\\' || value[i+1] == '"'):
			i++
			b.WriteString(`\\\` + value[i:i+1])
		case c == '\\':
			b.WriteString(`\\`)
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\\%03d`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// word matches one field of a value. Its quoted parts may hold spaces.
var word = regexp.MustCompile(`(?:[^ "]|"(?:[^"\\]|\\.)*")+`)

// editParams rewrites each parameter of an SVCB or HTTPS value. They follow the priority and the target.
func editParams(value string, edit func(key, text string) string) string {
	field := 0
	return word.ReplaceAllStringFunc(value, func(param string) string {
		field++
		if field <= 2 {
			return param
		}
		key, text, _ := strings.Cut(param, "=")
		if edited := edit(key, text); edited != "" {
			return edited
		}
		return param
	})
}

var (
	toNames   = map[string]string{"key7": "dohpath", "key8": "ohttp", "key9": "tls-supported-groups"}
	toNumbers = map[string]string{"dohpath": "key7", "ohttp": "key8", "tls-supported-groups": "key9"}
)

// nameParam returns a parameter as 5.1 spells it, or "" if that is no different.
// So it is for a value that 5.1 cannot hold, which the server then refuses.
func nameParam(key, text string) string {
	switch {
	case key == "mandatory":
		return key + "=" + renameKeys(text, toNames)
	case key == "key7":
		return toNames[key] + "=" + text
	case key == "key8" && text == `""`:
		return toNames[key]
	case key == "key9":
		data := []byte(records.Unescape(strings.TrimSuffix(strings.TrimPrefix(text, `"`), `"`)))
		if len(data) == 0 || len(data)%2 != 0 {
			return ""
		}
		var groups []string
		for group := range slices.Chunk(data, 2) {
			groups = append(groups, strconv.Itoa(int(binary.BigEndian.Uint16(group))))
		}
		return toNames[key] + "=" + strings.Join(groups, ",")
	}
	return ""
}

// numberParam is the inverse of [nameParam]. A value must read the same
// on every version, or an upgrade of PowerDNS would make it somebody else's.
func numberParam(key, text string) string {
	switch key {
	case "mandatory":
		return key + "=" + renameKeys(text, toNumbers)
	case "dohpath":
		return toNumbers[key] + "=" + text
	case "ohttp":
		return toNumbers[key] + `=""`
	case "tls-supported-groups":
		if groups, err := records.TLSGroups(text); err == nil {
			return toNumbers[key] + "=" + groups
		}
	}
	return ""
}

func renameKeys(list string, names map[string]string) string {
	keys := strings.Split(list, ",")
	for i, key := range keys {
		if name, ok := names[key]; ok {
			keys[i] = name
		}
	}
	return strings.Join(keys, ",")
}
