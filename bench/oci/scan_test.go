// Package oci_test measures scans of an in-process registry. CPU time includes the registry's.
package oci_test

import (
	"fmt"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

// BenchmarkParallelFetch compares a first sync of 1,000 tags at 50 ms latency with one that fetches serially.
func BenchmarkParallelFetch(b *testing.B) {
	query := fill(b, 1000, 50*time.Millisecond)
	for b.Loop() {
		serial := scan(b, oci.NewScanner(oci.Options{Parallel: 1}), query)
		parallel := scan(b, oci.NewScanner(oci.Options{}), query)
		b.ReportMetric(serial.wall.Seconds(), "serial-s")
		b.ReportMetric(parallel.wall.Seconds(), "parallel-s")
		b.ReportMetric(parallel.cpu.Seconds(), "parallel-cpu-s")
		b.ReportMetric(serial.wall.Seconds()/parallel.wall.Seconds(), "speedup")
	}
}

// BenchmarkRateLimit reads 1,000 manifests, in one repository or in 50, from a registry that allows 20
// requests a second.
func BenchmarkRateLimit(b *testing.B) {
	for _, repositories := range []int{1, 50} {
		for _, retryAfter := range []bool{false, true} {
			b.Run(fmt.Sprintf("repositories=%d/Retry-After=%t", repositories, retryAfter), func(b *testing.B) {
				registry := start(b, ocitest.Options{
					Auth: ocitest.Bearer, Latency: 50 * time.Millisecond, RateLimit: 20, RetryAfter: retryAfter,
				})
				var queries []oci.Query
				for i := range repositories {
					queries = append(queries, push(b, registry, fmt.Sprint("os/image-", i), 1000/repositories))
				}
				for b.Loop() {
					scanAll(b, queries)
					counts := registry.TakeCounts()
					b.ReportMetric(float64(counts.Total), "requests")
					b.ReportMetric(100*float64(counts.Throttled)/float64(counts.Total), "refused-%")
				}
			})
		}
	}
}

func scanAll(b *testing.B, queries []oci.Query) {
	scanner := oci.NewScanner(oci.Options{})
	defer scanner.Close()
	var wg sync.WaitGroup
	for _, query := range queries {
		wg.Go(func() {
			if _, err := scanner.Scan(b.Context(), query); err != nil {
				b.Error(err)
			}
		})
	}
	wg.Wait()
}

// BenchmarkScale compares 10,000 tags with 1,000, with a cache folder and no latency. Linear growth is a ratio of 10.
func BenchmarkScale(b *testing.B) {
	small, large := fill(b, 1000, 0), fill(b, 10_000, 0)
	for b.Loop() {
		few, many := lifeOf(b, small), lifeOf(b, large)
		for i, phase := range []string{"first", "idle", "restart"} {
			b.ReportMetric(many.phases[i].cpu.Seconds()*1000, phase+"-10k-cpu-ms")
			b.ReportMetric(many.phases[i].cpu.Seconds()/few.phases[i].cpu.Seconds(), phase+"-cpu-ratio")
		}
		b.ReportMetric(many.phases[0].wall.Seconds(), "first-10k-s")
		b.ReportMetric(many.phases[0].wall.Seconds()/few.phases[0].wall.Seconds(), "first-wall-ratio")
		b.ReportMetric(many.heldMiB, "held-10k-MiB")
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		b.ReportMetric(float64(stats.Sys)/(1<<20), "peak-with-registry-MiB")
	}
}

func fill(b *testing.B, tags int, latency time.Duration) oci.Query {
	return push(b, start(b, ocitest.Options{Auth: ocitest.Bearer, Latency: latency}), "os/image", tags)
}

func start(b *testing.B, opts ocitest.Options) *ocitest.Registry {
	registry, err := ocitest.Start(opts)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(registry.Close)
	return registry
}

func push(b *testing.B, registry *ocitest.Registry, repository string, tags int) oci.Query {
	if _, err := registry.PushImages(repository, tags); err != nil {
		b.Fatal(err)
	}
	return oci.Query{Repository: registry.Repository(repository)}
}

type cost struct{ wall, cpu time.Duration }

type life struct {
	// phases are the first sync, an idle poll and a restart.
	phases [3]cost
	// heldMiB is the live heap that the scanner accounts for after the restart.
	heldMiB float64
}

func lifeOf(b *testing.B, query oci.Query) (l life) {
	opts := oci.Options{CacheDir: b.TempDir()}
	scanner := oci.NewScanner(opts)
	l.phases[0], l.phases[1] = scan(b, scanner, query), scan(b, scanner, query)
	scanner.Close()
	scanner = oci.NewScanner(opts)
	l.phases[2] = scan(b, scanner, query)
	l.heldMiB = liveMiB()
	scanner.Close()
	l.heldMiB -= liveMiB()
	return l
}

func scan(b *testing.B, scanner *oci.Scanner, query oci.Query) cost {
	b.Cleanup(scanner.Close)
	runtime.GC()
	began, cpu := time.Now(), cpuTime(b)
	if _, err := scanner.Scan(b.Context(), query); err != nil {
		b.Fatal(err)
	}
	return cost{time.Since(began), cpuTime(b) - cpu}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveMiB() float64 {
	runtime.GC()
	runtime.GC() // the first only moves pooled buffers aside
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
