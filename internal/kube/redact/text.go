package redact

import (
	"encoding/json"
	"regexp"
	"strings"
)

var (
	// assignment ends where a value begins, as after `name=`, `"name": `, `<name>` and `--name `.
	assignment = regexp.MustCompile(
		`((?:[A-Za-z_]|\(hidden\))(?:[\w.-]|\(hidden\))*)(\\?["']|)[ \t]*([=:>])[ \t]*|--([A-Za-z][\w.-]*)[ \t]+`)
	// plainWord may stand before a colon in a sentence.
	plainWord = regexp.MustCompile(`^[A-Za-z][a-z]*$`)
	// lineStart is what may stand before a name that has the rest of its line for a value.
	lineStart  = regexp.MustCompile(`^[\s#-]*(export +)?["']?$`)
	quoted     = regexp.MustCompile(`^("(\\.|[^"\\])*|'(''|[^'])*)`)
	jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

	// These are credentials by their form. The first group of each is what stays.
	urlPassword = regexp.MustCompile(`(://[^/\s:@"]*:)[^/\s"]+@`)
	bearerToken = regexp.MustCompile(`(Bearer +)[\w.~+/=-]{8,}`)
	privateKey  = regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(-----END [A-Z ]*-----|$)`)
)

// Text hides the known values in a text, and those that it gives under the name of a
// credential, as a configuration file, a command line, a URL or a document in JSON does.
func (r *Redactor) Text(s string) string {
	if strings.Contains(s, "PRIVATE KEY") { // first, since the lines around another key may be known values
		s = privateKey.ReplaceAllString(s, "${1}"+Hidden+"${2}")
	}
	s = r.Known(s)
	if !hasHint(s) {
		return s
	}
	var document any
	if strings.ContainsAny(strings.TrimSpace(s)[:1], "{[") && json.Unmarshal([]byte(s), &document) == nil {
		return hideAssignments(r.inJSON(s, document))
	}
	return hideAssignments(s)
}

// inJSON replaces strings in place, since the order of a document's keys may be what a report is about.
func (r *Redactor) inJSON(s string, document any) string {
	masks := map[string]string{}
	transform(document, false, func(leaf any, named bool) any {
		if text, ok := leaf.(string); ok {
			if masked := r.leaf(text, named).(string); masked != text {
				masks[text] = masked
			}
		}
		return leaf
	})
	if len(masks) == 0 {
		return s
	}
	return jsonString.ReplaceAllStringFunc(s, func(literal string) string {
		var text string
		if json.Unmarshal([]byte(literal), &text) != nil || masks[text] == "" {
			return literal
		}
		masked, _ := json.Marshal(masks[text]) // a string always can be
		return string(masked)
	})
}

func hideAssignments(s string) string {
	var out strings.Builder
	var scan scanner
	for line := range strings.Lines(s) {
		text := strings.TrimRight(line, "\r\n")
		out.WriteString(scan.line(text))
		out.WriteString(line[len(text):])
	}
	return out.String()
}

// A scanner holds what one line means for the next.
type scanner struct {
	// valueIsNamed is set after "name: DB_PASSWORD", until the next name or value.
	valueIsNamed bool
	// blockIndent is the least indentation of the lines that follow "password: |".
	blockIndent int
}

func (s *scanner) line(line string) string {
	indent := len(line) - len(strings.TrimLeft(line, " \t"))
	switch {
	case indent == len(line):
		return line
	case s.blockIndent > 0 && indent >= s.blockIndent:
		return line[:indent] + Hidden
	}
	s.blockIndent = 0
	if !s.valueIsNamed && !hasHint(line) {
		return line
	}
	line = bearerToken.ReplaceAllString(urlPassword.ReplaceAllString(line, "${1}"+Hidden+"@"), "${1}"+Hidden)

	var out strings.Builder
	shown := 0
	for _, at := range assignment.FindAllStringSubmatchIndex(line, -1) {
		if at[0] < shown {
			continue
		}
		name, from, to := valueAfter(line, at)
		value := line[from:to]
		// A known value, such as "password", may have hidden the telling part of the name.
		named := IsCredential(name) || strings.Contains(name, Hidden) || name == "value" && s.valueIsNamed
		if name == "name" || name == "value" {
			s.valueIsNamed = name == "name" && IsCredential(value)
		}
		switch {
		case !named || isHarmless(value):
		case strings.Trim(value, "|>+-") == "":
			s.blockIndent = at[0] + 1
		default:
			out.WriteString(line[shown:from] + Hidden)
			shown = to
		}
	}
	return out.String() + line[shown:]
}

// valueAfter returns the name in a match of [assignment], and where its value is. That is empty if it has none.
func valueAfter(line string, at []int) (name string, from, to int) {
	from, rest := at[1], line[at[1]:]
	until := func(ends string) int {
		if i := strings.IndexAny(rest, ends); i >= 0 {
			return from + i
		}
		return len(line)
	}
	if at[2] < 0 {
		name = line[at[8]:at[9]]
		switch {
		case strings.HasPrefix(rest, "-"):
			return name, from, from
		case quoted.MatchString(rest):
			return name, from + 1, from + len(quoted.FindString(rest))
		}
		return name, from, until(" \t\"\\")
	}
	name, before, separator := line[at[2]:at[3]], line[:at[2]], line[at[6]:at[7]]
	first := len(before) < 100 && lineStart.MatchString(before)
	before = strings.TrimRight(before, " ")
	inBraces := at[5] > at[4] || strings.HasSuffix(before, "{") || strings.HasSuffix(before, ",")
	// as in "reading the token: timeout"
	inSentence := separator == ":" && !first && !inBraces && plainWord.MatchString(name) && at[1] > at[7]
	switch {
	case separator == ">" && strings.HasSuffix(before, "<"):
		return name, from, until("<")
	case separator == ">", inSentence, separator == ":" && strings.IndexAny(rest, "{[") == 0:
		return name, from, from
	case quoted.MatchString(rest):
		return name, from + 1, from + len(quoted.FindString(rest))
	case strings.HasPrefix(rest, `\"`): // JSON inside a string
		value, _, _ := strings.Cut(rest[2:], `\"`)
		return name, from + 2, from + 2 + len(value)
	case inBraces && separator == ":":
		return name, from, until(",}]")
	case first, separator == ":":
		return name, from, len(line)
	default:
		return name, from, until(" \t\"\\")
	}
}
