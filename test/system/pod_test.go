package system_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/settletest"
)

// A pod is a `settle run` that keeps its arguments, ports and volumes across restarts.
type pod struct {
	name, controller string
	binary, dir      string
	args, env        []string
	container        corev1.Container
	ports            map[string]string // addresses by name
	fronts           []*front

	cmd     *exec.Cmd
	process *child.Process
	starts  int
	// stopped is set while the test wants the pod to be down.
	stopped bool
	// doomed is set if the present process may be killed at any moment.
	doomed bool
}

func (p *pod) start(t testing.TB) {
	t.Helper()
	p.starts++
	p.stopped, p.doomed = false, false
	p.cmd = exec.Command(p.binary, p.args...)
	p.cmd.Env = p.env
	var err error
	p.process, err = child.Start(p.cmd, p.logFile(p.starts))
	must(t, err)
}

func (p *pod) logFile(start int) string { return filepath.Join(p.dir, fmt.Sprint(start, ".log")) }

// log returns the output of the latest start.
func (p *pod) log() string {
	text, _ := os.ReadFile(p.logFile(p.starts))
	return string(text)
}

func (p *pod) running() bool {
	select {
	case <-p.process.Exited():
		return false
	default:
		return true
	}
}

// stop ends the pod as Kubernetes would, and expects exit code 0 with no error logged.
func (p *pod) stop(t testing.TB) {
	t.Helper()
	const gracePeriod = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	before := len(p.log())
	p.stopped = true
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.process.Exited():
		must(t, p.process.Wait())
	case <-time.After(gracePeriod):
		t.Fatalf("%s is still running %v after SIGTERM", p.name, gracePeriod)
	}
	if last := p.log()[before:]; strings.Contains(last, "\tERROR\t") {
		t.Errorf("%s logged an error as it stopped:\n%s", p.name, last)
	}
}

// hasLed reports whether the latest process has won an election.
func (p *pod) hasLed() bool { return strings.Contains(p.log(), "Successfully acquired lease") }

func (p *pod) kill() {
	p.stopped = true
	p.process.Kill()
}

var crashWords = regexp.MustCompile(`(?s)(WARNING: DATA RACE|A pass panicked|Observed a panic|\npanic: |fatal error: ` +
	`).{0,1000}.{0,1000}.{0,1000}`)

// finish judges the whole life of a pod.
func (p *pod) finish(t testing.TB) {
	p.kill()
	for start := range p.starts {
		text, _ := os.ReadFile(p.logFile(start + 1))
		if crash := crashWords.Find(text); crash != nil {
			t.Errorf("%s: %s", p.name, crash)
		}
	}
	text := p.log()
	if t.Failed() {
		t.Logf("the end of the log of %s, after %d starts:\n%s", p.name, p.starts, text[max(0, len(text)-2000):])
	}
}

func (p *pod) requests() (all settletest.Requests) {
	for _, f := range p.fronts {
		all = append(all, f.Requests()...)
	}
	return all
}

// Kept connections would show as goroutines.
var podClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

func (p *pod) get(port, path string) (string, error) {
	resp, err := podClient.Get("http://" + p.ports[port] + path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", p.name, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", p.name, resp.Status, body)
	}
	return string(body), err
}

func (p *pod) probe(probe *corev1.Probe) error {
	_, err := p.get(probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path)
	return err
}

func (p *pod) ready() error { return p.probe(p.container.ReadinessProbe) }
func (p *pod) alive() error { return p.probe(p.container.LivenessProbe) }

// A scrape holds metrics by name.
type scrape map[string]*dto.MetricFamily

func (p *pod) scrape() (scrape, error) {
	text, err := p.get("metrics", "/metrics")
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(text))
}

// sum adds up those series of a counter or gauge that have all of these label values.
func (s scrape) sum(name string, values ...string) (sum float64) {
	for _, m := range s[name].GetMetric() {
		has := sets.New[string]()
		for _, label := range m.GetLabel() {
			has.Insert(label.GetValue())
		}
		if !has.HasAll(values...) {
			continue
		}
		sum += m.GetCounter().GetValue() + m.GetGauge().GetValue()
	}
	return sum
}

// leads returns an error unless the pod holds the Lease, or does not, as wanted.
func (p *pod) leads(want bool) error {
	const metric = "leader_election_master_status"
	s, err := p.scrape()
	if err != nil || s[metric] == nil {
		return errors.Join(err, fmt.Errorf("%s is not standing for election", p.name))
	}
	return equal(p.name+" leads", s.sum(metric) == 1, want)
}

// working returns an error until the pod has run a pass.
func (p *pod) working() error {
	s, err := p.scrape()
	return errors.Join(err, equal(p.name+" has run a pass", s.sum("settle_passes_total", "run") > 0, true))
}

// idle returns an error unless the pod is ready and has no pass running or queued.
func (p *pod) idle() error {
	s, err := p.scrape()
	return errors.Join(err, p.ready(),
		equal(p.name+"'s passes", s.sum("controller_runtime_active_workers")+s.sum("workqueue_depth"), 0))
}
