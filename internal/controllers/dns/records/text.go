package records

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxString is the most bytes in one string of a TXT record.
const maxString = 255

// textOf returns the strings that a TXT or CAA value stands for. A value that
// consists of quoted strings alone is read as in a zone file. Any other is literal,
// but for \;, which is how manifests for Datum's operator spell a semicolon.
func textOf(content string) []string {
	content = strings.TrimSpace(content)
	if parts, ok := unquote(content); ok {
		return parts
	}
	return []string{strings.ReplaceAll(content, `\;`, ";")}
}

// Content returns the TXT or CAA value that stands for exactly this text.
func Content(text string) string {
	if parts := textOf(text); utf8.ValidString(text) && len(parts) == 1 && parts[0] == text {
		return text
	}
	return quote(text)
}

// Unescape returns the bytes of a string as miekg/dns presents it.
func Unescape(escaped string) string {
	if parts, ok := unquote(`"` + escaped + `"`); ok && len(parts) == 1 {
		return parts[0]
	}
	return escaped
}

// unquote reads one or more quoted strings, with the escapes \X and \DDD.
func unquote(s string) (parts []string, ok bool) {
	for ; s != ""; s = strings.TrimLeft(s[1:], " \t\r\n") {
		if s[0] != '"' {
			return nil, false
		}
		var part []byte
		for s = s[1:]; s != "" && s[0] != '"'; {
			c, width := s[0], 1
			if c == '\\' {
				c, width = escape(s)
				if width == 0 {
					return nil, false
				}
			}
			part, s = append(part, c), s[width:]
		}
		if s == "" {
			return nil, false
		}
		parts = append(parts, string(part))
	}
	return parts, parts != nil
}

// escape reads the escape at the start of s. The width is 0 if it is malformed.
func escape(s string) (c byte, width int) {
	if len(s) < 2 {
		return 0, 0
	}
	if s[1] < '0' || s[1] > '9' {
		return s[1], 2
	}
	if n, err := strconv.ParseUint(s[1:min(4, len(s))], 10, 8); err == nil && len(s) >= 4 {
		return byte(n), 4
	}
	return 0, 0
}

// quote writes one string in printable ASCII.
func quote(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, c := range []byte(text) {
		switch {
		case c == '"' || c == '\\':
			b.WriteByte('\\')
			b.WriteByte(c)
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03d`, c)
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// quoteTXT writes the strings of a TXT record, splitting those that are too long.
func quoteTXT(parts []string) string {
	var quoted []string
	for _, part := range parts {
		for ; len(part) > maxString; part = part[maxString:] {
			quoted = append(quoted, quote(part[:maxString]))
		}
		quoted = append(quoted, quote(part))
	}
	return strings.Join(quoted, " ")
}
