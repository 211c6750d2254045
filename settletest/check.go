package settletest

import (
	"testing"
	"time"

	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/kustomize"
	"github.com/settle/settle/internal/kube/manifest"
)

// Check describes a run of `settle check`. Only Command and one of Manifests and YAML are required;
// the other fields have the defaults of the flags with the same names.
type Check struct {
	// Command is the operator. It gets a KUBECONFIG that leads to the recording proxy.
	Command []string
	// UpgradeFrom is the command of an older version.
	UpgradeFrom []string
	// Env is added to the operator's environment, as NAME=value.
	Env []string

	// CRDs, Manifests, Webhooks and RBAC are files or folders. YAML holds further manifests.
	CRDs, Manifests, Webhooks, RBAC []string
	YAML                            string
	// Namespace is for manifests that name none. Checks that share a cluster each need their own,
	// and an operator that keeps to it.
	Namespace string

	WebhookPort    int
	ReadyWorkloads bool
	MetricsURL     string

	// Only chooses provocations by name, and Skip leaves them out.
	Only, Skip                                []string
	Seed                                      uint64
	Pokes                                     int
	Patience, ConnectTimeout, Observe, Budget time.Duration
	// Accept is a file of known findings.
	Accept string
}

// Check runs `settle check` on this cluster, and fails the test with the report unless the verdict is quiet.
func (c *Cluster) Check(t testing.TB, spec Check) *Report {
	t.Helper()
	result := c.Diagnose(t, spec)
	if result.Verdict != string(report.Quiet) {
		t.Errorf("%s is not quiet:\n%s", spec.Command[0], result.Text)
	}
	return result
}

// Diagnose is [Cluster.Check] for a test that judges the report itself.
func (c *Cluster) Diagnose(t testing.TB, spec Check) *Report {
	t.Helper()
	read := func(paths []string) []manifest.Document {
		docs, warnings, err := kustomize.Read(nil, paths...)
		must(t, "reading manifests", err)
		for _, warning := range warnings {
			t.Log(warning)
		}
		return docs
	}
	inline, err := manifest.Parse("YAML", []byte(spec.YAML))
	must(t, "reading manifests", err)
	opts := check.Options{
		Command: spec.Command, Env: spec.Env, Namespace: spec.Namespace,
		CRDs: read(spec.CRDs), Manifests: append(read(spec.Manifests), inline...), Webhooks: read(spec.Webhooks),
		WebhookPort: spec.WebhookPort, ReadyWorkloads: spec.ReadyWorkloads, MetricsURL: spec.MetricsURL,
		Only: spec.Only, Skip: spec.Skip, Seed: spec.Seed, Pokes: spec.Pokes,
		Patience: spec.Patience, ConnectTimeout: spec.ConnectTimeout, Observe: spec.Observe,
		Budget: spec.Budget, RBAC: read(spec.RBAC), UpgradeFrom: spec.UpgradeFrom,
	}
	if spec.Accept != "" {
		opts.Accept, err = check.ReadAccepted(spec.Accept)
		must(t, "reading accepted findings", err)
	}
	outcome, err := check.Run(t.Context(), c.local, opts)
	must(t, "checking the operator", err)
	result, err := newReport(outcome)
	must(t, "reading the report", err)
	return result
}
