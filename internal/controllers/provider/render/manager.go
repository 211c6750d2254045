package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/settle/settle/api/provider/v1alpha2"
)

// flags edits the arguments of a container, and notes which flags it appends.
type flags struct {
	*corev1.Container
	appended sets.Set[string]
}

// index does not find a bare "--flag". A value that is appended wins over it,
// and the arguments stay as the Cluster API Operator leaves them.
func (f flags) index(key string) int {
	return slices.IndexFunc(f.Args, func(arg string) bool { return strings.HasPrefix(arg, key+"=") })
}

func (f flags) set(key, value string) {
	if at := f.index(key); at >= 0 {
		f.Args[at] = key + "=" + value
		return
	}
	f.Args = append(f.Args, key+"="+value)
	f.appended.Insert(key)
}

func (f flags) setText(key, value string) {
	if value != "" {
		f.set(key, value)
	}
}

func (f flags) setNumber(key string, n int32) { f.set(key, strconv.Itoa(int(n))) }

func (f flags) setSeconds(key, field string, text api.Duration) error {
	if text == "" {
		return nil
	}
	d, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("manager.%s is %q, which is not a duration such as 90s or 10m", field, text)
	}
	if seconds := d.Round(time.Second) / time.Second; seconds > 0 {
		f.set(key, fmt.Sprintf("%ds", seconds))
	}
	return nil
}

func setManager(f flags, m *api.ManagerSpec) error {
	if m.Controller != nil {
		for _, kind := range slices.Sorted(maps.Keys(m.Controller.GroupKindConcurrency)) {
			f.setNumber("--"+strings.ToLower(kind)+"-concurrency", m.Controller.GroupKindConcurrency[kind])
		}
	}
	if m.MaxConcurrentReconciles > 0 {
		f.setNumber("--max-concurrent-reconciles", m.MaxConcurrentReconciles)
	}
	f.setText("--namespace", m.CacheNamespace)
	f.setText("--profiler-address", m.ProfilerAddress)
	f.setText("--health-addr", m.Health.HealthProbeBindAddress)
	setProbePath(f.LivenessProbe, m.Health.LivenessEndpointName)
	setProbePath(f.ReadinessProbe, m.Health.ReadinessEndpointName)
	f.setText("--metrics-bind-addr", m.Metrics.BindAddress)
	f.setText("--diagnostics-address", m.Metrics.DiagnosticsAddress)
	if m.Metrics.InsecureDiagnostics {
		f.set("--insecure-diagnostics", "true")
	}
	f.setText("--webhook-host", m.Webhook.Host)
	if m.Webhook.Port != nil {
		f.setNumber("--webhook-port", *m.Webhook.Port)
	}
	f.setText("--webhook-cert-dir", m.Webhook.CertDir)
	err := errors.Join(f.setSeconds("--sync-period", "syncPeriod", m.SyncPeriod), setLeaderElection(f, m.LeaderElection))
	if err != nil {
		return err
	}
	if m.Verbosity != nil && *m.Verbosity != 1 {
		f.setNumber("--v", *m.Verbosity)
	}
	setFeatureGates(f, m.FeatureGates)
	for _, key := range slices.Sorted(maps.Keys(m.AdditionalArgs)) {
		if f.index(key) >= 0 {
			return fmt.Errorf(
				"manager.additionalArgs sets %s, which already has a value; change it with deployment.containers[].args", key)
		}
		f.set(key, m.AdditionalArgs[key])
	}
	return nil
}

func setProbePath(probe *corev1.Probe, name string) {
	if name != "" && probe != nil && probe.HTTPGet != nil {
		probe.HTTPGet.Path = "/" + name
	}
}

func setLeaderElection(f flags, e *api.LeaderElectionSpec) error {
	if e == nil || e.LeaderElect == nil {
		return nil
	}
	f.set("--leader-elect", strconv.FormatBool(*e.LeaderElect))
	if !*e.LeaderElect {
		return nil
	}
	if e.ResourceNamespace != "" && e.ResourceName != "" {
		f.set("--leader-election-id", e.ResourceNamespace+"/"+e.ResourceName)
	}
	return errors.Join(
		f.setSeconds("--leader-elect-lease-duration", "leaderElection.leaseDuration", e.LeaseDuration),
		f.setSeconds("--leader-elect-renew-deadline", "leaderElection.renewDeadline", e.RenewDeadline),
		f.setSeconds("--leader-elect-retry-period", "leaderElection.retryPeriod", e.RetryPeriod),
	)
}

func setFeatureGates(f flags, gates map[string]bool) {
	const key = "--feature-gates"
	if len(gates) == 0 {
		return
	}
	pairs := map[string]string{}
	if at := f.index(key); at >= 0 {
		for pair := range strings.SplitSeq(strings.TrimPrefix(f.Args[at], key+"="), ",") {
			pair = strings.TrimSpace(pair)
			if pair != "" {
				name, _, _ := strings.Cut(pair, "=")
				pairs[name] = pair
			}
		}
	}
	for name, on := range gates {
		pairs[name] = name + "=" + strconv.FormatBool(on)
	}
	f.set(key, strings.Join(slices.Sorted(maps.Values(pairs)), ","))
}
