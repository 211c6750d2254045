package diagnose

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/redact"
)

// place is where a value stands in an object. Within a text of several lines, or a list of strings, part is the first
// word of the line or item and its rank among those with that word. A report shows only the path.
type place struct{ path, part string }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.path, q.path), cmp.Compare(p.part, q.part))
}

// leaf is one scalar, line or item. The zero value is an absent one.
type leaf struct {
	// text is the value as it is, and timeless has a mark in place of each time.
	text, timeless string
	present        bool
	// named is set if it stands under the name of a credential.
	named bool
}

// same leaves aside times, the order of words, and how a quantity is spelt.
func (l leaf) same(m leaf) bool {
	return l.present == m.present &&
		(l.timeless == m.timeless || sameWords(l.timeless, m.timeless) || equivalent(l.text, m.text))
}

func (l leaf) value() any {
	if !l.present {
		return nil
	}
	return l.text
}

// leaves is an object taken apart, so that two runs can be compared whatever the order of their lists.
type leaves map[place]leaf

// allocated matches what the server chooses, and what only repeats the rest of the object.
var allocated = regexp.MustCompile(`^\.metadata\.(name|generateName|namespace|deletion\w+)$|\.(uid|resourceVersion)$|` +
	`^\.spec\.(ports\[.*\]\.nodePort|healthCheckNodePort|clusterIPs|ipFamilies|ipFamilyPolicy)$|controller-uid|` +
	`last-applied|last-handled|deprecated\.daemonset\.template\.generation`)

func leavesOf(object content) leaves {
	now, _ := time.Parse(time.RFC3339, text(object, "metadata", "creationTimestamp")) // only to tell an epoch
	f := flattener{leaves: leaves{}, now: now, secret: isSecret(refOf(object))}
	f.add("", object, false)
	if address := (place{path: ".spec.clusterIP"}); f.leaves[address].text != "None" {
		delete(f.leaves, address)
	}
	return f.leaves
}

type flattener struct {
	leaves leaves
	now    time.Time
	secret bool
}

func (f *flattener) add(path string, value any, named bool) {
	if bookkeeping[path] || allocated.MatchString(path) {
		return
	}
	switch v := value.(type) {
	case nil:
	case content:
		for key, item := range v {
			if f.secret && path == ".data" {
				item = decodeSecret(item)
			}
			f.add(fields.Child(path, key), item, redact.NamesField(v, key, named))
		}
	case []any:
		f.addList(path, v, named)
	case string:
		if !strings.Contains(v, "\n") {
			f.leaves[place{path: path}] = f.leaf(v, named)
			return
		}
		// A line by itself may lack what marks it as a credential, such as the name on the line before.
		var lines []leaf
		cleaned := new(redact.Redactor).Text(v)
		for line := range strings.Lines(v) {
			lines = append(lines, f.leaf(strings.TrimSpace(line), named || !strings.Contains(cleaned, line)))
		}
		f.addParts(path, lines)
	default:
		f.leaves[place{path: path}] = f.leaf(render(v), named)
	}
}

func (f *flattener) addList(path string, list []any, named bool) {
	for _, key := range []string{"name", "type", "version"} {
		if entries := byKey(list, key); len(entries) == len(list) {
			for name, entry := range entries {
				f.add(item(path, key, name), entry, named)
			}
			return
		}
	}
	var scalars []leaf
	var objects []any
	for i, entry := range list {
		if _, isObject := entry.(content); isObject {
			objects = append(objects, entry)
		} else {
			scalars = append(scalars, f.leaf(render(entry), redact.NamesItem(list, i, named)))
		}
	}
	f.addParts(path, scalars)
	slices.SortStableFunc(objects, func(a, b any) int { return strings.Compare(stableText(a), stableText(b)) })
	for i, entry := range objects {
		f.add(path+"["+strconv.Itoa(i)+"]", entry, named)
	}
}

// stableText is what a value reads as in every run: without its times, hashes and generated values.
func stableText(value any) string {
	return tokenPattern.ReplaceAllStringFunc(timePattern.ReplaceAllString(render(value), ""), func(token string) string {
		if random(token) {
			return ""
		}
		return token
	})
}

var firstWord = regexp.MustCompile(`^[^=:\s]*`)

func (f *flattener) addParts(path string, parts []leaf) {
	slices.SortFunc(parts, func(a, b leaf) int { return strings.Compare(a.timeless, b.timeless) })
	rank := map[string]int{}
	for _, part := range parts {
		if part.text == "" {
			continue
		}
		word := firstWord.FindString(part.timeless)
		f.leaves[place{path, word + "#" + strconv.Itoa(rank[word])}] = part
		rank[word]++
	}
}

func (f *flattener) leaf(value string, named bool) leaf {
	timeless := timePattern.ReplaceAllStringFunc(value, func(match string) string {
		// A number of bytes can have as many digits as a Unix time.
		n, err := strconv.ParseFloat(match, 64)
		if err == nil && !epoch(n, f.now) && !strings.HasPrefix(match, f.now.Format("20060102")) {
			return match
		}
		return "(time)"
	})
	return leaf{text: value, timeless: timeless, present: true, named: named}
}

// placesOf returns every place of the objects, sorted.
func placesOf(objects ...leaves) []place {
	var places []place
	for _, o := range objects {
		places = slices.AppendSeq(places, maps.Keys(o))
	}
	slices.SortFunc(places, place.compare)
	return slices.Compact(places)
}

// looksGenerated reports whether a value holds a token that may be random, or a hash.
func (l leaf) looksGenerated() bool {
	return slices.ContainsFunc(tokenPattern.FindAllString(clip(l.timeless), -1), random)
}
