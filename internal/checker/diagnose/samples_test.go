package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"
)

// kettle plays the start of a check: the sample is applied, the operator acts, and leaves a status.
func kettle(t *testing.T, spec, status string, act func(f *feed)) (*feed, map[string]any) {
	f := newFeed(t)
	f.Analyzer = New(Options{Parents: []string{"tea"}})
	f.begin(Input)
	const content = `{"metadata":{"namespace":"ns"},"spec":%s,"status":%s}`
	x := f.as("Kettle").exchange("settle-check", Create, "tea", 0)
	x.Probe, x.Stored = true, f.object("tea", parse(t, content, spec, "{}"))
	f.Observe(x)
	if act != nil {
		act(f)
	}
	x = f.as("Kettle").exchange("op", Update, "tea", 0)
	x.Subresource, x.Stored = "status", f.object("tea", parse(t, content, spec, status))
	f.Observe(x)
	return f, x.Stored
}

func (f *feed) as(kind string) *feed {
	f.kind, f.resource = kind, strings.ToLower(kind)+"s"
	return f
}

// refuse answers a request seven times, at gaps that grow by a factor.
func (f *feed) refuse(verb Verb, name string, code int, message string, factor time.Duration) {
	for i, gap := 0, quick; i < 7; i, gap = i+1, gap*factor {
		x := f.exchange("op", verb, name, gap)
		x.Code, x.Message = code, message
		f.Observe(x)
	}
}

func conditionOf(name, value, message string) string {
	return fmt.Sprintf(`{"conditions":[{"type":%q,"status":%q,"message":%q}]}`, name, value, message)
}

func TestWhetherASampleWorks(t *testing.T) {
	const (
		works, waits = "works", "waits"
		noKind       = `no matches for kind "ServiceMonitor" in version "monitoring.coreos.com/v1"`
		reference    = `{"auth":{"passwordSecretRef":{"name":"water"}}}`
	)
	deploy := func(f *feed) { f.as("Deployment").create("op", "tea") }
	configure := func(f *feed) { f.as("ConfigMap").create("op", "tea") }
	for name, tc := range map[string]struct {
		spec, status, log string
		act               func(f *feed)
		// want is works, waits, or a part of the explanation of a stuck sample.
		want string
	}{
		"ready":           {status: conditionOf("Ready", "True", ""), want: works},
		"says nothing":    {want: works},
		"has no errors":   {status: `{"message":"synced without errors"}`, want: works},
		"is not degraded": {status: conditionOf("Degraded", "False", "last error cleared"), want: works},
		"not ready, and made nothing": {status: conditionOf("Ready", "False", "the zone is locked"),
			want: "Its status says Ready=False: the zone is locked."},
		"not ready, and made nothing that could become so": {status: `{"phase":"Pending"}`, act: configure,
			want: "phase Pending"},
		"an error phase": {status: `{"phase":"Error","message":"bad licence"}`, act: deploy,
			want: "phase Error: bad licence"},
		"waits for Pods":    {status: conditionOf("Ready", "False", "0 of 3"), act: deploy, want: waits},
		"cannot reach Pods": {status: `{"phase":"Failed","message":"dial tcp: refused"}`, act: deploy, want: waits},
		"names a Secret that it read from a cache": {
			status: conditionOf("Ready", "False", `Secret "water" not found`), act: deploy,
			want: "The Secret water does not exist: add it to the manifests (-f)."},
		"names a Secret that has come since": {
			status: conditionOf("Ready", "False", `waiting: Secret "water" not found`),
			act:    func(f *feed) { deploy(f); f.as("Secret").create("op", "water") }, want: waits},
		"only its spec names the Secret": {spec: reference, want: "The Secret ns/water does not exist"},
		"only the log names the ConfigMap": {act: configure, want: "The ConfigMap recipe does not exist",
			log: strings.Repeat(`ERROR Reconciler error {"name": "tea", "error": "ConfigMap \"recipe\" not found"}`+"\n", 3)},
		"the spec names an optional Secret": {spec: `{"secretRef":{"name":"water","optional":true}}`, want: works},
		"the spec names a Pod's Secret":     {spec: reference, act: deploy, want: works},
		"needs a kind": {status: conditionOf("Ready", "False", noKind), act: deploy,
			want: "no CRD for ServiceMonitor in monitoring.coreos.com/v1: add it to the CRDs (--crds)."},
		"mentions an optional kind": {status: conditionOf("Monitored", "False", noKind), act: configure, want: works},
		"tries an optional kind": {status: conditionOf("Ready", "False", "starting"), want: waits,
			act: func(f *feed) { deploy(f); f.as("ServiceMonitor").refuse(Create, "tea", 404, "", 2) }},
		"looks for an optional Secret": {want: works,
			act: func(f *feed) { configure(f); f.as("Secret").refuse(Get, "extra", 404, "", 1) }},
		"backs off for want of a Secret": {want: "get of secrets ns/water, with status 404. The Secret ns/water does not",
			act: func(f *feed) { configure(f); f.as("Secret").refuse(Get, "water", 404, "", 2) }},
		"a child is refused": {want: "create of services ns/tea, with status 422: the port is invalid.",
			act: func(f *feed) { deploy(f); f.as("Service").refuse(Create, "tea", 422, "the port is invalid", 2) }},
		"a child was refused at first": {want: works,
			act: func(f *feed) { f.as("Service").refuse(Create, "tea", 500, "", 2); f.create("op", "tea") }},
		"its child exists already": {want: works,
			act: func(f *feed) { configure(f); f.refuse(Create, "tea", 409, "", 1) }},
		"a Warning Event": {want: "The operator reports: login failed.", act: func(f *feed) {
			x := f.as("Event").exchange("op", Create, "tea.1", 0)
			x.Body = parse(f.t, `{"type":"Warning","message":"login failed",
				"involvedObject":{"kind":"Kettle","namespace":"ns","name":"tea"}}`)
			f.Observe(x)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f, sample := kettle(t, cmp.Or(tc.spec, "{}"), cmp.Or(tc.status, `{"observedGeneration":1}`), tc.act)
			got := f.StateOf(sample, tc.log)
			stuck := tc.want != works && tc.want != waits
			if got.Stuck != stuck || got.Waiting != (tc.want == waits) || stuck && !strings.Contains(got.Detail, tc.want) {
				t.Errorf("got %+v, want %q", got, tc.want)
			}
			f.expect()
		})
	}
}

func TestAStuckSampleShowsNoCredential(t *testing.T) {
	const password = "correct-horse-battery"
	status := conditionOf("Ready", "False", strings.Repeat("x", 370)+" "+password+" was refused")
	f, sample := kettle(t, `{"clientSecret":"hunter2"}`, status, func(f *feed) {
		f.Conceal(parse(t, `{"stringData":{"password":%q}}`, password))
		f.as("Service").refuse(Create, "tea", 422, "the value "+password+" is invalid", 2)
	})
	got := f.StateOf(sample, "")
	if !got.Stuck || strings.Contains(got.Detail, "correct") || strings.Contains(got.Detail, "hunter2") {
		t.Errorf("got %+v", got)
	}
}
