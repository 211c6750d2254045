package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const tooDeep = "nested more than %d deep, which is the limit"

var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

const checkIndentation = "check the indentation and the quotes from this line on"

// yamlFixes are the usual causes of invalid YAML. The first whose pattern is in the file or the message is given.
var yamlFixes = []struct{ pattern, fix string }{
	{`\n<<<<<<< `, "the file has an unresolved merge conflict"},
	{`\n\t|tab character`, "indent with spaces, not tabs"},
	{"^\\s*```", "remove the ``` lines around it"},
	{`[\n:]\x{a0}`, "replace the no-break spaces with plain ones"},
	{`(?m)^//`, "remove the // comments"},
	{`(?m): +(>=? *v?\d|\* *($|[,}]))`,
		checkIndentation + `; a range that begins with > or * needs quotes, as in ">=1.30"`},
	{`\{\{`, checkIndentation + "; if this is a template, render it first"},
	{`mapping values are not allowed`, `check the indentation, and put a value that contains ": " in quotes`},
}

// CheckYAML is for YAML files that are no manifests. If the first document is malformed, or is mere text, it returns
// an error with the line and the usual cause.
func CheckYAML(file string, data []byte) error {
	text, err := decodeText(file, data)
	if err != nil {
		return err
	}
	var doc yaml.Node
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return yamlError(file, text, err)
	}
	if len(doc.Content) > 0 && doc.Content[0].ShortTag() == "!!str" {
		return yamlError(file, text, fmt.Errorf("line %d: expected keys and values, but found text", doc.Content[0].Line))
	}
	return nil
}

// yamlError gives the library's message our form, and the usual cause.
func yamlError(file string, text []byte, err error) error {
	m := yamlMessage.FindStringSubmatch(err.Error())
	where, message := file+":"+cmp.Or(m[1], "1"), m[2] // the library leaves out line 1
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		// The message has no line, and the "anchor" may be a password that begins with a star.
		before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
		return errorAt(file, lastLine(before),
			"a value that begins with * is a YAML alias, and this one has no anchor; put the value in quotes")
	}
	if strings.Contains(message, "control characters") { // this has no line either
		at := bytes.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
		return errorAt(file, lastLine(text[:max(at, 0)]), "invalid YAML: %s", message)
	}
	if strings.Contains(message, "exceeded max depth") {
		return fmt.Errorf("%s: "+tooDeep, where, MaxDepth)
	}
	for _, f := range yamlFixes {
		if pattern := regexp.MustCompile(f.pattern); pattern.Match(text) || pattern.MatchString(message) {
			return fmt.Errorf("%s: invalid YAML: %s; %s", where, message, f.fix)
		}
	}
	return fmt.Errorf("%s: invalid YAML: %s; %s", where, message, checkIndentation)
}

// notYAML matches what YAML refuses or reads otherwise in a JSON string: escapes, as of emoji, and control characters.
var notYAML = regexp.MustCompile(`(?:\\u\w{4})+|\\.|[\x7f-\x{9f}\x{2028}\x{2029}\x{feff}\x{fffe}\x{ffff}]`)

// jsonAsYAML turns a stream of JSON values into one YAML list with the same lines. It returns other text as it is.
func jsonAsYAML(file string, text []byte) ([]byte, error) {
	if bytes.IndexAny(bytes.TrimSpace(text), "{[") != 0 {
		return text, nil
	}
	list, decoder := []byte("["), json.NewDecoder(bytes.NewReader(text))
	for {
		start := decoder.InputOffset()
		switch err := decoder.Decode(new(json.RawMessage)); {
		case err == nil:
			list = append(append(list, text[start:decoder.InputOffset()]...), ',')
		case errors.Is(err, io.EOF):
			return notYAML.ReplaceAllFunc(append(list, ']'), escapeForYAML), nil
		case !strings.EqualFold(filepath.Ext(file), ".json"):
			return text, nil
		default:
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				const format = "invalid JSON: %v; check the commas and quotes, and remove any comments"
				return nil, errorAt(file, lastLine(text[:min(int(syntax.Offset), len(text))]), format, err)
			}
			end := lastLine(bytes.TrimRight(text, "\r\n"))
			return nil, errorAt(file, end, "invalid JSON: it ends too early; is the file cut short?")
		}
	}
}

func escapeForYAML(part []byte) []byte {
	var text string
	_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, part), &text) // it is part of a valid string
	quoted := strconv.QuoteToASCII(text)
	return []byte(quoted[1 : len(quoted)-1])
}

func lastLine(text []byte) int { return 1 + bytes.Count(text, []byte("\n")) }
