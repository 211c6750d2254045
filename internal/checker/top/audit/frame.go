package audit

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	blockSize = 256 << 10
	// maxRecord is ten times the API server's limit on a request.
	maxRecord = 32 << 20
)

// block is a stretch of a file, cut into records that can be parsed apart from all others.
type block struct {
	data    []byte
	records []record
}

// record is a line of a log, or one event of a larger document.
type record struct {
	from, to int
	line     int
	fault    fault
}

var blocks = sync.Pool{New: func() any { return &block{data: make([]byte, 0, 2*blockSize)} }}

func (b *block) add(text []byte, line int) {
	b.records = append(b.records, record{from: len(b.data), to: len(b.data) + len(text), line: line})
	b.data = append(b.data, text...)
}

func (b *block) addFault(f fault, line int) {
	b.records = append(b.records, record{line: line, fault: f})
}

func (b *block) release() {
	if cap(b.data) <= 2*blockSize {
		b.data, b.records = b.data[:0], b.records[:0]
		blocks.Put(b)
	}
}

// A cutter finds the records in a file.
type cutter interface {
	// cut reads on by a bounded step, and adds a record if it finds one. At the end it returns io.EOF.
	cut(b *block) error
}

// framer reads a file as blocks.
type framer struct {
	cutter cutter
	input  counter
	// head is the start of the file, which tells what it is if it is no audit log.
	head []byte
	// err is what ended the file: io.EOF if all was well.
	err error
}

// counter counts the bytes that were read, and repeats an error that bufio's Peek would lose.
type counter struct {
	r     io.Reader
	bytes int
	err   error
}

func (c *counter) Read(p []byte) (n int, _ error) {
	if c.err == nil {
		n, c.err = c.r.Read(p)
		c.bytes += n
	}
	return n, c.err
}

func newFramer(r io.Reader) *framer {
	f := &framer{input: counter{r: r}}
	in := bufio.NewReaderSize(&f.input, blockSize/2)
	head, _ := in.Peek(in.Size())
	f.head = bytes.Clone(head[:min(len(head), 512)])
	f.cutter = &lineCutter{in: in}
	if isDocument(head) {
		f.cutter = newDocumentCutter(in)
	}
	return f
}

// next returns the next block, or nil at the end.
func (f *framer) next() *block {
	if f.err != nil {
		return nil
	}
	b := blocks.Get().(*block)
	for end := f.input.bytes + blockSize; f.input.bytes < end && f.err == nil; {
		f.err = f.cutter.cut(b)
	}
	return b
}

// isDocument tells JSON that is laid out in any other way from a log of lines, whose first may be damaged.
func isDocument(head []byte) bool {
	// Text may stand above the JSON, such as the warning of the tool that exported it.
	if start := bytes.IndexAny(head, "{["); start > 0 {
		head = head[bytes.LastIndexByte(head[:start], '\n')+1:]
	}
	head = bytes.TrimSpace(head)
	first, rest, several := bytes.Cut(head, []byte("\n"))
	first = bytes.TrimSpace(first)
	switch {
	case len(first) == 0 || first[0] != '{' && first[0] != '[':
		return false
	case bytes.HasPrefix(first, eventStart) && bytes.HasPrefix(rest, eventStart):
		return false
	case !several && len(head) >= blockSize/4, bytes.HasSuffix(first, []byte("[")) && !bytes.HasPrefix(first, eventStart):
		return true
	}
	// Indented JSON may have a whole object on a line, but not in its first column.
	for line := range bytes.Lines(head) {
		if line[0] == '{' && jsontext.Value(line).IsValid(lenient...) {
			return false
		}
	}
	return true
}

// lineCutter makes a record of each line that is not blank.
type lineCutter struct {
	in    *bufio.Reader
	lines int
	// start is the part of a long line that has been read, and skipping is set once that is too long.
	start    []byte
	skipping bool
}

func (c *lineCutter) cut(b *block) error {
	text, err := c.in.ReadSlice('\n')
	partial := errors.Is(err, bufio.ErrBufferFull)
	if !c.skipping && (partial || c.start != nil) {
		c.start = append(c.start, text...)
		text = c.start
	}
	if len(c.start) > maxRecord {
		b.addFault(tooLong, c.lines+1)
		c.start, c.skipping = nil, true
	}
	if partial {
		return nil
	}
	c.lines++
	if text := bytes.TrimSpace(text); len(text) > 0 && !c.skipping {
		b.add(text, c.lines)
	}
	c.start, c.skipping = nil, false
	return err
}
