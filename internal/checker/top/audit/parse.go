package audit

import (
	"bytes"
	"time"
)

// batch is what a block of a file held.
type batch struct {
	events []event
	// found counts the audit events, including those that are out of scope, and foreign other valid records.
	found, foreign int
	// truncated counts the events among those found that a log service had cut off.
	truncated int
	problems  []problem
}

// problem is a record that could not be read.
type problem struct {
	line  int
	fault fault
}

// parser turns records into events. Every format is told by its keys, so one file may mix them.
type parser struct {
	scope *scope
	names interner
	in    decoder

	out  *batch
	line int
	// undated are truncated events that wait for a time, since the API server writes that last.
	// They get the time of their envelope, or else of a neighbour. latest is that of the last event.
	undated []draft
	latest  int64
}

func (p *parser) parse(b *block) *batch {
	p.out, p.latest = &batch{events: make([]event, 0, len(b.records))}, 0
	for _, r := range b.records {
		p.line = r.line
		if r.fault != "" {
			p.report(r.fault)
		} else {
			p.record(b.data[r.from:r.to])
		}
	}
	if p.latest != 0 {
		p.date(0, p.latest)
	}
	for _, d := range p.undated {
		p.out.problems = append(p.out.problems, problem{d.line, cutShort})
	}
	p.undated = nil
	return p.out
}

func (p *parser) report(f fault) { p.out.problems = append(p.out.problems, problem{p.line, f}) }

// results grows with every event and problem.
func (p *parser) results() int { return p.out.found + len(p.undated) + len(p.out.problems) }

var eventStart = []byte(`{"kind":"Event"`)

// record reads one line, or one element of a document.
func (p *parser) record(data []byte) {
	if data[0] != '{' && data[0] != '[' {
		p.prefixed(data)
		return
	}
	in := p.in.reset(data)
	for rest := data; len(rest) > 0; rest = in.rest() {
		if rest[0] != '{' && rest[0] != '[' {
			p.report(notJSON)
			return
		}
		before := p.results()
		p.value(in)
		nothing := p.results() == before
		if f := in.fault; f != "" {
			p.report(f)
			// After a crash the server appends its next event to the line that it had begun.
			if i := bytes.LastIndex(rest, eventStart); i > 0 && nothing && f.isSyntax() {
				p.value(in.reset(rest[i:]))
			}
			return
		}
		if nothing {
			p.out.foreign++
		}
	}
}

// prefixed reads a line with text around its JSON. CloudWatch's exports and container runtimes
// put a time before it, and the AWS CLI's text output one after it too.
func (p *parser) prefixed(line []byte) {
	for {
		start := bytes.IndexByte(line, '{')
		if start < 0 || bytes.IndexByte(line[:start], '"') >= 0 {
			p.report(notJSON)
			return
		}
		before, undated := p.results(), len(p.undated)
		in := p.in.reset(line[start:])
		p.message(in)
		if p.results() == before {
			p.out.foreign++
		}
		stamp, _, _ := bytes.Cut(line, []byte(" "))
		p.dateByEnvelope(undated, stamp)

		// Further JSON is that of a line whose break was lost.
		line = in.rest()
		if in.fault != "" || bytes.IndexByte(line, '{') < 0 {
			return
		}
	}
}

// value looks for events in a value of any type.
func (p *parser) value(in *decoder) {
	switch in.peek() {
	case '{':
		var d draft
		p.object(in, &d)
	case '[':
		for range in.elements {
			p.value(in)
		}
	case '"':
		// A log service's message: an event in a string, or the text of some other log.
		p.message(in.within(in.text()))
	default:
		in.value()
	}
}

// message reads what a log service has passed on, and cut off if it was over a limit.
func (p *parser) message(in *decoder) {
	for in.fault == "" && bytes.HasPrefix(in.rest(), []byte("{")) {
		d := draft{line: p.line}
		p.object(in, &d)
		namesObject := d.uri != nil || d.Resource.Resource != ""
		switch {
		case in.fault.isSyntax() && d.isEvent() && d.User != "" && namesObject:
			p.undated = append(p.undated, d)
			p.dateByEnvelope(len(p.undated)-1, d.received)
		case in.fault != "":
			p.report(in.fault)
		}
	}
}

// dateByEnvelope gives a time, if it is valid, to the undated events from an index on.
func (p *parser) dateByEnvelope(from int, stamp []byte) {
	if from >= len(p.undated) {
		return
	}
	if at, ok := parseTime(stamp); ok {
		p.date(from, at)
	}
}

func (p *parser) date(from int, at int64) {
	for i := from; i < len(p.undated); i++ {
		p.out.truncated++
		p.add(&p.undated[i], at)
	}
	p.undated = p.undated[:from]
}

// holdsList reports whether a key is that of the list in an EventList or in an export.
func holdsList(key []byte) bool {
	switch string(key) {
	case "items", "events", "logEvents", "results", "records", "entries":
		return true
	}
	return false
}

// Query tools write times in other ways than RFC 3339, and mean UTC where they name no zone.
var otherLayouts = []string{
	"2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700",
	"2006-01-02T15:04:05", time.DateTime,
}

func parseTime(text []byte) (nanoseconds int64, ok bool) {
	const year2200 = 7258118400
	var t time.Time
	err := t.UnmarshalText(text)
	for i := 0; err != nil && i < len(otherLayouts); i++ {
		t, err = time.Parse(otherLayouts[i], string(text))
	}
	return t.UnixNano(), err == nil && t.Unix() >= 0 && t.Unix() < year2200
}
