package audit

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// fault says what is wrong with a record. It never quotes the record, which may hold a secret.
type fault string

const (
	cutShort  fault = "the JSON is cut short"
	notJSON   fault = "not valid JSON"
	tooDeep   fault = "nested more than 1000 levels deep"
	tooLong   fault = "longer than 32 MiB"
	lostRest  fault = "no record was found after the damage"
	wrongType fault = "a field of the event has the wrong type"
	noTime    fault = "the event has no valid time"
)

func (f fault) Error() string { return string(f) }

func (f fault) isSyntax() bool { return f == cutShort || f == notJSON }

func faultOf(err error) fault {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return cutShort
	}
	return notJSON
}

const (
	maxDepth = 1000
	// stringDepth is what JSON in a string counts towards maxDepth, since each such level is a copy.
	stringDepth = maxDepth / 10
	whiteSpace  = " \t\r\n"
)

// The API server logs a patch as the client sent it, with any repeated key or invalid UTF-8.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// decoder reads JSON from memory. It keeps its first fault, after which every read returns nothing
// and every loop ends, so a caller checks once and still has what came before the fault.
type decoder struct {
	json  jsontext.Decoder
	input bytes.Buffer
	data  []byte
	fault fault
	// outerDepth is the depth at which data stood in other JSON.
	outerDepth int
	inner      *decoder
}

func (d *decoder) reset(data []byte) *decoder {
	d.data, d.fault, d.input = data, "", *bytes.NewBuffer(data)
	d.json.Reset(&d.input, lenient...)
	return d
}

// within returns a decoder for JSON that d has read. It is valid until the next call.
func (d *decoder) within(data []byte) *decoder {
	if d.inner == nil {
		d.inner = &decoder{outerDepth: d.outerDepth + stringDepth}
	}
	return d.inner.reset(data)
}

func (d *decoder) fail(f fault) {
	if d.fault == "" {
		d.fault = f
	}
}

// peek returns the kind of the next value, or 0 if there is none.
func (d *decoder) peek() jsontext.Kind {
	if d.fault != "" {
		return 0
	}
	return d.json.PeekKind()
}

func (d *decoder) offset() int { return int(d.json.InputOffset()) }

// rest returns what has not been read, without leading white space.
func (d *decoder) rest() []byte {
	return bytes.TrimLeft(d.data[d.offset():], whiteSpace)
}

// value returns the next value, as a part of the input.
func (d *decoder) value() []byte {
	if d.fault != "" {
		return nil
	}
	value, err := d.json.ReadValue()
	if err != nil {
		d.fault = faultOf(err)
		return nil
	}
	end := d.offset()
	return d.data[end-len(value) : end]
}

func (d *decoder) bracket() {
	if _, err := d.json.ReadToken(); err != nil {
		d.fail(faultOf(err))
	}
}

// expect reports whether the next value is of a kind. It skips any other, which is a fault unless it is null.
func (d *decoder) expect(kind jsontext.Kind) bool {
	got := d.peek()
	if got == kind {
		return true
	}
	d.value()
	if got != 'n' {
		d.fail(wrongType)
	}
	return false
}

func (d *decoder) enter(kind jsontext.Kind) bool {
	if !d.expect(kind) {
		return false
	}
	d.bracket()
	if d.outerDepth+d.json.StackDepth() > maxDepth {
		d.fail(tooDeep)
	}
	return d.fault == ""
}

// members yields the keys of an object. The loop must read the value of each.
func (d *decoder) members(yield func(key []byte) bool) {
	if !d.enter('{') {
		return
	}
	for d.peek() != '}' {
		if key := unquote(d.value()); d.fault != "" || !yield(key) {
			return
		}
	}
	d.bracket()
}

// elements yields once for each element of an array. The loop must read it.
func (d *decoder) elements(yield func() bool) {
	if !d.enter('[') {
		return
	}
	for d.peek() != ']' {
		if d.fault != "" || !yield() {
			return
		}
	}
	d.bracket()
}

// text returns the value of a string, which may share memory with the input.
func (d *decoder) text() []byte {
	if !d.expect('"') {
		return nil
	}
	return unquote(d.value())
}

// lenientText is for keys that envelopes use too, with values of other types.
func (d *decoder) lenientText() []byte { return unquote(d.value()) }

// unquote returns the value of a string, and nil for any other JSON.
func unquote(value []byte) []byte {
	switch {
	case len(value) == 0 || value[0] != '"':
		return nil
	case bytes.IndexByte(value, '\\') < 0:
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // invalid UTF-8 is replaced, and is the only error left
	return text
}

// integer reads a whole number, which some exporters put in quotes.
func (d *decoder) integer() int {
	raw := bytes.Trim(d.value(), `"`)
	n, err := strconv.Atoi(string(bytes.TrimSuffix(raw, []byte(".0"))))
	if err != nil && string(raw) != "null" {
		d.fail(wrongType)
	}
	return n
}

// object returns a decoder at the next value, which should be an object, and which Azure's tools put in a string.
func (d *decoder) object() *decoder {
	if d.peek() == '{' {
		return d
	}
	return d.within(d.lenientText())
}

// fragment is like value, but if the input is damaged there, it returns the rest of the input.
func (d *decoder) fragment() []byte {
	if value := d.value(); value != nil {
		return value
	}
	return bytes.TrimLeft(d.rest(), whiteSpace+":")
}
