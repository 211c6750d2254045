package system_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	dnsv1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/remote/oci/ocitest"
)

const (
	alertsFile    = chart + "/files/alerts.yaml"
	dashboardFile = chart + "/files/dashboard.json"
)

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert  string `json:"alert,omitempty"`
	Record string `json:"record,omitempty"`
	Expr   string `json:"expr"`
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func alerts(t testing.TB) (rules []rule) {
	var file ruleFile
	must(t, yaml.Unmarshal(readFile(t, alertsFile), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules
}

// panels returns a dashboard's queries, with Grafana's variables filled in.
func panels(t testing.TB, content []byte) (rules []rule) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	must(t, json.Unmarshal(content, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			query := strings.NewReplacer("$job", ".*", "$__rate_interval", "1m").Replace(target.Expr)
			rules = append(rules, rule{Alert: panel.Title, Expr: query})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return rules
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	const cases = "testdata/alerts.yaml"
	run(t, "promtool", "check", "rules", "--lint-fatal", alertsFile)
	run(t, "promtool", "test", "rules", cases)
	for _, r := range alerts(t) {
		for _, file := range []string{cases, root + "/docs/deploy.md"} {
			if !strings.Contains(string(readFile(t, file)), r.Alert) {
				t.Errorf("%s lacks %s", file, r.Alert)
			}
		}
	}
}

func TestTheAlertsKnowATenantsMistakesByTheirNames(t *testing.T) {
	t.Parallel()
	want := strings.Join([]string{
		dnsv1.ReasonZonePending, dnsv1.ReasonClassPending, dnsv1.ReasonApexPending, dnsv1.ReasonZoneInUse,
		dnsv1.ReasonPublicSuffix, dnsv1.ReasonNotOwner, dnsv1.ReasonConflict, dnsv1.ReasonInvalidRecord,
		dnsv1.ReasonTooManyEntries, dnsv1.ReasonLookupFailed,
	}, "|")
	must(t, equal("the rules that list "+want, strings.Count(string(readFile(t, alertsFile)), `reason=~"`+want+`"`), 1))
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	t.Parallel()
	content, err := yaml.Marshal(ruleFile{[]ruleGroup{{"dashboard", panels(t, readFile(t, dashboardFile))}}})
	must(t, err)
	run(t, "promtool", "check", "rules", writeFile(t, "rules.yaml", string(content)))
}

func (w *world) lagWatches(d time.Duration) {
	for _, p := range w.pods {
		for _, f := range p.fronts {
			f.LagWatches(d)
		}
	}
}

// awaitNotReady waits for a controller to export an object as not Ready, in a series with these label values.
func (w *world) awaitNotReady(controller string, labels ...string) {
	w.t.Helper()
	w.await(func() error {
		s, err := w.pods[slices.Index(controllers, controller)].scrape()
		return errors.Join(err,
			equal(fmt.Sprint(controller, "'s series ", labels), s.sum("settle_object_not_ready", labels...), 1))
	})
}

func expectMetrics(w *world) {
	// A controller skips while its cache is behind its own write. Without lag that is left to chance.
	w.lagWatches(500 * time.Millisecond)
	w.touchAll()
	w.settle()
	w.lagWatches(0)

	w.each(w.pods, func(p *pod) error {
		s, err := p.scrape()
		for _, series := range [][]string{
			{"settle_passes_total", "run"}, {"settle_passes_total", "skipped"}, {"settle_writes_total", "sent"},
		} {
			err = errors.Join(err, equal(fmt.Sprint(p.name, " counts ", series), s.sum(series[0], series[1]) > 0, true))
		}
		return errors.Join(err,
			equal(p.name+" exports unstable objects", s["settle_unstable_objects"] != nil, true),
			equal(p.name+"'s unstable objects", s.sum("settle_unstable_objects"), 0))
	})

	profiles := w.pods[0]
	value := func(name string, labels ...string) float64 {
		s, err := profiles.scrape()
		must(w.t, err)
		return s.sum(name, labels...)
	}
	must(w.t, equal("writes were avoided", value("settle_writes_total", "avoided") > 0, true))
	repairs := value("settle_repairs_total")
	w.meddle(w.ref("CloudProfile", "", "metal"), "spec: {regions: [{name: by-hand}]}")
	w.await(func() error { return equal("repairs", value("settle_repairs_total"), repairs+1) })

	const fetches, age, images, stale = "settle_source_fetches_total", "settle_source_age_seconds", "oci", 4
	host := w.images.Host
	failures := value(fetches, images, host, "error")
	w.images.Fail(ocitest.Fault{Status: http.StatusBadGateway})
	w.await(func() error {
		return equal("a failing source has errors, and ages",
			value(fetches, images, host, "error") > failures && value(age, images, host) > stale, true)
	})
	successes := value(fetches, images, "success")
	w.images.Heal()
	w.await(func() error {
		return equal("a healed source is fresh", value(fetches, images, "success") > successes && value(age, images) < stale,
			true)
	})

	agent := w.pods[2:3]
	hasCounted := func(result string, want bool) func(*pod) error {
		return func(p *pod) error {
			s, err := p.scrape()
			return errors.Join(err,
				equal("PowerDNS has had any "+result, s.sum("settle_dns_powerdns_requests_total", result) > 0, want))
		}
	}
	w.each(agent, hasCounted("success", true))
	must(w.t, hasCounted("error", false)(agent[0])) // although zones have been missing
	w.pdns.Intercept(func(reply http.ResponseWriter, _ pdnstest.Request, _ func(http.ResponseWriter)) {
		reply.WriteHeader(http.StatusUnauthorized)
	})
	w.each(agent, hasCounted("error", true))
	w.awaitNotReady("dns-agent", "DNSZone", "main", dnsv1.ReasonPDNSError)
	w.awaitNotReady("dns-replicator", "DNSZone", tenantNamespace, "main", dnsv1.ReasonPDNSError)
	w.pdns.Intercept(nil)
	w.settle()
}

var (
	quoted    = regexp.MustCompile(`"[^"]*"|\[[^]]*]`)
	labelList = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)|\{([^}]*)}`)
	word      = regexp.MustCompile(`\b[a-zA-Z_][\w:]*\b\(?`)
	keywords  = sets.New("sum", "min", "max", "and", "or", "unless")
)

// namesIn returns the metrics and labels of a query: its words, but for functions and keywords.
func namesIn(query string) (metrics, labels []string) {
	query = quoted.ReplaceAllString(query, "")
	for _, list := range labelList.FindAllStringSubmatch(query, -1) {
		labels = append(labels, word.FindAllString(list[1]+list[2], -1)...)
	}
	for _, name := range word.FindAllString(labelList.ReplaceAllString(query, " "), -1) {
		if !strings.HasSuffix(name, "(") && !keywords.Has(name) {
			metrics = append(metrics, name)
		}
	}
	return metrics, labels
}

func expectQueriesToMatch(w *world) {
	broken := w.ref("ClusterGuard", "", "broken")
	w.create(broken, "spec: {namespaceSelector: {matchExpressions: [{key: env, operator: Is}]}}")
	defer w.delete(broken)
	w.awaitNotReady("guards", "ClusterGuard", "broken", "InvalidSelector")

	labelsOf := map[string]sets.Set[string]{}
	for _, p := range w.pods {
		s, err := p.scrape()
		must(w.t, err)
		for name, family := range s {
			labelsOf[name] = sets.New("job") // Prometheus adds it
			for _, label := range family.GetMetric()[0].GetLabel() {
				labelsOf[name].Insert(label.GetName())
			}
		}
	}
	var installed corev1.ConfigMap
	must(w.t, w.ref("ConfigMap", releaseNamespace, release+"-dashboard").read(&installed))
	for _, r := range append(alerts(w.t), panels(w.t, []byte(installed.Data["settle.json"]))...) {
		metrics, labels := namesIn(r.Expr)
		if len(metrics) == 0 {
			w.t.Errorf("%s names no metric", r.Alert)
		}
		has := sets.New[string]()
		for _, name := range metrics {
			if labelsOf[name] == nil {
				w.t.Errorf("%s queries %s, which no controller exports", r.Alert, name)
			}
			has = has.Union(labelsOf[name])
		}
		if !has.HasAll(labels...) {
			w.t.Errorf("%s uses the labels %v, but %v have %v", r.Alert, labels, metrics, sets.List(has))
		}
		labelsOf[r.Record] = has
	}
}
