// Package check_test measures `settle check`, and runs the cases that take too long for CI.
package check_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/bench/internal/process"
	"github.com/settle/settle/internal/checker/check"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/kube/localcluster"
	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/settletest"
)

const (
	crd    = "../../internal/checker/faulty/crd.yaml"
	sample = "../../internal/checker/faulty/sample.yaml"
)

func TestMain(m *testing.M) {
	faulty.MainIfAsked()
	log.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type trial struct {
	faulty.Operator
	repaired bool
	only     []string
}

// BenchmarkWhole runs every operator and twin under every provocation.
func BenchmarkWhole(b *testing.B) {
	var trials []trial
	for _, o := range faulty.Operators {
		trials = append(trials, trial{Operator: o})
		if o.Cause != "" {
			trials = append(trials, trial{Operator: o, repaired: true})
		}
	}
	runTrials(b, trials)
}

// BenchmarkChance runs 20 times, with new seeds, each fault that shows in only some passes.
func BenchmarkChance(b *testing.B) {
	var trials []trial
	for _, o := range faulty.Operators {
		for i := 0; o.Chance && i < 20; i++ {
			trials = append(trials, trial{Operator: o, only: []string{o.Provocation}})
		}
	}
	runTrials(b, trials)
}

func runTrials(b *testing.B, trials []trial) {
	cluster, err := localcluster.Start(b.Context(), localcluster.Options{})
	must(b, err)
	b.Cleanup(func() { must(b, cluster.Stop()) })
	crds, err := manifest.Read(nil, crd)
	must(b, err)
	must(b, cluster.ApplyDocuments(b.Context(), crds...))
	samples, err := manifest.Read(nil, sample)
	must(b, err)

	var started atomic.Int64
	for b.Loop() {
		var right atomic.Int64
		var g errgroup.Group
		g.SetLimit(8)
		for _, t := range trials {
			g.Go(func() error {
				namespace := fmt.Sprint("trial-", started.Add(1))
				r, err := check.Run(b.Context(), cluster, check.Options{
					Command: t.Command(namespace, t.repaired), Namespace: namespace, Manifests: samples,
					Only: t.only, ReadyWorkloads: true,
				})
				if err != nil {
					return err
				}
				stuck := t.repaired && t.NeverWorks()
				if err := t.Verify(r.Findings, t.repaired); err != nil || (r.Reason != "") != stuck {
					b.Errorf("%s (repaired: %v): %v\n%s", t.Name, t.repaired, err, text(r))
				} else {
					right.Add(1)
				}
				return nil
			})
		}
		must(b, g.Wait())
		b.ReportMetric(float64(right.Load()), "right")
		b.ReportMetric(float64(len(trials)), "runs")
	}
}

func text(r *report.Report) string {
	var out strings.Builder
	_ = r.Write(&out, report.Text) // a strings.Builder does not fail
	return out.String()
}

// command returns `settle check` for one of the operators, and where its report will be.
// A negative qps leaves its client without a rate limit.
func command(b *testing.B, settle, operator string, qps int, flags ...string) (*exec.Cmd, func() report.Report) {
	o, _ := faulty.Named(operator)
	args := append([]string{"check", "--crds", crd, "-f", sample, "-o", "json"}, flags...)
	cmd := exec.CommandContext(b.Context(), settle,
		append(append(args, "--"), o.Command("default", false, fmt.Sprint("--qps=", qps))...)...)
	var out bytes.Buffer
	cmd.Stdout = &out
	return cmd, func() (r report.Report) {
		must(b, json.Unmarshal(out.Bytes(), &r))
		if err := o.Verify(r.Findings, false); err != nil || r.Reason != "" {
			b.Fatalf("%v\n%s", err, text(&r))
		}
		return r
	}
}

// BenchmarkSmallOperator times the whole command, from starting the control plane to the report.
func BenchmarkSmallOperator(b *testing.B) {
	settle := process.Build(b, "../../cmd/settle")
	for _, operator := range []string{"healthy-apply", "order-map"} {
		b.Run(operator, func(b *testing.B) {
			for b.Loop() {
				cmd, result := command(b, settle, operator, -1, "--ready-workloads")
				start := time.Now()
				_ = cmd.Run() // the report says whether it went well
				b.ReportMetric(time.Since(start).Seconds(), "wall-s")
				for _, p := range result().Provocations {
					b.Logf("%-12s %4.1fs", p.Name, p.Seconds)
				}
				b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "cpu-s")
			}
		})
	}
}

// BenchmarkLoopMemory lets an operator make 50 new Secret values a second for ten minutes, which is
// the most there is to remember. The process holds etcd too.
func BenchmarkLoopMemory(b *testing.B) {
	const length = 10 * time.Minute
	settle := process.Build(b, "../../cmd/settle")
	for b.Loop() {
		cmd, result := command(b, settle, "regenerated", 50, "--observe="+length.String(),
			"--skip="+strings.Join(check.Provocations(), ","))
		must(b, cmd.Start())
		p := process.Of(b, cmd.Process.Pid)
		var memory [11]float64
		for minute := 1; minute <= 10; minute++ {
			time.Sleep(length / 10)
			memory[minute], _ = p.Memory()
		}
		_ = cmd.Wait() // the report says whether it went well
		b.Logf("resident MiB by minute: %.0f", memory[1:])
		b.ReportMetric(float64(result().Findings[0].Count), "writes")
		b.ReportMetric(memory[5], "MiB-at-5m")
		b.ReportMetric(memory[10], "MiB-at-10m")
		if memory[10] > 1.15*slices.Max(memory[:6]) {
			b.Error("memory kept growing after the fifth minute")
		}
	}
}

// BenchmarkClusterAPI checks Cluster API's own MachineDeployment, MachineSet and Machine controllers.
func BenchmarkClusterAPI(b *testing.B) {
	module, err := exec.CommandContext(b.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api").
		Output()
	must(b, err)
	crds, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(module)),
		"core/config/crd/bases/cluster.x-k8s.io_*.yaml"))
	must(b, err)
	manager := process.Build(b, "../../test/capi")
	for b.Loop() {
		r := settletest.Start(b, settletest.Options{}).Check(b, settletest.Check{
			Command:   []string{manager},
			CRDs:      append(crds, "../../test/capi/testdata/crds.yaml"),
			Manifests: []string{"../../test/capi/testdata/cluster.yaml"},
		})
		for _, f := range r.Findings {
			b.Log(f.Severity, f.Cause, f.Object.Kind, f.Paths, f.Evidence)
		}
		b.Log(r.Text)
		b.ReportMetric(float64(len(r.Findings)), "findings")
	}
}
