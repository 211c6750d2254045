package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// notAuditLogError says that a source could be read, and holds no audit event.
type notAuditLogError struct{ name, reason string }

func (e *notAuditLogError) Error() string { return e.name + " " + e.reason }

// checkWasAuditLog says, at the end of a source, whether it was an audit log.
func (s *source) checkWasAuditLog() error {
	if err := s.framer.err; err != nil && !errors.Is(err, io.EOF) {
		if isFileError(err) || s.found == 0 {
			return s.unreadable(err)
		}
		s.broken = err
	}
	switch {
	case s.found > 0:
		return nil
	case s.damaged == 0 && s.foreign == 0 && len(bytes.TrimSpace(s.framer.head)) == 0:
		return &notAuditLogError{s.name, "is empty"}
	}
	return &notAuditLogError{s.name, "is not a Kubernetes audit log: " + s.guess()}
}

// unreadable tells a failure to read a file, which is never skipped, from a fault in its contents.
func (s *source) unreadable(err error) error {
	if isFileError(err) {
		return fmt.Errorf("reading %s: %w", s.name, err)
	}
	return &notAuditLogError{s.name, "cannot be read: " + err.Error()}
}

func isFileError(err error) bool {
	_, ok := errors.AsType[*fs.PathError](err)
	return ok
}

var compressions = map[string]string{"PK\x03\x04": "zip", "\x28\xb5\x2f\xfd": "zstd", "BZh": "bzip2", "\xfd7zXZ": "xz"}

// guess says what a source holds instead of audit events.
func (s *source) guess() string {
	head := string(bytes.TrimSpace(s.framer.head))
	for magic, format := range compressions {
		if strings.HasPrefix(head, magic) {
			return "it is compressed with " + format + "; unpack it, or pipe it to --audit-log -"
		}
	}
	firstLine, _, _ := strings.Cut(head, "\n")
	switch {
	case strings.Contains(head, "\x00"):
		return "it is not text in UTF-8, nor in UTF-16 with a byte-order mark"
	case strings.Contains(head, "kind: Policy"):
		return "it is an audit policy; the log is the file that --audit-log-path names"
	case strings.Contains(firstLine, ` AUDIT: id="`):
		return "it is in the legacy format; run the API server with --audit-log-format=json"
	case strings.Contains(head, `"tables"`) && strings.Contains(head, `"columns"`):
		return "it is a raw answer of Azure's query API; export with az monitor log-analytics query -o json"
	case s.foreign > s.damaged:
		return "it is JSON, but no record is an audit event or an EKS, GKE or AKS export of one"
	case s.damaged == 0:
		return "it is JSON that holds no events"
	case !strings.ContainsAny(firstLine, "{[") && strings.Contains(firstLine, ","):
		return "it looks like CSV; export the log as JSON"
	}
	return fmt.Sprintf("line %d: %s, and no other line is an audit event", s.problems[0].line, s.problems[0].fault)
}
