package pdnstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// This file makes an older PowerDNS take and give values as 5.1 does. It follows that release's source:
// normalizeJsonString and gatherRecords in ws-auth.cc, and the SVCB parameters of rcpgenerator.cc.

// Imitate51 makes the API that of PowerDNS 5.1 from now on. A server that is 5.1 or later stays as it is.
func (s *Server) Imitate51(t testing.TB) {
	t.Helper()
	older := !s.AtLeast(t, "5.1")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.imitates51 = older
}

// AtLeast reports whether the real server has a version such as 4.9, or a later one.
func (s *Server) AtLeast(t testing.TB, version string) bool {
	t.Helper()
	server, err := s.Admin.Servers.Get(t.Context(), s.Admin.VHost)
	must(t, err)
	return *server.Version >= version
}

var (
	jsonContent = regexp.MustCompile(`"content": ?("(?:[^"\\]|\\.)*")`)
	jsonVersion = regexp.MustCompile(`"version": ?"[^"]*"`)
	// A service is told by its priority and its target, which an MX has too, and then its first parameter.
	service = regexp.MustCompile(`^\d+ \S*\. [a-z]`)
	escape  = regexp.MustCompile(`\\(\d{3}|.)`)

	numberedKey = regexp.MustCompile(`[ =,]key[789]\b`)
	emptyValue  = regexp.MustCompile(` key\d+=""`)
	namedGroups = regexp.MustCompile(` tls-supported-groups=([\d,]+)`)
	rawGroups   = regexp.MustCompile(` key9="((?:[^"\\]|\\.)*)"`)
	mandatory   = regexp.MustCompile(` mandatory=\S+`)
)

// editContents rewrites each record's content in a JSON document.
func editContents(document []byte, edit func(string) (string, error)) (_ []byte, err error) {
	document = jsonContent.ReplaceAllFunc(document, func(field []byte) []byte {
		var content string
		_ = json.Unmarshal(jsonContent.FindSubmatch(field)[1], &content)
		edited, editErr := edit(content)
		if editErr != nil {
			err = editErr
		}
		quoted, _ := json.Marshal(edited)
		return append([]byte(`"content":`), quoted...)
	})
	return document, err
}

func responseOf51(resp *http.Response) error {
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	body, _ = editContents(jsonVersion.ReplaceAll(body, []byte(`"version": "5.1.5"`)), giveAs51)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return nil
}

// unescape resolves one level of escapes, and passes each byte that it finds to write.
func unescape(text string, write func(byte) string) string {
	return escape.ReplaceAllStringFunc(text, func(match string) string {
		if n, err := strconv.ParseUint(match[1:], 10, 8); err == nil && len(match) == len(`\DDD`) {
			return write(byte(n))
		}
		return write(match[1])
	})
}

func takeAs51(content string) (string, error) {
	if strings.ContainsFunc(content, func(c rune) bool { return c < ' ' || c > '~' }) {
		return "", fmt.Errorf("Invalid character in record content '%s'", content) //nolint:staticcheck // its words
	}
	// Only what is not printable is escaped again, and a byte above 127 with its sign extended.
	content = unescape(content, func(c byte) string {
		if c < ' ' || c > '~' {
			return fmt.Sprintf(`\%03d`, uint32(int8(c)))
		}
		return string(c)
	})
	if !service.MatchString(content) {
		return content, nil
	}
	// It prints these in another way, and takes only what it would print.
	if numberedKey.MatchString(content) || emptyValue.MatchString(content) {
		return "", fmt.Errorf("Record '%s': Not in expected format", content) //nolint:staticcheck // its words
	}
	content = mandatory.ReplaceAllStringFunc(content,
		strings.NewReplacer("dohpath", "key7", "ohttp", "key8", "tls-supported-groups", "key9").Replace)
	content = namedGroups.ReplaceAllStringFunc(content, func(param string) string {
		var raw strings.Builder
		for group := range strings.SplitSeq(namedGroups.FindStringSubmatch(param)[1], ",") {
			n, _ := strconv.ParseUint(group, 10, 16)
			raw.WriteString(printByte(byte(n>>8)) + printByte(byte(n)))
		}
		return ` key9="` + raw.String() + `"`
	})
	return strings.NewReplacer(" dohpath=", " key7=", " ohttp", ` key8=""`).Replace(content), nil
}

func giveAs51(content string) (string, error) {
	if !service.MatchString(content) {
		return content, nil
	}
	content = mandatory.ReplaceAllStringFunc(content,
		strings.NewReplacer("key7", "dohpath", "key8", "ohttp", "key9", "tls-supported-groups").Replace)
	content = rawGroups.ReplaceAllStringFunc(content, func(param string) string {
		raw := unescape(rawGroups.FindStringSubmatch(param)[1], func(c byte) string { return string([]byte{c}) })
		var groups []string
		for ; len(raw) >= 2; raw = raw[2:] {
			groups = append(groups, strconv.Itoa(int(raw[0])<<8|int(raw[1])))
		}
		return " tls-supported-groups=" + strings.Join(groups, ",")
	})
	return strings.NewReplacer(" key7=", " dohpath=", ` key8=""`, " ohttp").Replace(content), nil
}

// printByte is PowerDNS's txtEscape for one byte.
func printByte(c byte) string {
	switch {
	case c < ' ' || c > '~':
		return fmt.Sprintf(`\%03d`, c)
	case c == '"' || c == '\\':
		return `\` + string(c)
	}
	return string(c)
}
