package audit

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/settle/settle/internal/checker/report"
)

// The label and its one value are in https://docs.cloud.google.com/kubernetes-engine/docs/how-to/audit-logging.
func TestADryRunOnGKEIsNoWrite(t *testing.T) {
	const entry = `{"labels":{"authorization.k8s.io/decision":"allow"%s},"operation":{"id":"%d"},"protoPayload":{` +
		`"serviceName":"k8s.io","methodName":"io.k8s.core.v1.configmaps.patch",` +
		`"resourceName":"core/v1/namespaces/shop/configmaps/web","authenticationInfo":{"principalEmail":%[3]q},` +
		`"response":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"web"},"data":{"mode":%[3]q}}},` +
		`"timestamp":%q}`
	log := func(label string) Options {
		return piped(join(repeat(40, func(i int) string {
			at := epoch.Add(time.Duration(i) * 400 * time.Millisecond).Format(time.RFC3339Nano)
			if i%2 == 0 {
				return fmt.Sprintf(entry, "", i, "site", at)
			}
			return fmt.Sprintf(entry, label, i, "drift", at)
		})))
	}
	expect(t, read(t, log("")), "error fight", "ConfigMap shop/web 40 ")
	expect(t, read(t, log(`,"command.gke.io/dryRun":"All"`)), "!fight", "ConfigMap shop/web 20 ", "\n drift 0 ")
}

// AKS cuts properties.log at 16 KiB (https://github.com/Azure/AKS/issues/4635), and Log Analytics cuts
// log_s at 32,766 bytes (https://github.com/Azure/AKS/issues/3316). CloudWatch adds a marker.
var truncatingExports = map[string]func(event string, at time.Time) string{
	"AKS storage": func(event string, at time.Time) string {
		return fmt.Sprintf(`{"properties":{"log":%s},"time":%q}`, quote(event), at.Format(time.RFC3339Nano))
	},
	"AKS Event Hubs": func(event string, at time.Time) string {
		return fmt.Sprintf(`{"records":[{"time":%q,"properties":{"log":%s}}]}`, at.Format(time.RFC3339Nano), quote(event))
	},
	"AzureDiagnostics": func(event string, at time.Time) string {
		return fmt.Sprintf(`{"TimeGenerated":%q,"log_s":%s}`, at.Format(time.RFC3339Nano), quote(event))
	},
	"CloudWatch": func(event string, at time.Time) string {
		return fmt.Sprintf(`{"timestamp":%d,"message":%s}`, at.UnixMilli(), quote(event+"[Truncated...]"))
	},
	"CloudWatch to S3": func(event string, at time.Time) string {
		return at.Format(time.RFC3339Nano) + " " + event + "[Truncated...]"
	},
}

func TestATruncatedEventCounts(t *testing.T) {
	large := strings.Repeat("x", 20<<10)
	for name, export := range truncatingExports {
		t.Run(name, func(t *testing.T) {
			log := repeat(40, func(i int) string { return export(write(i, large)[:16<<10], timeOf(i)) })
			expect(t, read(t, piped(join(log))), "Read 40 requests", "from 2026-03-01T12:00:00Z to 2026-03-01T12:00:03Z",
				"site manager 40 ", "ConfigMap shop/web 40 ", "Counted 40 events that the log service had cut off", "!Skipped")
		})
	}
	export := truncatingExports["AKS storage"]
	t.Run("wherever the cut is", func(t *testing.T) {
		whole := write(0, "é\"", func(e *auditv1.Event) {
			e.RequestURI = "/apis/apps/v1/namespaces/shop/deployments/web"
			e.ObjectRef.APIGroup, e.ObjectRef.Resource = "apps", "deployments"
		})
		from := strings.Index(whole, `"site"`) + len(`"site"`)
		log := repeat(len(whole)-from, func(i int) string {
			return export(strings.Replace(whole[:from+i], "id-0", fmt.Sprint("id-", i), 1), epoch)
		})
		expect(t, read(t, piped(join(log))), fmt.Sprintf("Deployment shop/web %d ", len(log)), "!Skipped")
	})
	t.Run("once, beside its arrival", func(t *testing.T) {
		log := []string{export(write(0, "", at("RequestReceived")), epoch), export(write(0, large)[:16<<10], timeOf(1))}
		expect(t, read(t, piped(join(log))), "Read 1 request in 2 audit events", "!no response")
	})
	t.Run("without a time it has a neighbour's", func(t *testing.T) {
		log := repeat(3, func(i int) string { return `{"log_s":` + quote(write(10*i, large)[:16<<10]) + "}" })
		log[1] = `{"log_s":` + quote(write(10, "")) + "}"
		expect(t, read(t, piped(join(log))), "Read 3 requests", "from 2026-03-01T12:00:01Z to 2026-03-01T12:00:01Z")
	})
	t.Run("before its user it is damaged, and the rest of the line is read", func(t *testing.T) {
		line := `{"records":[` + export(write(0, "")[:150], epoch) + "," + export(write(1, ""), epoch) + "]}"
		expect(t, read(t, piped(line)), "Read 1 request ", "line 1: the JSON is cut short")
	})
}

func TestATruncatedSecretStaysHidden(t *testing.T) {
	const password = "open-sesame"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	object := `{"kind":"Secret","data":{"a":"` + encoded + `","b":"` + strings.Repeat("enE=", 500) + `"}}`
	secret := write(0, "", body(object, object), func(e *auditv1.Event) { e.ObjectRef.Resource = "secrets" })
	// A ConfigMap flaps between a copy of the value and something else.
	copies := repeat(40, func(i int) string { return write(i+1, []string{password, "b"}[i%2]) })
	for name, export := range truncatingExports {
		opts := piped(export(secret[:1500], epoch) + "\n" + join(copies))
		opts.Timeline = true
		r := read(t, opts)
		expect(t, r, "Secret shop/web 1 ", "(hidden")
		for _, format := range []report.Format{report.Text, report.JSON, report.HTML} {
			var out strings.Builder
			err := r.Write(&out, format)
			shows := func(value string) bool { return strings.Contains(out.String(), value) }
			if err != nil || slices.ContainsFunc([]string{password, encoded, "enE"}, shows) {
				t.Errorf("%s as %s: %v:\n%s", name, format, err, &out)
			}
		}
	}
}

// The layout is that of collection-scripts/gather_audit_logs in https://github.com/openshift/must-gather,
// which compresses whatever lies in the servers' log folders.
func TestAMustGatherFolder(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"timestamp": "2026-03-01 12:00:00 +0000 UTC\n",
		"audit_logs/kube-apiserver.audit_logs_listing":          "master-0 audit.log\nmaster-0 termination.log\n",
		"audit_logs/kube-apiserver/master-0-audit.log.gz":       zip(join(clockLoop(40))),
		"audit_logs/kube-apiserver/master-0-termination.log.gz": zip(strings.Repeat("I0301 12:00:00 stopping\n", 100)),
		"audit_logs/etcd/master-0-etcd-health-probe.log.gz":     zip(`{"level":"info","msg":"serving"}`),
		"audit_logs/oauth-server/master-0-audit.log.gz":         zip(""),
		"audit_logs/oauth-server/master-1-audit.log.gz":         "",
		"audit_logs/oauth-server/master-2-audit.log.gz":         zip("interrupted")[:12],
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{dir, dir[:len(dir)-1] + "*"} {
		expect(t, read(t, Options{Paths: []string{path}}), "Read 40 requests", "error clock", "!malformed", "!other logs",
			"Skipped 7 files without audit events", "master-1-audit.log.gz is empty", "termination.log.gz is not a")
	}
	for want, paths := range map[string][]string{
		"timestamp is not a Kubernetes audit log": {dir, filepath.Join(dir, "timestamp")},
		"oauth-server is an audit log":            {filepath.Join(dir, "audit_logs/oauth-server")},
	} {
		if _, err := Read(t.Context(), Options{Paths: paths}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", paths, err, want)
		}
	}
}

// NewRequestForProxy in k8s.io/apiserver passes the audit ID on. Each server notes its own time of
// arrival, and only the second reads the bodies (https://github.com/kubernetes/kubernetes/issues/103889).
func TestAnAggregatedRequestCountsOnce(t *testing.T) {
	route := func(e *auditv1.Event) { e.ObjectRef.APIGroup, e.ObjectRef.Resource = "route.openshift.io", "routes" }
	logOf := func(delay time.Duration, edits ...func(*auditv1.Event)) []string {
		delayed := func(e *auditv1.Event) { e.RequestReceivedTimestamp.Time = e.RequestReceivedTimestamp.Add(delay) }
		return repeat(40, func(i int) string {
			value, edits := timeOf(i).Format(time.RFC3339Nano), append(edits, route, delayed)
			return write(i, value, append(edits, at("RequestReceived"))...) + "\n" + write(i, value, edits...)
		})
	}
	front, back := join(logOf(0, metadataOnly)), join(logOf(2*time.Millisecond))
	for name, files := range map[string][]string{
		"two files":                     {front, back},
		"one file":                      {front + back},
		"the second clock is behind":    {front, join(logOf(-time.Second))},
		"each file is also given twice": {front, back, front, back},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, read(t, Options{Paths: save(t, files...)}),
				"Read 40 requests", "shop/web 40 ", "error clock", "!lacks the response", "!no response")
		})
	}
	t.Run("a client that always sends one ID is not hidden", func(t *testing.T) {
		log := repeat(40, func(i int) string { return write(i, "", route, func(e *auditv1.Event) { e.AuditID = "id" }) })
		expect(t, read(t, piped(join(log))), "Read 39 requests") // the second passes for a forwarded copy
	})
}
