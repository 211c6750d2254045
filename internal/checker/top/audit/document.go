package audit

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// documentCutter finds the records in JSON of any layout and length: the values at the top, or if one
// is an array or an envelope such as an EventList, the elements of its list.
type documentCutter struct {
	json jsontext.Decoder
	in   documentReader

	// object holds the members so far of an object at the top. It is nil once that shows a list of records.
	object     []byte
	objectLine int

	// search is set from a damaged record to the start of the next.
	search *search
}

func newDocumentCutter(r io.Reader) *documentCutter {
	c := &documentCutter{in: documentReader{r: r}}
	c.json.Reset(&c.in, lenient...)
	return c
}

func (c *documentCutter) cut(b *block) error {
	if c.search != nil {
		return c.skip(b)
	}
	if c.object == nil {
		c.in.recordBytes = 0
	}
	err := c.step(b)
	if err == nil {
		return nil
	}
	f := faultOf(err)
	if errors.Is(err, tooLong) {
		f = tooLong
	} else if _, damaged := errors.AsType[*jsontext.SyntacticError](err); !damaged {
		return cause(err)
	}
	c.abandon(b, f)
	return nil
}

// cause returns the reader's own error, which the decoder has wrapped unless it is io.EOF.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}

func (c *documentCutter) step(b *block) error {
	inside, _ := c.json.StackIndex(c.json.StackDepth())
	switch next := c.json.PeekKind(); {
	case inside == '[' && next != ']':
		value, err := c.json.ReadValue()
		if err == nil {
			b.add(value, c.line()-countLines(value))
		}
		return err
	case inside == '{' && next == '"':
		return c.member()
	}
	token, err := c.json.ReadToken()
	switch kind := token.Kind(); {
	case err != nil:
		return err
	case kind == '{':
		c.object, c.objectLine = []byte("{"), c.line()
	case kind == '}' && c.object != nil:
		b.add(append(bytes.TrimSuffix(c.object, []byte(",")), '}'), c.objectLine)
		c.object = nil
	case inside == 0 && kind != '[':
		b.addFault(notJSON, c.line())
	}
	return nil
}

// member reads a member of an object at the top, or enters it if it is the list of records.
func (c *documentCutter) member() error {
	key, err := c.json.ReadValue()
	if err != nil {
		return err
	}
	key = key.Clone()
	if holdsList(unquote(key)) && c.json.PeekKind() == '[' {
		c.object = nil
		_, err := c.json.ReadToken()
		return err
	}
	value, err := c.json.ReadValue()
	if c.object != nil {
		c.object = append(c.object, slices.Concat(key, []byte(":"), value, []byte(","))...)
	}
	return err
}

// line returns the line of the decoder's position.
func (c *documentCutter) line() int { return 1 + c.in.newlines - countLines(c.json.UnreadBuffer()) }

func countLines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// documentReader counts lines, limits the size of a record, and takes back what the decoder has read ahead.
type documentReader struct {
	r           io.Reader
	pending     []byte
	newlines    int
	recordBytes int
}

// readAhead bounds what line has to count.
const readAhead = 16 << 10

func (r *documentReader) Read(p []byte) (n int, err error) {
	p = p[:min(len(p), readAhead)]
	switch {
	case r.recordBytes > maxRecord:
		return 0, tooLong
	case len(r.pending) > 0:
		n = copy(p, r.pending)
		r.pending = r.pending[n:]
	default:
		n, err = r.r.Read(p)
	}
	r.newlines += countLines(p[:n])
	r.recordBytes += n
	return n, err
}

func (r *documentReader) unread(text []byte) {
	r.pending = slices.Concat(text, r.pending)
	r.newlines -= countLines(text)
}

func (r *documentReader) discard(n int) {
	r.newlines += countLines(r.pending[:n])
	r.pending = r.pending[n:]
}
