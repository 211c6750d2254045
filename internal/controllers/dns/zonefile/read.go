// Package zonefile turns a zone file into a DNSZone and its record sets.
//
// miekg/dns parses every record. It stops at the first that it does not know, and providers export
// many, so the file is cut into statements first and each is parsed by itself.
package zonefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/internal/textfile"
)

// The limits of a file, with $GENERATE expanded.
const (
	maxSize    = 32 << 20
	maxRecords = 500_000
)

// A Zone is what a file holds.
type Zone struct {
	// Domain is in lower case, and has no final dot.
	Domain string
	// LeftOut are the records that no record set can carry, in the order of the file.
	LeftOut []Note
	// Warnings are about records that are carried.
	Warnings []Note

	rrsets []rrset
}

// A Note is about one record of the file.
type Note struct {
	Line    int
	Key     records.Key
	Message string
}

// A record is one that a record set can hold.
type record struct {
	line  int
	key   records.Key
	entry v1alpha1.RecordEntry
	// value is the entry as it is sent to PowerDNS.
	value string
}

// An Error is a fault that leaves the meaning of a file unknown.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func errorAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Read reads a zone file. The origin may be empty if the file names its domain.
func Read(file io.Reader, origin string) (*Zone, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	statements, err := split(text)
	if err != nil {
		return nil, err
	}
	if err := checkComplete(text, statements); err != nil {
		return nil, err
	}
	apex, err := findApex(statements, origin)
	if err != nil {
		return nil, err
	}
	zone := &Zone{Domain: strings.TrimSuffix(apex, ".")}
	p := &parser{zone: zone, apex: apex, origin: apex, exporter: exporterOf(text)}
	for _, s := range statements {
		if err := p.statement(s); err != nil {
			return nil, err
		}
	}
	if err := zone.group(p.records); err != nil {
		return nil, err
	}
	zone.warnOfLikelyMistakes()
	for _, notes := range [][]Note{zone.LeftOut, zone.Warnings} {
		slices.SortStableFunc(notes, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	}
	return zone, nil
}

func readText(file io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	text := textfile.Decode(data)
	switch {
	case err != nil:
		return "", err
	case len(data) > maxSize:
		return "", fmt.Errorf("the file is larger than %d MiB, which is the limit", maxSize>>20)
	case bytes.IndexByte(text, 0) >= 0:
		return "", errors.New("it is not UTF-8 text, nor UTF-16 with a byte-order mark; save the file as UTF-8")
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")):
		return "", errors.New("it is JSON, and not a zone file; for Route 53, use the output of cli53 export")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

func (z *Zone) leaveOut(line int, key records.Key, reason string) {
	z.LeftOut = append(z.LeftOut, Note{line, key, reason})
}

func (z *Zone) warn(line int, key records.Key, format string, args ...any) {
	z.Warnings = append(z.Warnings, Note{line, key, fmt.Sprintf(format, args...)})
}
