package audit

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// search finds the record after a damaged one in a document, by taking it to start in the same way.
type search struct {
	// marker is a line break or a comma, and then what a record starts with.
	marker []byte
	// reopen is JSON that takes a new decoder into the list where the damage was.
	reopen        string
	line, skipped int
}

// abandon reports the record at the decoder's position, and starts the search for the next.
func (c *documentCutter) abandon(b *block, f fault) {
	unread := c.json.UnreadBuffer()
	record := bytes.TrimLeft(unread, whiteSpace+",")
	gap := unread[:len(unread)-len(record)]
	s := &search{marker: []byte("\n{"), line: c.line() + countLines(gap)}

	depth := c.json.StackDepth()
	switch inside, _ := c.json.StackIndex(depth); {
	case inside == '[':
		s.marker, s.reopen = markerOf(gap, record), "["
		if depth > 1 {
			s.reopen = `{"items":[`
		}
		c.in.unread(record)
	case inside == '{':
		c.in.unread(unread) // the object may lack only its end, and the next one start here
	case bytes.Contains(gap, []byte(",")):
		c.in.unread(record)
		c.resume("") // these are the elements of an array without its brackets, and none is damaged
		return
	default:
		s.marker = []byte("\n") // a line of text around the JSON
		c.in.unread(record)
	}
	if c.object != nil {
		s.line, c.object = c.objectLine, nil
	}
	b.addFault(f, s.line)
	c.search = s
}

// markerOf returns how a record in a list starts: by its indentation, or on a shared line by its first key.
func markerOf(gap, record []byte) []byte {
	if i := bytes.LastIndexByte(gap, '\n'); i >= 0 {
		return slices.Concat(gap[i:], record[:min(len(record), 1)])
	}
	start, _, _ := bytes.Cut(record[:min(len(record), 64)], []byte(":"))
	return slices.Concat([]byte(","), bytes.TrimLeft(gap, ","), start)
}

// skip takes the search one step further.
func (c *documentCutter) skip(b *block) error {
	s, in := c.search, &c.in
	if i := bytes.Index(in.pending, s.marker); i >= 0 {
		in.discard(i + 1)
		c.resume(s.reopen)
		return nil
	}
	searched := max(0, len(in.pending)-len(s.marker))
	in.discard(searched)
	s.skipped += searched

	more := make([]byte, readAhead)
	n, err := io.ReadAtLeast(in.r, more, 1)
	in.pending = append(in.pending, more[:n]...)
	if errors.Is(err, io.EOF) && s.skipped > blockSize {
		b.addFault(lostRest, s.line)
	}
	return err
}

func (c *documentCutter) resume(reopen string) {
	c.search = nil
	c.json.Reset(io.MultiReader(strings.NewReader(reopen), &c.in), lenient...)
}
