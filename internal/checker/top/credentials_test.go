package top_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top/live"
	"github.com/settle/settle/settletest"
)

func TestValuesUnderTheNameOfACredentialAreHidden(t *testing.T) {
	t.Parallel()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	w := watch(t, c.Config, live.Options{Namespace: namespace}, "podtemplates", "configmaps")

	// The values are words, since a random one is hidden in any case.
	variables := []string{`{"name": "DB_PASSWORD", "value": "open sesame"}`, `{"name": "MODE", "value": "visible"}`}
	lines := []string{"password = open sesame", "mode = visible"}
	const changes = 12
	for i := range changes + 1 {
		env := "[" + variables[i%2] + ", " + variables[1-i%2] + "]"
		c.ApplyYAML(t, fmt.Sprintf(`
apiVersion: v1
kind: PodTemplate
metadata: {namespace: %[1]s, name: pod, annotations: {kubectl.kubernetes.io/last-applied-configuration: %[2]q}}
template: {spec: {containers: [{name: app, image: app, env: %[3]s, args: [--token, %[4]s, --mode, %[5]s]}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: %[1]s, name: settings}
data: {app.ini: %[6]q, api-token: %[4]s}`,
			namespace, `{"env": `+env+`}`, env, []string{"open sesame", "shut sesame"}[i%2], []string{"a", "b"}[i%2],
			lines[i%2]+"\n"+lines[1-i%2]))
		expectWrites(t, w, "pod", i+1)
		expectWrites(t, w, "settings", i+1)
	}

	var diffs string
	for _, row := range w.Snapshot().Rows {
		diffs += fmt.Sprintln(w.Diffs(row.Key))
	}
	var page strings.Builder
	must(t, w.Report("").Write(&page, report.JSON))
	var fromLog string
	settletest.Eventually(t, func() error {
		_, fromLog, _ = settleTop(t, "--audit-log", auditLog, "-n", namespace, "-o", "html")
		return lacks(fromLog, "DB_PASSWORD", "visible")
	})
	must(t, lacks(diffs, `{"name":"DB_PASSWORD","value":"(hidden)"}`, `{"name": "DB_PASSWORD", "value": "(hidden)"}`,
		"password = (hidden)", "mode = visible", "api-token", "args[1]"))
	if all := diffs + page.String() + fromLog; strings.Contains(all, "sesame") {
		at := strings.Index(all, "sesame")
		t.Errorf("a credential is shown: %s", all[max(0, at-200):at+6])
	}
}
