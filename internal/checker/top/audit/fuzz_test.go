package audit

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/internal/checker/report"
)

// The body decoder must accept what encoding/json accepts, and return what Kubernetes' own decoder does.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		write(0, "é\"\\\n😀"), `{"a":{"b":[1,-2.5e3,true,null]},"c":{"b":[1,-2.5e3,true,null]}}`,
		`"\ud83d\ude00 \ud83d \u00e9 \/"`, `[01]`, `{"a":1,}`, `"\x"`, `"1234567\`, "\"1234567\t\"", `nul`, `1 2`, `"\u+123"`,
		"1\x00", `[[],{}]`, `[{]}`, `{"a":[1}}`, `{"a"1}`, `[1,]`, `["\`, strings.Repeat("[", 70) + strings.Repeat("]", 70),
	} {
		f.Add([]byte(seed))
	}
	decoder := &bodyDecoder{}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, whole := decoder.decode(data)
		if len(data) == 0 || decoder.in.fault == tooDeep {
			return
		}
		if whole != json.Valid(data) {
			t.Fatalf("whole is %v for %q", whole, data)
		}
		var want any
		leftOut := bytes.Contains(data, []byte("managedFields")) || bytes.Contains(data, []byte("@type"))
		if leftOut || !utf8.Valid(data) || utiljson.Unmarshal(data, &want) != nil {
			return
		}
		if !reflect.DeepEqual(want, got) { // cmp takes exponential time on nested lists
			t.Errorf("%q decodes to %#v, want %#v", data, got, want)
		}
	})
}

func addLogs(f *testing.F, add func([]byte)) {
	files, _ := filepath.Glob("testdata/*.*")
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		add(data)
	}
	add([]byte(indent(eventList(clockLoop(2)))))
	add([]byte(zip(write(0, ""))))
}

// How a pipe delivers its bytes must make no difference to the records.
func FuzzFramer(f *testing.F) {
	addLogs(f, func(data []byte) { f.Add(data) })
	f.Add([]byte("[\n  {\"a\": 1},\n  {\"a\": \"\n  {\"a\": 3}\n]\n{\n\"a\": 4\n{\n\"a\": 5\n},{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		type found struct {
			Text  string
			Line  int
			Fault fault
		}
		records := func(r io.Reader) (all []found) {
			framer := newFramer(r)
			for b := framer.next(); b != nil; b = framer.next() {
				for _, r := range b.records {
					all = append(all, found{string(b.data[r.from:r.to]), r.line, r.fault})
				}
			}
			return all
		}
		atOnce, bytewise := records(bytes.NewReader(data)), records(iotest.OneByteReader(bytes.NewReader(data)))
		if diff := cmp.Diff(atOnce, bytewise); diff != "" {
			t.Error(diff)
		}
	})
}

// Any input gives an error or a report, and a report of nothing is never quiet.
func FuzzRead(f *testing.F) {
	addLogs(f, func(data []byte) { f.Add(data) })
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := Read(t.Context(), Options{Paths: []string{"-"}, Stdin: bytes.NewReader(data), Timeline: true})
		if err != nil {
			return
		}
		out := text(r)
		if r.Verdict == report.Quiet && strings.HasPrefix(r.Notes[0], "Read 0 ") || strings.Contains(out, "\x1b") {
			t.Errorf("got %q", out)
		}
		if err := r.Write(io.Discard, report.HTML); err != nil {
			t.Error(err)
		}
	})
}
