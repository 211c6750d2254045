package diagnose

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Shape is what a single change looks like. A cause is a shape that keeps coming back.
type Shape int

// The shapes.
const (
	Other     Shape = iota
	Timed           // only a time or a duration differs
	Permuted        // the same parts in another order
	Fresh           // a new random-looking value
	Digest          // a hash of something else
	Respelled       // the same meaning
	Reworded        // an error message in which only a detail differs
	Counted         // a number went up by one
	Grew            // the old value and more
	Altered         // the server stored something else than was asked for
	Defaulted       // the server filled in what the request left out
	Echo            // the observer's edit passed along, or a record of having seen it
	recreated       // the object came back with a new UID
	sibling         // one more object of a family
	shapeCount
)

// maxClassified is how much of a string is searched for times and tokens.
const maxClassified = 64 << 10

var (
	timePattern = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T _-]\d\d[:-]?\d\d([:-]?\d\d)?([.,]\d+)?( ` +
		`?(Z|[+-]\d\d:?\d\d))?( [A-Z]{3,4})?( m=[+-][\d.]+)?` +
		`|\b\d{1,2}:\d\d:\d\d([.,]\d+)?\b|\b20\d{6}[T_-]?\d{6}Z?\b|\b[12]\d{9}(\d{3}){0,3}(\.\d+)?\b`)
	durationPattern = regexp.MustCompile(`\b(\d+h)?(\d+m)?\d+(\.\d+)? ?(ns|µs|us|ms|s|seconds?)\b`)
	tokenPattern    = regexp.MustCompile(`[A-Za-z0-9+/_=$.-]+`)
	hexPattern      = regexp.MustCompile(`^(sha\d+[:-])?([0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64})$`)
	digestPath      = regexp.MustCompile(`(?i)hash|checksum|digest|sha1|sha256|md5|fingerprint`)
	secretPath      = regexp.MustCompile(`(?i)pass|secret|token|salt|nonce|key|cert|uuid|id"?\]?$`)
	unspeakable     = regexp.MustCompile(
		`^[A-Za-z]*([b-df-hj-np-tv-xz]{5}|[B-DF-HJ-NP-TV-XZ]{6}|[jqxz][b-df-hj-np-tv-xz]{2}|q[^u])[A-Za-z]*$`)
	messagePath = regexp.MustCompile(`(?i)(message|msg|error|reason|detail|description)s?"?\]?$`)
	errorWords  = regexp.MustCompile(`(?i)\berr(or)?\b|fail|refused|timeout|timed out|unable|cannot|could ` +
		`not|denied|forbidden|unavailable|unreachable|invalid|not found|reset by|broken pipe|deadline|exception|no ` +
		`such|can't|couldn't|unexpected|rejected|throttl|too many requests`)
)

// classify says what a change looks like. secret marks a value of a Secret.
func classify(d delta, secret bool, now time.Time) Shape {
	if equivalent(d.old, d.next) {
		return Respelled
	}
	if d.old == nil || d.next == nil {
		return Other
	}
	if x, ok := number(d.old); ok {
		y, _ := number(d.next)
		return classifyNumbers(d.path, x, y, now)
	}
	switch old := d.old.(type) {
	case string:
		if next, ok := d.next.(string); ok {
			return classifyStrings(d.path, old, next, secret, now)
		}
	case []any:
		next, _ := d.next.([]any)
		switch {
		case len(next) > len(old):
			return Grew
		case permuted(old, next):
			return Permuted
		case len(next) == len(old) && maskTimes(render(old)) == maskTimes(render(next)):
			return Timed
		}
	}
	return Other
}

func classifyNumbers(path string, old, next float64, now time.Time) Shape {
	switch {
	case epoch(old, now) && epoch(next, now):
		return Timed
	case next == old+1 && !strings.Contains(strings.ToLower(path), "replicas"):
		return Counted
	case math.Abs(next-old) > 1e5 && digestPath.MatchString(path):
		return Digest
	case math.Abs(next-old) > 100 && secretPath.MatchString(path):
		return Fresh
	}
	return Other
}

// epoch reports whether n is a Unix time near now, in seconds or a thousandth part thereof.
func epoch(n float64, now time.Time) bool {
	const near = 400 * 24 * 3600
	for _, unit := range []float64{1, 1e3, 1e6, 1e9} {
		if math.Abs(n/unit-float64(now.Unix())) < near {
			return true
		}
	}
	return false
}

func classifyStrings(path, old, next string, secret bool, now time.Time) Shape {
	x, errOld := strconv.ParseFloat(old, 64)
	y, errNew := strconv.ParseFloat(next, 64)
	if errOld == nil && errNew == nil {
		if shape := classifyNumbers(path, x, y, now); shape != Other {
			return shape
		}
	}
	if extended(old, next) {
		return Grew
	}
	old, next = clip(old), clip(next)
	isError := !secret && strings.Contains(next, " ") && errorWords.MatchString(next) &&
		!strings.Contains(strings.TrimSpace(next), "\n") ||
		messagePath.MatchString(path) && errorWords.MatchString(path+" "+next)
	timeless, timelessNew := maskTimes(old), maskTimes(next)
	switch {
	case timeless == timelessNew && old != next && isError:
		return Reworded
	case timeless == timelessNew && old != next:
		return Timed
	case sameWords(old, next):
		return Permuted
	case !secret && !secretPath.MatchString(path) && (digestPath.MatchString(path) || hexPattern.MatchString(next)):
		return Digest
	}
	gone, come, kept := compareTokens(timeless, timelessNew)
	detail := len(come) > 0 && len(gone) == len(come) && kept >= len(come)
	switch {
	case detail && (isError || messagePath.MatchString(path) && slices.ContainsFunc(come, volatile)):
		return Reworded
	case slices.ContainsFunc(come, random) && slices.ContainsFunc(gone, random):
		return Fresh
	case (secret || secretPath.MatchString(path)) && len(come) > 0 && len(come[0]) >= 6 && len(gone) > 0:
		return Fresh
	case len(gone) == 0 && len(come) > 0:
		return Grew
	}
	return Other
}

// extended reports whether next is old with more at one end. The end may have a closing bracket.
func extended(old, next string) bool {
	switch {
	case len(next) <= len(old) || len(old) < 4:
		return false
	case len(old) > maxClassified:
		return true
	}
	before, after := strings.TrimRight(old, "]}"), strings.TrimLeft(old, "[{")
	return (strings.HasPrefix(next, before) || strings.HasSuffix(next, after)) && maskTimes(old) != maskTimes(clip(next))
}

func clip(s string) string { return s[:min(len(s), maxClassified)] }

func maskTimes(s string) string {
	return durationPattern.ReplaceAllString(timePattern.ReplaceAllString(s, "T"), "T")
}

// sameWords reports whether two strings are made of the same words, in whatever order.
func sameWords(old, next string) bool {
	if len(old) != len(next) || old == next {
		return false
	}
	split := func(s string) []string {
		words := strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		slices.Sort(words)
		return words
	}
	a := split(old)
	return len(a) > 1 && slices.Equal(a, split(next))
}

// compareTokens returns the tokens that only old has, those that only next has, and how many both have.
func compareTokens(old, next string) (gone, come []string, kept int) {
	left := map[string]int{}
	oldTokens := tokenPattern.FindAllString(old, -1)
	for _, t := range oldTokens {
		left[t]++
	}
	for _, t := range tokenPattern.FindAllString(next, -1) {
		if left[t] > 0 {
			left[t]--
			kept++
		} else {
			come = append(come, t)
		}
	}
	for _, t := range oldTokens {
		if left[t] > 0 {
			left[t]--
			gone = append(gone, t)
		}
	}
	return gone, come, kept
}

var longNumber = regexp.MustCompile(`\d{4}`)

// volatile reports whether a token looks like a request ID, a port or a temporary name, and not like a count.
func volatile(token string) bool {
	return random(token) || longNumber.MatchString(token) || strings.Contains(token, "tmp")
}

// random reports whether a token looks generated: it keeps switching between digits, lower and upper
// case, or its letters cannot be pronounced.
func random(token string) bool {
	if len(token) < 8 {
		return false
	}
	if len(token) >= 12 && unspeakable.MatchString(token) {
		return true
	}
	switches, last := 0, 0
	for _, r := range token {
		class := 0
		switch {
		case unicode.IsDigit(r):
			class = 1
		case unicode.IsLower(r):
			class = 2
		case unicode.IsUpper(r):
			class = 3
		default:
			continue
		}
		// A capital that starts a word is no sign of chance.
		if last != 0 && class != last && (last != 3 || class != 2) {
			switches++
		}
		last = class
	}
	return switches >= 2 && switches*7 >= min(len(token), 42)
}
