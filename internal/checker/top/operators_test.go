package top_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top/live"
	"github.com/settle/settle/settletest"
)

// loopers are the operators that loop unprovoked. "spin" sends no request, so nothing outside it can tell.
func loopers() []faulty.Operator {
	return slices.DeleteFunc(slices.Clone(faulty.Operators), func(o faulty.Operator) bool {
		return o.Provocation != "none" || o.Cause == "" || o.Name == "spin"
	})
}

func names(o faulty.Operator, r *report.Report) error {
	err := o.Verify(r.Findings, false)
	for _, f := range r.Findings {
		if len(f.Writers) == 0 || slices.ContainsFunc(f.Writers, func(w string) bool {
			return !strings.HasPrefix(w, "faulty-"+o.Name)
		}) {
			err = errors.Join(err, fmt.Errorf("the writers are %q", f.Writers))
		}
	}
	if err != nil {
		return fmt.Errorf("%w\n%s", err, text(r))
	}
	return nil
}

// eventuallyInLog reads a log again and again, at a pace that leaves the machine to the operators.
func eventuallyInLog(t *testing.T, log string, check func(*report.Report) error, args ...string) {
	t.Helper()
	settletest.Eventually(t, func() error {
		started := time.Now()
		err := check(readLog(t, log, args...))
		if err != nil {
			time.Sleep(min(4*time.Since(started), 5*time.Second))
		}
		return err
	})
}

func TestEachLoopIsNamedLiveAndFromTheAuditLog(t *testing.T) {
	t.Parallel()
	for _, o := range loopers() {
		t.Run(o.Name, func(t *testing.T) {
			t.Parallel()
			c := shared.Cluster(t)
			namespace := c.Namespace(t)
			w := watch(t, c.Config, live.Options{Namespace: namespace})
			stop := operate(t, c, namespace, o.Name, false)
			if o.Cause != diagnose.NoBackoff { // which changes no object
				settletest.Eventually(t, func() error {
					rows := w.Snapshot().Rows
					if len(rows) == 0 || rows[0].Writes < 30 || rows[0].Cause() != string(o.Cause) ||
						!slices.Contains(rows[0].Paths, o.Path) {
						return fmt.Errorf("the first row is not the loop:\n%s", text(w.Report("")))
					}
					return names(o, w.Report(""))
				})
			}
			eventuallyInLog(t, auditLog, func(r *report.Report) error { return names(o, r) }, "-n", namespace)
			stop()

			if o.Cause == diagnose.Regenerated {
				var secret corev1.Secret
				must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "web"}, &secret))
				_, page, _ := settleTop(t, "--audit-log", auditLog, "-n", namespace, "-o", "html")
				shown := page + text(w.Report("")) + fmt.Sprint(w.Diffs(w.Snapshot().Rows[0].Key))
				must(t, lacks(shown, ".data.password", "(hidden, 26 bytes)"))
				password := secret.Data["password"]
				if strings.Contains(shown, string(password)) ||
					strings.Contains(shown, base64.StdEncoding.EncodeToString(password)) {
					t.Error("the password is shown")
				}
			}
		})
	}
}

func TestLowerAuditLevels(t *testing.T) {
	t.Parallel()
	for namespace, want := range map[string][]string{
		"metadata-no-backoff": {"error no-backoff", "Secret metadata-no-backoff/licence", "faulty-no-backoff (admin)",
			"status 404"},
		"metadata-clock": {"error unknown", "Busiest writers", "Most written objects",
			`{group: "faulty.settle.dev", resources: ["widgets", "widgets/status"]}`},
		"request-clock": {"error clock", ".status.lastSync", "the request stood in"},
	} {
		t.Run(namespace, func(t *testing.T) {
			t.Parallel()
			_, operator, _ := strings.Cut(namespace, "-")
			operate(t, shared.Cluster(t), namespace, operator, false)
			eventuallyInLog(t, auditLog, func(r *report.Report) error { return lacks(text(r), want...) }, "-n", namespace)
		})
	}
}
