package guard

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
)

var (
	actions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "settle_guard_actions_total",
		Help: "What the guards did, by reason. The guard is empty for the undoing of what one left.",
	}, []string{"guard", "reason"})
	findings = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "settle_guard_findings",
		Help: "Findings that hold now, by reason.",
	}, []string{"guard", "reason"})
	covered = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "settle_guard_covered",
		Help: "What a guard covers, by kind: hosted_cluster or pool.",
	}, []string{"guard", "kind"})
	policiesByState = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "settle_guard_policies",
		Help: "Admission policies, by what a dry run showed: Proven, Unproven or Untried.",
	}, []string{"guard", "state"})
)

var findingReasons = slices.Concat(warnings, []string{
	guardv1.PoolPaused, guardv1.PoolDeleting,
	guardv1.WouldRestore, guardv1.WouldMint, guardv1.WouldPause, guardv1.WouldDelete,
})

func setFindingMetrics(guard string, total *guardReport) {
	counts := map[string]float64{}
	for _, f := range total.findings {
		counts[f.reason]++
	}
	for _, reason := range findingReasons {
		findings.WithLabelValues(guard, reason).Set(counts[reason])
	}
	covered.WithLabelValues(guard, "hosted_cluster").Set(float64(total.hostedClusters))
	covered.WithLabelValues(guard, "pool").Set(float64(total.pools))
}

func setPolicyMetrics(guard string, policies []guardv1.Policy) {
	counts := map[guardv1.PolicyState]float64{guardv1.Proven: 0, guardv1.Unproven: 0, guardv1.Untried: 0}
	for _, p := range policies {
		counts[p.State]++
	}
	for state, n := range counts {
		policiesByState.WithLabelValues(guard, string(state)).Set(n)
	}
}

func dropMetrics(guard string) {
	all := []*prometheus.MetricVec{actions.MetricVec, findings.MetricVec, covered.MetricVec, policiesByState.MetricVec}
	for _, vec := range all {
		vec.DeletePartialMatch(prometheus.Labels{"guard": guard})
	}
}
