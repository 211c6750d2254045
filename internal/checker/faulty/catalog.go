package faulty

import (
	"slices"

	"github.com/settle/settle/internal/checker/diagnose"
)

const (
	fault = diagnose.Error
	waste = diagnose.Warning
)

// Operators lists them all. The first for each cause is named after it.
var Operators = slices.Concat(basicOperators, clientOperators, platformOperators, lifecycleOperators)

var basicOperators = []Operator{
	{"clock", diagnose.Clock, fault, "Widget", ".status.lastSync", "none", false, clock},
	{"order", diagnose.Order, fault, "ConfigMap", ".data.hosts", "none", false, order},
	{"regenerated", diagnose.Regenerated, fault, "Secret", ".data.password", "none", false, regenerated},
	{"defaults", diagnose.Defaults, waste, "Deployment", ".spec.revisionHistoryLimit", "wake", false, defaults},
	{"spelling", diagnose.Spelling, waste, "ResourceQuota", ".spec.hard.cpu", "wake", false, spelling},
	{"admission", diagnose.Admission, waste, "Widget", ".status.endpoint", "wake", false, admission},
	{"fight", diagnose.Fight, fault, "ConfigMap", ".data.mode", "none", false, fight},
	{"flip", diagnose.Flip, fault, "Widget", ".status.phase", "none", false, flip},
	{"error-text", diagnose.ErrorText, fault, "Widget", ".status.message", "none", false, errorText},
	{"recreate", diagnose.Recreate, fault, "ConfigMap", ".metadata.uid", "none", false, recreate},
	{"growth", diagnose.Growth, fault, "Widget", ".status.history", "none", false, growth},
	{"children", diagnose.Children, fault, "ConfigMap", ".metadata.name", "none", false, children},
	{"no-backoff", diagnose.NoBackoff, fault, "Secret", "", "none", false, noBackoff},
	{"missed-wakeup", diagnose.MissedWakeup, fault, "ConfigMap", ".data.tokenLength", "inputs", false, missedSecret},
	{"fail-open", diagnose.FailOpen, fault, "Secret", ".data.password", "fail-reads", false, failOpen},

	{"clock-seconds", diagnose.Clock, fault, "Widget", ".status.lastSync", "wake", true, clockSeconds},
	{"order-map", diagnose.Order, fault, "ConfigMap", ".data.hosts", "wake", true, orderMap},
	{"regenerated-restart", diagnose.Regenerated, fault, "Secret", ".data.password", "restart", false, regeneratedAtStart},
	{"regenerated-copy", diagnose.Regenerated, fault, "Secret", ".data.password", "children", false,
		regeneratedDespiteCopy},
	{"fight-labels", diagnose.Fight, fault, "ConfigMap", `.metadata.labels["check.settle.dev/second-writer"]`, "rival",
		false, fightLabels},
	{"error-text-write", diagnose.ErrorText, fault, "Widget", ".status.message", "fail-writes", false, errorTextOnWrite},
	{"children-cache", diagnose.Children, fault, "ConfigMap", ".metadata.name", "delay", true, childrenFromCache},
	{"no-backoff-retry", diagnose.NoBackoff, fault, "ConfigMap", "", "fail-writes", false, noBackoffOnWrite},
	{"missed-label", diagnose.MissedWakeup, fault, "ConfigMap", ".data.tier", "inputs", false, missedLabel},
	{"missed-child", diagnose.MissedWakeup, fault, "ConfigMap", ".data.image", "children", false, missedChild},
	{"missed-finalizer", diagnose.MissedWakeup, fault, "ConfigMap", "", "restart", false, missedFinalizer},
	{"fail-open-prune", diagnose.FailOpen, fault, "ConfigMap", "", "fail-reads", false, failOpenPrune},
	{"admission-pruned", diagnose.Admission, fault, "Widget", ".status.endpoint", "wake", false, prunedLoop},
	{"clock-filtered", diagnose.Clock, waste, "Widget", ".status.lastSync", "wake", false, clockFiltered},
	{"clock-slow", diagnose.Clock, fault, "Widget", ".status.lastSync", "wake", false, clockSlow},
	{"fight-replicas", diagnose.Fight, fault, "Deployment", ".spec.replicas", "rival", false, fightReplicas},
	{"spin", diagnose.NoBackoff, fault, "Widget", "", "none", false, spin},

	{Name: "healthy-apply", setup: healthyApply},
	{Name: "healthy-heartbeat", setup: healthyHeartbeat},
}

// NeverWorks reports whether the operator, repaired or not, depends on something that it never gets.
func (o Operator) NeverWorks() bool { return o.Name == "error-text" || o.Name == "no-backoff" }
