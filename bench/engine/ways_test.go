package engine_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/settle/settle/bench/internal/process"
)

// BenchmarkFourWays runs one controller, written four ways, each in a process of
// its own and on a new cluster. Every App has ten children. The last line for each
// size gives Settle's figures as multiples of the others'.
func BenchmarkFourWays(b *testing.B) {
	ways, flux := process.Build(b, "./ways"), sync.OnceValue(func() string { return buildFlux(b) })
	for _, apps := range []int{100, 1000} {
		b.Run(fmt.Sprint(apps), func(b *testing.B) {
			results := map[string]figures{}
			for _, way := range []string{"settle", "create-or-update", "apply", "flux"} {
				b.Run(way, func(b *testing.B) {
					binary := ways
					if way == "flux" {
						binary = flux()
					}
					for b.Loop() {
						results[way] = (&trial{b: b, binary: binary, way: way, apps: apps}).run()
					}
					results[way].report(b)
				})
			}
			if len(results) == 4 {
				b.Run("ratios", func(b *testing.B) {
					compare(b, results["settle"], results["create-or-update"], results["apply"], results["flux"])
				})
			}
		})
	}
}

func buildFlux(b *testing.B) string {
	binary := filepath.Join(b.TempDir(), "flux")
	if out, err := exec.CommandContext(b.Context(), "go", "-C", "flux", "build", "-o", binary, ".").
		CombinedOutput(); err != nil {
		b.Errorf("building flux: %v\n%s", err, out)
	}
	return binary
}

// figures are one trial's. Times are in seconds, and memory is in MiB.
type figures struct {
	converge, convergeCPU, convergeWrites   float64
	resyncRequests, resyncOwn, resyncServer float64
	repair, peak, heap, restartWrites       float64
}

func (f figures) resync() float64 { return f.resyncOwn + f.resyncServer }

func (f figures) report(b *testing.B) {
	report(b, map[string]float64{
		"converge-s": f.converge, "converge-cpu-s": f.convergeCPU, "converge-writes": f.convergeWrites,
		"resync-requests": f.resyncRequests, "resync-own-cpu-ms": f.resyncOwn * 1000,
		"resync-server-cpu-ms": f.resyncServer * 1000, "repair-ms": f.repair * 1000, "peak-MiB": f.peak, "heap-MiB": f.heap,
		"restart-writes": f.restartWrites,
	})
}

// compare holds memory against CreateOrUpdate's, as the other two cache only metadata.
func compare(b *testing.B, settle, update, apply, flux figures) {
	report(b, map[string]float64{
		"resync/apply-based": settle.resync() / min(apply.resync(), flux.resync()),
		"resync/update":      settle.resync() / update.resync(),
		"converge/fastest":   settle.converge / min(update.converge, apply.converge, flux.converge),
		"repair/fastest":     settle.repair / min(update.repair, apply.repair, flux.repair),
		"peak/update":        settle.peak / update.peak,
		"heap/update":        settle.heap / update.heap,
	})
}

func report(b *testing.B, metrics map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range metrics {
		b.ReportMetric(value, unit)
	}
}
