package audit

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/settle/settle/internal/checker/report"
)

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func timeOf(n int) time.Time { return epoch.Add(time.Duration(n) * 100 * time.Millisecond) }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// write is the nth update of a ConfigMap, at ten a second, as the API server's own type has it.
func write(n int, value string, edits ...func(*auditv1.Event)) string {
	at := metav1.NewMicroTime(timeOf(n))
	object := &runtime.Unknown{Raw: fmt.Appendf(nil,
		`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"web","uid":"1","resourceVersion":"%d"},`+
			`"data":{"value":%s}}`, n+1, quote(value))}
	e := auditv1.Event{
		TypeMeta: metav1.TypeMeta{Kind: "Event", APIVersion: "audit.k8s.io/v1"},
		Level:    auditv1.LevelRequestResponse, AuditID: types.UID(fmt.Sprint("id-", n)),
		Stage: auditv1.StageResponseComplete, RequestURI: "/api/v1/namespaces/shop/configmaps/web", Verb: "update",
		User: authenticationv1.UserInfo{Username: "site"}, UserAgent: "manager/v1",
		ObjectRef:      &auditv1.ObjectReference{Resource: "configmaps", APIVersion: "v1", Namespace: "shop", Name: "web"},
		ResponseStatus: &metav1.Status{Code: 200}, RequestObject: object, ResponseObject: object,
		RequestReceivedTimestamp: at, StageTimestamp: at,
	}
	for _, edit := range edits {
		edit(&e)
	}
	line, err := json.Marshal(&e)
	if err != nil {
		panic(err)
	}
	return string(line)
}

func metadataOnly(e *auditv1.Event) {
	e.Level, e.RequestObject, e.ResponseObject = auditv1.LevelMetadata, nil, nil
}

func repeat(n int, line func(i int) string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = line(i)
	}
	return lines
}

// clockLoop is a log whose diagnosis and counts depend on the order of its lines.
func clockLoop(n int) []string {
	return repeat(n, func(i int) string {
		return write(i, timeOf(i).Format(time.RFC3339Nano))
	})
}

func join(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func zip(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

// save writes files named 0.log, 1.log and so on.
func save(t *testing.T, contents ...string) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for i, content := range contents {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("%d.log", i)))
		if err := os.WriteFile(paths[i], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func read(t *testing.T, opts Options) *report.Report {
	t.Helper()
	r, err := Read(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func piped(log string) Options { return Options{Paths: []string{"-"}, Stdin: strings.NewReader(log)} }

// text is the report with single spaces, so that a test can quote a row.
func text(r *report.Report) string {
	var b strings.Builder
	_ = r.Write(&b, report.Text)
	return strings.Join(strings.FieldsFunc(b.String(), func(r rune) bool { return r == ' ' }), " ")
}

func expect(t *testing.T, r *report.Report, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(text(r), unwanted) == negated {
			t.Errorf("want %q in:\n%s", part, text(r))
		}
	}
}
