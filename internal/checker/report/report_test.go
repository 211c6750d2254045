package report

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

const hostile = "<img src=x onerror=alert(1)></svg>]]>\x1b[2J\u202e\x00"

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func example() *Report {
	object := diagnose.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "default", Name: hostile}
	change := diagnose.Change{Path: ".data." + hostile, Before: "a,b" + hostile, After: strings.Repeat("b,a", 100)}
	timeline := &Timeline{}
	timeline.Phase(start, "settle")
	timeline.Phase(start.Add(time.Second), "wake")
	for i := range 30 {
		e := diagnose.Effect{
			Time: start.Add(time.Duration(i) * 100 * time.Millisecond), Object: object, Writer: hostile,
			Outcome: diagnose.Changed, Changes: []diagnose.Change{change},
		}
		timeline.Add(e, false)
		e.Object.Name = "calm"
		timeline.Add(e, i > 0)
	}
	return &Report{
		Verdict: Findings, Tool: "settle check", Subject: hostile, Timeline: timeline, Log: []string{hostile},
		Notes: []string{hostile + "\n" + hostile},
		Findings: diagnose.Merge([]diagnose.Finding{
			{Cause: diagnose.Defaults, Severity: diagnose.Warning, Object: diagnose.Ref{Kind: "Service"}},
			{Cause: diagnose.Order, Severity: diagnose.Error, Object: object, Paths: []string{change.Path},
				Writers: []string{hostile}, Evidence: hostile, Example: &change, Provocation: "wake"},
		}, false),
		Provocations: []Provocation{{"restart", true, hostile, 1}, {"wake", true, "", 1}, {"delay", false, "skipped", 0}},
		Tables:       []Table{{hostile, []string{hostile}, [][]string{{hostile}}}},
	}
}

func write(t *testing.T, r *Report, format Format) string {
	t.Helper()
	var out strings.Builder
	if err := r.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestForeignTextCannotControlATerminal(t *testing.T) {
	for _, format := range []Format{Text, JUnit, HTML} {
		out := write(t, example(), format)
		if strings.ContainsAny(out, "\x1b\u202e\x00") || !strings.Contains(out, `\x1b[2J`) {
			t.Errorf("%s:\n%q", format, out)
		}
	}
}

func TestJSONHasTheFieldsThatScriptsRelyOn(t *testing.T) {
	var got struct {
		Verdict  string
		Findings []map[string]json.RawMessage
	}
	err := json.Unmarshal([]byte(write(t, example(), JSON)), &got)
	if err != nil || got.Verdict != "findings" || len(got.Findings) != 2 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, field := range []string{"cause", "severity", "object", "paths", "writers", "evidence", "fix"} {
		if value := string(got.Findings[1][field]); value == "" || value == "null" {
			t.Errorf("%s is %q", field, value)
		}
	}
	if out := write(t, &Report{Verdict: Quiet}, JSON); !strings.Contains(out, `"findings": []`) {
		t.Errorf("a quiet report is %s", out)
	}
}

func TestJUnitCounts(t *testing.T) {
	for want, r := range map[string]*Report{
		"4 tests, 1 failures, 0 errors, 1 skipped": example(),
		"1 tests, 0 failures, 1 errors, 0 skipped": {Verdict: Inconclusive, Reason: hostile},
		"1 tests, 0 failures, 0 errors, 0 skipped": {Verdict: Quiet},
	} {
		var doc junitSuites
		if err := xml.Unmarshal([]byte(write(t, r, JUnit)), &doc); err != nil {
			t.Fatal(err)
		}
		s := doc.Suite
		got := fmt.Sprintf("%d tests, %d failures, %d errors, %d skipped", len(s.Cases), s.Failures, s.Errors, s.Skipped)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestQuietNamesOnlyTheProvocationsThatRan(t *testing.T) {
	r := example()
	r.Verdict, r.Findings = Quiet, r.Findings[1:]
	if got, want := r.Summary(), "Quiet under these provocations: restart, wake (1 warning)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimelineIsBounded(t *testing.T) {
	r := &Report{Verdict: Quiet, Timeline: &Timeline{}}
	for i := range 50_000 {
		e := diagnose.Effect{
			Time: start.Add(time.Duration(i) * 10 * time.Millisecond), Object: diagnose.Ref{Name: "looper"},
			Outcome: diagnose.Changed,
		}
		if i%10 == 0 {
			e.Object.Name = fmt.Sprint("child-", i)
		}
		r.Timeline.Add(e, false)
	}
	if page := write(t, r, HTML); len(page) > 300<<10 || !strings.Contains(page, "45000 writes") {
		t.Errorf("the page has %d bytes, and must count every write of the looper", len(page))
	}
}

// The page runs no script, so another page frames it and reports what the browser made of it.
const inspector = `<iframe src="report.html" width="420" height="800" onload="
const d = this.contentDocument, all = s => [...d.querySelectorAll(s)];
const seen = e => e.checkVisibility() && e.getBoundingClientRect().height > 0;
const ticks = all('details.error line').map(e => e.getBoundingClientRect().x);
const closed = d.querySelector('details:not([open])');
const before = all('.diff').filter(seen).length;
closed.querySelector('summary').click();
document.title = JSON.stringify({
  injected: all('img, script').length,
  fetched: this.contentWindow.performance.getEntriesByType('resource').length,
  overflows: d.documentElement.scrollWidth > this.width,
  text: d.querySelector('.Object').textContent.includes('<img src=x'),
  ticks: ticks.length, ordered: ticks.every((x, i) => !i || x > ticks[i-1]),
  diffs: before, opened: all('.diff').filter(seen).length - before,
  linked: !!d.querySelector('details.error ' + d.querySelector('h3 a').hash),
});"></iframe>`

func TestPageInABrowser(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs a browser: apt-get install chromium")
	}
	dir := t.TempDir()
	for name, content := range map[string]string{"report.html": write(t, example(), HTML), "inspector.html": inspector} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	dom, err := exec.CommandContext(t.Context(), browser, "--headless", "--no-sandbox", "--disable-gpu",
		"--allow-file-access-from-files", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir="+filepath.Join(dir, "profile"), "--dump-dom", "file://"+filepath.Join(dir, "inspector.html")).
		Output()
	if err != nil {
		t.Fatal(err)
	}
	const want = `<title>{"injected":0,"fetched":0,"overflows":false,"text":true,"ticks":30,"ordered":true,"diffs":16,` +
		`"opened":1,"linked":true}</title>`
	if got := regexp.MustCompile(`<title>.*</title>`).Find(dom); string(got) != want {
		t.Errorf("the browser says\n%s, want\n%s", got, want)
	}
}

func TestAProvocationWithoutEffectNeverPasses(t *testing.T) {
	r := &Report{Verdict: Quiet, Provocations: []Provocation{{Name: "wake", Detail: "it could not take effect"}}}
	for format, want := range map[Format]string{
		Text: "no provocation took effect", HTML: "<td>not run</td>", JSON: `"ran": false`, JUnit: `skipped="1"`,
	} {
		if out := write(t, r, format); !strings.Contains(out, want) {
			t.Errorf("%s lacks %q:\n%s", format, want, out)
		}
	}
	r.Verdict, r.Provocations[0].Ran = Inconclusive, true
	if out := write(t, r, JUnit); !strings.Contains(out, `skipped="1"`) {
		t.Errorf("it passed in an inconclusive run:\n%s", out)
	}
}
