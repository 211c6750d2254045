package zonefile

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/miekg/dns"
)

// maxStatement is more than the largest record takes with every byte escaped.
const maxStatement = 512 << 10

// A statement is a directive or a record: one line, or several in parentheses.
type statement struct {
	line int
	// indented says that the record has the name of the one before it.
	indented bool
	// fields keep their quotes and escapes.
	fields  []string
	comment string
}

func split(text string) ([]statement, error) {
	var statements []statement
	var s statement
	number, depth, size := 0, 0, 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		if depth == 0 {
			s, size = statement{line: number, indented: line != strings.TrimLeftFunc(line, unicode.IsSpace)}, 0
		}
		size += len(line)
		if size > maxStatement {
			return nil, errorAt(s.line, "the record is longer than %d KiB, which is the limit", maxStatement>>10)
		}
		var err error
		if depth, err = s.scan(line, number, depth); err != nil {
			return nil, err
		}
		if depth == 0 && len(s.fields) > 0 {
			statements = append(statements, s)
		}
		if len(statements) > maxRecords {
			return nil, errTooLarge(number)
		}
	}
	if depth > 0 {
		return nil, errorAt(s.line, "a parenthesis is not closed")
	}
	return statements, nil
}

// scan adds the fields and the comment of a line, and returns how many parentheses are open after it.
func (s *statement) scan(line string, number, depth int) (int, error) {
	for line != "" {
		switch c, width := utf8.DecodeRuneInString(line); {
		case c == ';':
			s.comment, line = s.comment+line, ""
		case c == ')' && depth == 0:
			return 0, errorAt(number, "a parenthesis is closed that was not opened")
		case c == '(':
			depth, line = depth+1, line[width:]
		case c == ')':
			depth, line = depth-1, line[width:]
		case unicode.IsSpace(c):
			line = line[width:]
		default:
			end, closed := fieldEnd(line)
			if !closed {
				return 0, errorAt(number, `a quote is not closed on its line; write \" for one inside a text`)
			}
			s.fields, line = append(s.fields, line[:end]), line[end:]
		}
	}
	return depth, nil
}

func fieldEnd(line string) (end int, closed bool) {
	quoted, escaped := false, false
	for i, c := range line {
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			quoted = !quoted
		case !quoted && (unicode.IsSpace(c) || strings.ContainsRune("();", c)):
			return i, true
		}
	}
	return len(line), !quoted
}

// directive returns $ORIGIN and the like in upper case, or "" for a record.
func (s statement) directive() string {
	if strings.HasPrefix(s.fields[0], "$") {
		return strings.ToUpper(s.fields[0])
	}
	return ""
}

// A rawRecord is a record whose fields have been told apart. All but the type may be empty.
type rawRecord struct {
	line                         int
	name, ttl, class, recordType string
	data                         []string
	comment                      string
	// generate is the range of a $GENERATE.
	generate string
}

var (
	typeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)
	// age is what Windows DNS adds to a dynamic record.
	age = regexp.MustCompile(`^\[AGE:\d+]$`)
)

// record reads "[name] [TTL] [class] type data", in which the TTL may also follow the class.
func (s statement) record() (rawRecord, error) {
	r, rest := rawRecord{line: s.line, comment: s.comment}, s.fields
	if !s.indented {
		r.name, rest = rest[0], rest[1:]
	}
	for ; len(rest) > 0; rest = rest[1:] {
		switch field := strings.ToUpper(rest[0]); {
		case age.MatchString(field):
		case r.ttl == "" && '0' <= field[0] && field[0] <= '9':
			r.ttl = field
		case r.class == "" && isClass(field):
			r.class = field
		case isType(field) || typeName.MatchString(field) && (r.class != "" || rest[0] == field):
			r.recordType, r.data = field, rest[1:]
			return r, nil
		default:
			return r, s.notARecord()
		}
	}
	return r, s.notARecord()
}

func (s statement) notARecord() error {
	hint := "write its name, TTL, class, type and value, or begin a comment with ;"
	if s.indented {
		hint = "a line that begins with white space has no name, and begins with its TTL, class or type"
	}
	return errorAt(s.line, "%.80q is not a record: %s", strings.Join(s.fields, " "), hint)
}

func isClass(field string) bool {
	return dns.StringToClass[field] != 0 || field == classAWS || field == classAzure
}

func isType(field string) bool {
	return dns.StringToType[field] != 0 || slices.Contains(aliasTypes, field)
}
