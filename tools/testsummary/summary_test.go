package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const sample = `package sample

import (
	"os"
	"testing"
)

func TestPasses(t *testing.T) { t.Log("chatter") }
func TestNeedsData(t *testing.T) { t.Log("chatter"); t.Skip("set DATA\nto a folder") }
func TestNeedsHelm(t *testing.T) {
	for _, name := range []string{"a", "b", "c", "d"} {
		t.Run(name, func(t *testing.T) { t.Parallel(); t.Skip("install helm") })
	}
}
func TestFails(t *testing.T) { t.Error("got 1, want 2") }
func TestCrashes(t *testing.T) { t.Log("last words"); os.Exit(3) }
`

// goTest returns what the real go test says about the sample's tests that match a pattern.
func goTest(t *testing.T, dir, source, pattern string) []byte {
	t.Helper()
	for name, content := range map[string]string{"go.mod": "module sample\n\ngo 1.26\n", "sample_test.go": source} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet=off", "-run", pattern)
	cmd.Dir = dir
	out, err := cmd.Output()
	if len(out) == 0 {
		t.Fatalf("go test printed nothing: %v", err)
	}
	return out
}

func TestSummary(t *testing.T) {
	dir := t.TempDir()
	skips, data := goTest(t, dir, sample, "Passes|Needs"), goTest(t, dir, sample, "Passes|NeedsData")
	for _, tc := range []struct {
		name        string
		events      []byte
		refuseSkips bool
		except      string
		ok          bool
		says        string
	}{
		{name: "skips are grouped by reason", events: skips, ok: true, says: `
Skipped 4: install helm
    sample TestNeedsHelm/a
    sample TestNeedsHelm/b
    sample TestNeedsHelm/c
    and 1 more

Skipped 1: set DATA
        to a folder
    sample TestNeedsData
`},
		{name: "every skip is refused", events: data, refuseSkips: true, says: "because 1 of the skipped"},
		{
			name: "an excepted skip passes", events: data, refuseSkips: true, except: "DATA",
			ok: true, says: "\n1 passed, 0 failed, 1 skipped\n",
		},
		{name: "the others are still refused", events: skips, refuseSkips: true, except: "DATA", says: "because 4 of"},
		{name: "a failure", events: goTest(t, dir, sample, "Passes|Fails"), says: "got 1, want 2\n--- FAIL: TestFails"},
		{name: "a crash", events: goTest(t, dir, sample, "Crashes"), says: "Failed: sample TestCrashes\n    sample_test.go"},
		{name: "a failed build", events: goTest(t, dir, sample+"var _ = missing", "."), says: "undefined: missing"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out strings.Builder
			s := newSummary(&out)
			s.refuseSkips, s.except = tc.refuseSkips, tc.except
			for line := range bytes.Lines(tc.events) {
				s.addLine(line)
			}
			ok := s.finish()
			if ok != tc.ok || !strings.Contains(out.String(), tc.says) || strings.Contains(out.String(), "chatter") {
				t.Errorf("got %v and:\n%s\nwant %v and:\n%s", ok, &out, tc.ok, tc.says)
			}
		})
	}
}

func TestItSaysWhatItIsWaitingFor(t *testing.T) {
	var out strings.Builder
	s, start := newSummary(&out), time.Unix(0, 0)
	s.printWaiting(start)
	s.addPackageEvent(event{Time: start, Action: "start", Package: modulePrefix + "apply"})
	s.addPackageEvent(event{Time: start, Action: "start", Package: modulePrefix + "poll"})
	s.addPackageEvent(event{Action: "pass", Package: modulePrefix + "poll"})
	s.printWaiting(start.Add(90 * time.Second))
	if want := "Waiting for the compiler.\nWaiting for apply (1m30s).\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
