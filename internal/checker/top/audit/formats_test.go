package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func indent(compact string) string {
	var b bytes.Buffer
	if err := json.Indent(&b, []byte(compact), "", "  "); err != nil {
		panic(err)
	}
	return b.String()
}

func eventList(lines []string) string {
	return `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[` + strings.Join(lines, ",") + "]}"
}

// Each fixture tells the same story in the format of one export.
func TestExports(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.*")
	if len(files) != 13 {
		t.Fatalf("the fixtures are %q", files)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			expect(t, read(t, Options{Paths: []string{file}}),
				"Read 3 requests in 3 audit events, from 2026-03-01T12:00:01Z to 2026-03-01T12:00:03Z",
				"system:serviceaccount:shop:site site-operator 2 1.0/s 0 0 1 1\n",
				"ConfigMap shop/web 2 1.0/s 0 0 12:00:02 site-operator (system:serviceaccount:shop:site) .data.mode\n",
				"!malformed", "!lacks the response")
		})
	}
}

// The log is several blocks long, and several times the window.
func TestLayoutsAndOrders(t *testing.T) {
	const n = 1200
	lines := clockLoop(n)
	newestFirst := slices.Clone(lines)
	slices.Reverse(newestFirst)
	shuffled := slices.Clone(lines)
	rand.New(rand.NewPCG(1, 2)).Shuffle(n, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	every := func(step, from int) string {
		return join(repeat(n/step, func(i int) string { return lines[i*step+from] }))
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(join(lines))

	for name, files := range map[string][]string{
		"lines":                     {join(lines)},
		"CRLF, blank lines, BOM":    {"\ufeff\r\n" + strings.Join(lines, "\r\n\r\n")},
		"UTF-16":                    {utf16},
		"gzip":                      {zip(join(lines))},
		"gzip twice, in members":    {zip(zip(join(lines[:500])) + zip(join(lines[500:])))},
		"EventList":                 {eventList(lines)},
		"EventList, indented":       {indent(eventList(lines))},
		"EventList, item a line":    {`{"kind":"EventList","items":[` + "\n" + strings.Join(lines, ",\n") + "\n]}"},
		"EventList on each line":    {eventList(lines[:9]) + "\n" + eventList(lines[9:])},
		"array":                     {indent("[" + strings.Join(lines, ",") + "]")},
		"an array without brackets": {indent(lines[0]) + ",\n" + strings.Join(lines[1:], ",")},
		"indented events":           {join(repeat(n, func(i int) string { return indent(lines[i]) }))},
		"no separator":              {strings.Join(lines, "")},
		"container log with CRs":    {strings.Join(repeat(n, func(i int) string { return "stdout F " + lines[i] }), "\r")},
		"container log": {
			join(repeat(n, func(i int) string { return "2026-03-01T12:00:00Z stdout F " + lines[i] })),
		},
		"rotated, in any order":   {join(lines[800:]), zip(join(lines[:400])), join(lines[400:800])},
		"overlapping copies":      {join(lines[500:]), join(lines[:700])},
		"three API servers":       {every(3, 2), every(3, 0), every(3, 1)},
		"newest first":            {join(newestFirst)},
		"newest first, two files": {join(newestFirst[:600]), join(newestFirst[600:])},
		"shuffled":                {join(shuffled)},
		"two neighbours swapped":  {join(slices.Concat(lines[:700], lines[701:702], lines[700:701], lines[702:]))},
	} {
		t.Run(name, func(t *testing.T) {
			r := read(t, Options{Paths: save(t, files...), window: 64 << 10})
			expect(t, r, "Read 1200 requests", "error clock", "It changed 1199 times in 2m0s", "Found 1 error", "!Skipped",
				"!judged apart")
		})
	}
	t.Run("files joined in the wrong order", func(t *testing.T) {
		opts := piped(join(lines[800:]) + join(lines[:800]))
		opts.window = 64 << 10
		expect(t, read(t, opts), "ConfigMap shop/web 1200 ", "error clock", "Found 1 error", "800 requests stood far behind")
	})
	t.Run("a folder and a pattern", func(t *testing.T) {
		dir := filepath.Dir(save(t, join(lines[600:]), join(lines[:600]))[0])
		for _, path := range []string{dir, filepath.Join(dir, "*.log")} {
			expect(t, read(t, Options{Paths: []string{path}}), "Read 1200 requests in 1200 audit events")
		}
	})
}

func TestSpellingsOfATime(t *testing.T) {
	for _, spelling := range []string{
		"2026-03-01T13:00:00.0000000+01:00", "2026-03-01T13:00:00+0100", "2026-03-01 12:00:00Z", "2026-03-01 12:00:00.000",
	} {
		if got, ok := parseTime([]byte(spelling)); !ok || got != epoch.UnixNano() {
			t.Errorf("%s is read as %v (%v)", spelling, time.Unix(0, got).UTC(), ok)
		}
	}
}

func TestSortingLeavesNothingReadableOrBehind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	s := &spill{limit: 1}
	if err := s.add(&event{Time: 1, Response: []byte("open sesame")}); err != nil {
		t.Fatal(err)
	}
	written, err := io.ReadAll(io.NewSectionReader(s.file, 0, 1<<20))
	s.close()
	left, _ := os.ReadDir(dir)
	if err != nil || len(written) == 0 || bytes.Contains(written, []byte("sesame")) || len(left) > 0 {
		t.Errorf("wrote %q (%v), and left %v", written, err, left)
	}
}

func TestDamageIsReportedAndTheRestIsRead(t *testing.T) {
	lines := clockLoop(1000)
	with := func(i int, line string) []string { return slices.Concat(lines[:i], []string{line}, lines[i+1:]) }
	pretty := indent(eventList(lines))
	indented := join(repeat(len(lines), func(i int) string { return indent(lines[i]) }))
	cutAt := strings.Index(pretty, `"id-700"`)
	lineOf := func(marker string) int { // of the brace that opens the event
		return strings.Count(pretty[:strings.Index(pretty, marker)], "\n") + 1 - 4
	}
	for name, tc := range map[string]struct {
		log  string
		read int
		want string
	}{
		"cut in the middle":     {join(with(899, lines[899][:300])), 999, "line 900: the JSON is cut short"},
		"cut at the end":        {join(lines)[:len(join(lines))-40], 999, "line 1000: the JSON is cut short"},
		"first line's head":     {join(with(0, lines[0][100:])), 999, "line 1: not valid JSON"},
		"first line's tail":     {join(with(0, lines[0][:100])), 999, "line 1: the JSON is cut short"},
		"appended to a cut one": {join(with(5, lines[4][:100]+lines[5])), 1000, "line 6: not valid JSON"},
		"text above an array": {"WARNING: preview\n" + indent("["+strings.Join(lines, ",")+"]"), 1000,
			"line 1: not valid JSON"},
		"text": {join(with(5, "password=hunter2")), 999, "line 6: not valid JSON"},
		"wrong type": {join(with(5, strings.Replace(lines[5], `"update"`, "7", 1))), 999,
			"line 6: a field of the event has the wrong type"},
		"no time": {join(with(5, strings.ReplaceAll(lines[5], "2026-", "yesterday"))), 999,
			"line 6: the event has no valid time"},
		"too deep": {join(with(5, strings.Repeat("[", 5000))), 999, "line 6: nested more than 1000"},
		"too long": {join(with(5, strings.Repeat("x", maxRecord+2*blockSize))), 999,
			"line 6: longer than 32 MiB"},
		"a bad item in one line": {eventList(with(5, lines[5][:300])), 999, "line 1: not valid JSON"},
		"an item too long": {eventList(with(5, `{"kind":"`+strings.Repeat("x", maxRecord+blockSize)+`"}`)), 999,
			"line 1: longer than 32 MiB"},
		"indented, one unclosed": {"{\n  \"kind\": \"Event\"\n" + indented, 1000, "line 1: not valid JSON"},
		"EventList cut short":    {pretty[:cutAt], 700, fmt.Sprintf("line %d: the JSON is cut short", lineOf(`"id-700"`))},
		"EventList with a hole": {pretty[:cutAt+3] + pretty[cutAt+strings.Index(pretty[cutAt:], "\n    {"):], 999,
			fmt.Sprintf("line %d: ", lineOf(`"id-700"`))},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, read(t, piped(tc.log)), fmt.Sprintf("Read %d requests", tc.read),
				"Skipped 1 malformed line:\n standard input, "+tc.want, "error clock", "!hunter2")
		})
	}
	t.Run("no record after the damage", func(t *testing.T) {
		log := "[\n  " + lines[0] + ",\n  {?\n" + strings.Repeat("text\n", blockSize)
		expect(t, read(t, piped(log)), "Read 1 request ", "line 3: no record was found after the damage")
	})
	t.Run("gzip cut short", func(t *testing.T) {
		zipped := zip(join(lines))
		expect(t, read(t, piped(zipped[:len(zipped)/2])), "is damaged or cut short (unexpected EOF)", "error clock")
	})
	t.Run("mostly damaged", func(t *testing.T) {
		expect(t, read(t, piped(lines[0]+strings.Repeat("\n{", 50))), "Skipped 50 malformed lines", "line 11:", "and 40 more",
			"Inconclusive: most of the log")
	})
}

func TestWhatIsNoAuditLogIsAnError(t *testing.T) {
	const coreEvents = `{"kind":"EventList","items":[{"kind":"Event","reason":"Pulled","message":"done"}]}`
	for content, want := range map[string]string{
		"":                                 "is empty",
		" \n\r\n":                          "is empty",
		zip(""):                            "is empty",
		"\x1f\x8bnonsense, not gzip":       "gzip header is damaged",
		eventList(nil):                     "is not a Kubernetes audit log",
		"I0301 12:00:00 started\n":         "line 1: not valid JSON",
		`{"level":"info","msg":"started"}`: "no record is an audit event",
		"TimeGenerated,Verb\n1,get\n":      "export the log as JSON",
		`{"tables":[{"name":"PrimaryResult","columns":[],"rows":[]}]}`: "az monitor log-analytics query",
		"{\x00}\x00":                        "UTF-16 with a byte-order mark",
		"PK\x03\x04":                        "compressed with zip",
		`2026-03-01 AUDIT: id="1" ip="::1"`: "--audit-log-format=json",
		coreEvents:                          "no record is an audit event",
	} {
		// A good file beside it does not hide it.
		for _, files := range [][]string{{content}, {content, write(0, "")}} {
			_, err := Read(t.Context(), Options{Paths: save(t, files...)})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "0.log") {
				t.Errorf("%q gives %v, want %q", content, err, want)
			}
		}
	}
}

func TestAPipeThatStaysOpen(t *testing.T) {
	open := func() Options {
		r, w := io.Pipe()
		t.Cleanup(func() { _ = w.Close() })
		return Options{Paths: []string{"-"}, Stdin: io.MultiReader(strings.NewReader(join(clockLoop(40))), r)}
	}
	timed := open()
	timed.For = 2 * time.Second
	expect(t, read(t, timed), "Read 40 requests")

	expect(t, read(t, Options{Paths: save(t, write(0, "")), For: time.Nanosecond}), "Read 1 request ",
		"Files are read to their end.")

	ctx, interrupt := context.WithCancel(t.Context())
	time.AfterFunc(time.Millisecond, interrupt)
	if _, err := Read(ctx, open()); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupt gives %v", err)
	}
}
