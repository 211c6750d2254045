// Package metrics exports what `settle top` finds to Prometheus. No label holds the name of an
// object or a path, and the number of series is bounded whatever the cluster does.
package metrics

import (
	"cmp"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/live"
)

const (
	// maxValues is how many values a label takes in the life of the process. Later ones are "other".
	maxValues   = 100
	maxFindings = 200
	maxLength   = 100
	other       = "other"
	// A finding is exported until its objects have been quiet this long, so that an alert ends with the loop.
	lingers = 2 * time.Minute
)

var (
	findingsDesc = prometheus.NewDesc("settle_top_findings", "Faults whose objects changed in the last two minutes.",
		[]string{"cause", "severity", "kind", "writer"}, nil)
	changesDesc = prometheus.NewDesc("settle_top_changes_total", "Changes of objects, routine ones included.",
		[]string{"resource"}, nil)
	kindsDesc    = prometheus.NewDesc("settle_top_kinds", "Kinds by the state of their watch.", []string{"state"}, nil)
	followedDesc = prometheus.NewDesc("settle_top_followed_objects", "Objects whose contents are being watched.", nil, nil)
	gapsDesc     = prometheus.NewDesc("settle_top_watch_gaps_total", "Times that a watch expired and started afresh.",
		nil, nil)
)

// Source is what is exported: a [live.Watcher].
type Source interface {
	Snapshot() *top.Snapshot
	Status() live.Status
}

// Handler serves /metrics.
func Handler(source Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(&collector{source: source, kinds: bounded{}, writers: bounded{}, resources: bounded{}})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

// bounded is the set of values that a label has taken.
type bounded map[string]bool

func (b bounded) admit(value string) string {
	value = strings.ToValidUTF8(value[:min(len(value), maxLength)], "?")
	if !b[value] && len(b) >= maxValues {
		return other
	}
	b[value] = true
	return value
}

type collector struct {
	source Source

	mu                        sync.Mutex
	kinds, writers, resources bounded
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{findingsDesc, changesDesc, kindsDesc, followedDesc, gapsDesc} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snap, status := c.source.Snapshot(), c.source.Status()
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, n int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, float64(n), labels...)
	}
	for labels, n := range c.findings(snap) {
		send(findingsDesc, prometheus.GaugeValue, n, labels[:]...)
	}
	changes := map[string]int{}
	for resource, n := range snap.Writes {
		changes[c.resources.admit(resource.String())] += n
	}
	for resource, n := range snap.Routine {
		changes[c.resources.admit(resource.String())] += n
	}
	for resource, n := range changes {
		send(changesDesc, prometheus.CounterValue, n, resource)
	}
	send(kindsDesc, prometheus.GaugeValue, status.Watching, "watching")
	send(kindsDesc, prometheus.GaugeValue, len(status.Refused), "refused")
	send(kindsDesc, prometheus.GaugeValue, len(status.Failing), "failing")
	send(followedDesc, prometheus.GaugeValue, status.Followed)
	send(gapsDesc, prometheus.CounterValue, status.Gaps)
}

func (c *collector) findings(snap *top.Snapshot) map[[4]string]int {
	series := map[[4]string]int{}
	counted := map[*diagnose.Finding]bool{}
	for i := range snap.Rows {
		f := snap.Rows[i].Finding
		if f == nil || counted[f] || snap.To.Sub(snap.Rows[i].Last) > lingers {
			continue
		}
		counted[f] = true
		writer := cmp.Or(strings.Join(f.Writers, ","), "unknown")
		labels := [4]string{
			string(f.Cause), string(f.Severity), c.kinds.admit(f.Object.GroupKind().String()), c.writers.admit(writer),
		}
		if series[labels] == 0 && len(series) >= maxFindings {
			labels[2], labels[3] = other, other
		}
		series[labels]++
	}
	return series
}
