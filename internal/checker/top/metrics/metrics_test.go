package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/live"
)

type fixed struct{ snap top.Snapshot }

func (f *fixed) Snapshot() *top.Snapshot { return &f.snap }
func (*fixed) Status() live.Status       { return live.Status{} }

func scrape(t *testing.T, h http.Handler) string {
	t.Helper()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

func TestSeriesAreBoundedAndEndWithTheLoop(t *testing.T) {
	const n = 5000
	source := &fixed{top.Snapshot{To: time.Now(), Writes: map[schema.GroupResource]int{}}}
	for i := range n {
		source.snap.Writes[schema.GroupResource{Resource: fmt.Sprint("kind", i)}] = 1
		source.snap.Rows = append(source.snap.Rows, top.Row{Last: source.snap.To, Finding: &diagnose.Finding{
			Cause: diagnose.Clock, Severity: diagnose.Error, Object: diagnose.Ref{
				Kind: fmt.Sprint("Kind", i%97), Name: "private",
			},
			Writers: []string{fmt.Sprint("\xff\"\n", i%101, strings.Repeat("é", 200))},
		}})
	}
	h := Handler(source)
	page := scrape(t, h)
	for name, limit := range map[string]int{
		"settle_top_findings{": maxFindings + 1, "settle_top_changes_total{": maxValues + 1,
	} {
		series, sum := 0, 0
		for line := range strings.Lines(page) {
			var value int
			_, err := fmt.Sscan(line[strings.LastIndexByte(line, ' ')+1:], &value)
			if err == nil && strings.HasPrefix(line, name) {
				series, sum = series+1, sum+value
			}
		}
		if series > limit || sum != n {
			t.Errorf("%s has %d series that add up to %d", name, series, sum)
		}
	}
	if strings.Contains(page, "private") {
		t.Error("a label has an object's name")
	}
	source.snap.To = source.snap.To.Add(lingers + time.Second)
	if strings.Contains(scrape(t, h), "settle_top_findings{") {
		t.Error("a finding outlasts its loop")
	}
}
