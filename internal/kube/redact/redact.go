// Package redact decides what no command shows: the values of Secrets, the values
// that stand under the name of a credential, and such values wherever else they turn up.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
)

// Hidden stands in the place of a value.
const Hidden = "(hidden)"

// MaxLogLevel is the most detail that a log may have. Above it client-go logs the bodies of requests and answers.
const MaxLogLevel = 7

const (
	// minLength is the shortest value that is looked for inside words.
	minLength = 4
	// valuesPerSet bounds each of the three sets of a Redactor.
	valuesPerSet = 8192
)

// A Redactor recognises values wherever they turn up, without keeping them. It remembers the first
// for good and the later ones for a while, since a loop may make millions. The zero value is ready
// to use. It is not safe to add values while it is in use elsewhere.
type Redactor struct {
	first, older, recent valueSet
	// begins has a bit for the first two bytes of each value.
	begins [1 << 16 / 8]byte
	// short are the variables that are hidden only where they are a whole word.
	short []string
}

type valueSet struct {
	byPrefix map[string][]fingerprint
	size     int
}

type fingerprint struct {
	length int
	hash   uint64
	mask   string
}

var seed = maphash.MakeSeed()

// AddSecret has the values of a decoded Secret hidden.
func (r *Redactor) AddSecret(secret any) {
	object, _ := secret.(map[string]any)
	for _, value := range secretValues(object) {
		r.AddAs(value, Hidden)
	}
}

// secretValues returns the values of a Secret as they are meant, not in base64.
func secretValues(secret map[string]any) map[string]string {
	values := map[string]string{}
	for _, field := range []string{"data", "stringData"} {
		data, _ := secret[field].(map[string]any)
		for key, value := range data {
			values[key], _ = value.(string)
			if plain, err := base64.StdEncoding.DecodeString(values[key]); err == nil && field == "data" {
				values[key] = string(plain)
			}
		}
	}
	return values
}

// AddVariable has a variable's value hidden if its name is that of a credential.
func (r *Redactor) AddVariable(name, value string) {
	if !IsCredential(name) {
		return
	}
	r.AddAs(value, Hidden)
	value = strings.TrimSpace(value)
	isSwitch := slices.Contains([]string{"", "0", "1", "no", "yes", "on", "off"}, strings.ToLower(value))
	if len(value) < minLength && !isSwitch {
		r.short = append(r.short, value)
	}
}

// AddAs has a value replaced by mask: in base64, and each of its lines as it is or as quotes spell it.
func (r *Redactor) AddAs(value, mask string) {
	if isHarmless(value) {
		return
	}
	r.add(base64.StdEncoding.EncodeToString([]byte(value)), mask)
	for line := range strings.Lines(value) {
		line = strings.TrimSpace(line)
		r.add(line, mask)
		// YAML takes these for syntax: a parser quotes the rest, and drops quotes.
		r.add(strings.Trim(strings.TrimLeft(line, "*&!"), `"'`), mask)
		inJSON, _ := json.Marshal(line) // a string always can be
		for _, quoted := range []string{string(inJSON), strconv.Quote(line)} {
			r.add(quoted[1:len(quoted)-1], mask)
		}
	}
}

func (r *Redactor) add(value, mask string) {
	if len(value) < minLength || isHarmless(value) || r.match(value).length == len(value) {
		return
	}
	set := &r.first
	if set.size >= valuesPerSet {
		if r.recent.size >= valuesPerSet {
			r.older, r.recent = r.recent, valueSet{}
		}
		set = &r.recent
	}
	if set.byPrefix == nil {
		set.byPrefix = map[string][]fingerprint{}
	}
	prefix := strings.Clone(value[:minLength])
	set.byPrefix[prefix] = append(set.byPrefix[prefix], fingerprint{len(value), maphash.String(seed, value), mask})
	set.size++
	index, bit := bitOf(value)
	r.begins[index] |= bit
}

func bitOf(s string) (index int, bit byte) { return int(s[0])<<5 | int(s[1])>>3, 1 << (s[1] & 7) }

// match returns the longest known value that s starts with, or zero.
func (r *Redactor) match(s string) (longest fingerprint) {
	if index, bit := bitOf(s); r.begins[index]&bit == 0 {
		return longest
	}
	var last fingerprint
	for _, set := range []*valueSet{&r.first, &r.older, &r.recent} {
		for _, f := range set.byPrefix[s[:minLength]] {
			if f.length <= longest.length || f.length > len(s) {
				continue
			}
			if last.length != f.length {
				last = fingerprint{length: f.length, hash: maphash.String(seed, s[:f.length])}
			}
			if last.hash == f.hash {
				longest = f
			}
		}
	}
	return longest
}

// Known hides the values that were added, and nothing else.
func (r *Redactor) Known(s string) string {
	var out strings.Builder
	shown := 0
	for i := 0; r.first.size > 0 && i+minLength <= len(s); i++ {
		if found := r.match(s[i:]); found.length > 0 {
			out.WriteString(s[shown:i] + found.mask)
			shown = i + found.length
			i = shown - 1
		}
	}
	if shown > 0 {
		s = out.String() + s[shown:]
	}
	for _, value := range r.short {
		s = hideWord(s, value)
	}
	return s
}

func hideWord(s, value string) string {
	inWord := func(i int) bool { return i >= 0 && i < len(s) && word.MatchString(s[i:i+1]) }
	for from := 0; ; {
		i := strings.Index(s[from:], value)
		if i < 0 {
			return s
		}
		i += from
		if inWord(i-1) || inWord(i+len(value)) {
			from = i + 1
		} else {
			s, from = s[:i]+Hidden+s[i+len(value):], i+len(Hidden)
		}
	}
}
