package diagnose

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
)

func secret(name, key, value string) string {
	return "Secret/" + name + " {data: {" + key + ": " + base64.StdEncoding.EncodeToString([]byte(value)) + "}}\n"
}

func pods(container string) string {
	return "Deployment/web {spec: {template: {spec: {containers: [{name: c, " + container + "}]}}}}\n"
}

func TestEdits(t *testing.T) {
	const (
		sample  = "user Widget/web {}\n"
		isReady = "Widget/web {status: {phase: Ready}}\n"
		waits   = "Widget/web {status: {phase: Pending}}\n"
		config  = "ConfigMap/web {data: {a: x}}\n"
		edited  = "ConfigMap/web {data: {a: z}}\n"
		stale   = "error ignored-edit ConfigMap/web .data.a"
		doubted = "warning ignored-edit ConfigMap/web .data.a"
		env     = ".spec.template.spec.containers[name=c].env"
	)
	for _, tc := range []struct {
		name string
		// create and edit are one run, and fresh another. again repeats create, if that comes out otherwise.
		create, again, edit, fresh string
		path                       string
		old, next                  any
		updated                    bool
		want                       string
	}{
		{name: "an edit that reaches the child", create: config, edit: edited, fresh: edited},
		{name: "an edit that does not", create: config, fresh: edited, want: stale},
		{
			name:   "a key that stays in a merged map",
			create: "ConfigMap/web {data: {a: x, b: x}}", fresh: "ConfigMap/web {data: {b: x}}", want: stale,
		},
		{
			name:   "a variable that stays in a list",
			create: pods("env: [{name: A}, {name: B}]"), fresh: pods("env: [{name: A}]"),
			want: "error ignored-edit Deployment/web " + env + "[name=B].name",
		},
		{
			name:   "an argument that is appended and not replaced",
			create: pods("args: [--a]"), edit: pods("args: [--a, --b]"), fresh: pods("args: [--b]"),
			want: "error ignored-edit Deployment/web .spec.template.spec.containers[name=c].args",
		},
		{
			name:   "a line that stays in a file beside a generated one",
			create: `ConfigMap/web {data: {a: "id=x7Kq2Lm9Zp\nlevel=info\n"}}`,
			again:  `ConfigMap/web {data: {a: "id=b3Tr8Wn1Yc\nlevel=info\n"}}`,
			fresh:  `ConfigMap/web {data: {a: "id=h5Vd0Js6Qe\n"}}`, want: stale,
		},
		{
			name:   "a child that is not pruned",
			create: config + "Service/web {}", fresh: config, want: "error ignored-edit Service/web",
		},
		{name: "a child that is not made", create: config, fresh: config + "Service/web {}",
			want: "error ignored-edit Service/web"},
		{
			name:   "a child that stays under its old name",
			create: "Service/front {}", edit: "Service/back {}", fresh: "Service/back {}",
			want: "error ignored-edit Service/front",
		},
		{
			name:   "a numbered child that stays after scaling down",
			create: "Service/web-0 {}\nService/web-1 {}", fresh: "Service/web-0 {}", want: "error ignored-edit Service/web-1",
		},
		{
			name:   "a child with a generated name",
			create: "ConfigMap/web-k2j4h {data: {a: x}}", again: "ConfigMap/web-p9s1d {data: {a: x}}",
			fresh: "ConfigMap/web-z7c3v {data: {a: z}}", want: "error ignored-edit ConfigMap/web-* .data.a",
		},
		{
			name:   "an update that the server refuses, and that the operator only logs",
			create: config, edit: "422 ConfigMap/web field is immutable\nlog error: field is immutable", fresh: edited,
			want: stale,
		},
		{name: "an update that loses a field", create: config, edit: "ConfigMap/web {}", fresh: config, want: doubted},
		{
			name:   "a zero that is taken for absent",
			create: "Deployment/web {spec: {replicas: 3}}", edit: "Deployment/web {spec: {replicas: 1}}",
			fresh: "Deployment/web {spec: {replicas: 1}}", path: ".spec.size", old: int64(3), next: int64(0),
			want: "warning ignored-edit Deployment/web .spec.replicas",
		},
		{
			name:   "a zero that arrives",
			create: "Deployment/web {spec: {replicas: 3}}", edit: "Deployment/web {spec: {replicas: 0}}",
			fresh: "Deployment/web {spec: {replicas: 0}}", path: ".spec.size", old: int64(3), next: int64(0),
		},
		{
			name:   "a number that the child has by chance",
			create: "Deployment/web {spec: {replicas: 1}}", fresh: "Deployment/web {spec: {replicas: 1}}",
			path: ".spec.retries", old: int64(1), next: int64(2),
		},
		{
			name:   "a false that the operator's own update drops",
			create: config, edit: "user Widget/web {spec: {tls: false}}\nWidget/web {spec: {tls: true}}", fresh: config,
			path: ".spec.tls", old: true, next: false, want: "error ignored-edit Widget/web .spec.tls",
		},
		{
			name:   "a claim template, which no update may change",
			create: "StatefulSet/web {spec: {volumeClaimTemplates: [{size: 1Gi}]}}",
			fresh:  "StatefulSet/web {spec: {volumeClaimTemplates: [{size: 2Gi}]}}",
			want:   "warning ignored-edit StatefulSet/web .spec.volumeClaimTemplates[0].size",
		},
		{name: "an operator that waits for Pods", create: config + waits, fresh: edited + waits, want: doubted},
		{
			name: "one that waits, and yet updates this child", create: config + waits, fresh: edited + waits,
			updated: true, want: stale,
		},
		{
			name: "one that waits before it scales down", create: config + waits, fresh: waits,
			updated: true, want: "warning ignored-edit ConfigMap/web",
		},
		{name: "a reason in the log alone", create: config, edit: "log a is immutable", fresh: edited, want: doubted},

		{
			name:   "an update that the server refuses, and that the status reports",
			create: config, edit: "422 ConfigMap/web is invalid\nWidget/web {status: {phase: Failed}}", fresh: edited,
			want: doubted,
		},
		{
			name:   "a sample whose work is over",
			create: config + "Widget/web {status: {phase: Completed}}", fresh: edited, want: doubted,
		},
		{
			name:   "a replica count that is no longer set",
			create: "Deployment/web {spec: {replicas: 3}}", fresh: "Deployment/web {spec: {replicas: 1}}",
			want: "warning ignored-edit Deployment/web .spec.replicas",
		},
		{
			name:   "a field whose name only resembles a pause",
			create: config + "Service/web {}", fresh: config, path: ".spec.certManager.enabled",
			want: "error ignored-edit Service/web",
		},

		{name: "a retained volume", create: config + "PersistentVolumeClaim/data {}", fresh: config},
		{
			name:   "a volume that does not shrink",
			create: "PersistentVolumeClaim/data {spec: {size: 2Gi}}", fresh: "PersistentVolumeClaim/data {spec: {size: 1Gi}}",
		},
		{
			name:   "a kept password",
			create: secret("web", "password", "x7Kq2Lm9Zp"), again: secret("web", "password", "b3Tr8Wn1Yc"),
			fresh: secret("web", "password", "h5Vd0Js6QeLonger"),
		},
		{name: "a password that outlives its user", create: config + secret("web", "password", "x7Kq2Lm9Zp"), fresh: config},
		{
			name:   "a Job for each generation",
			create: "Job/web-1 {spec: {a: x}}", edit: "Job/web-2 {spec: {a: z}}", fresh: "Job/web-1 {spec: {a: z}}",
		},
		{
			name:   "a ConfigMap for each generation",
			create: "ConfigMap/web-1 {data: {a: x}}", edit: "ConfigMap/web-2 {data: {a: z}}",
			fresh: "ConfigMap/web-1 {data: {a: z}}",
		},
		{
			name:   "a ConfigMap for each content",
			create: "ConfigMap/web-5f7d9 {}", edit: "ConfigMap/web-8b2c4 {}", fresh: "ConfigMap/web-8b2c4 {}",
		},
		{
			name:   "an edit that the status calls invalid",
			create: config + isReady, fresh: edited + isReady,
			edit: `Widget/web {status: {phase: Ready, conditions: [{type: Valid, status: "False", message: a is immutable}]}}`,
		},
		{name: "an edit that an Event calls invalid", create: config, edit: "event a stays as it is", fresh: edited},
		{name: "a spec whose children the server refuses", create: config, fresh: "422 ConfigMap/web a is required"},
		{name: "a spec for which the operator logs an error", create: config, fresh: "log error: a is required"},
		{name: "a pause of one part", create: config, fresh: "ConfigMap/web {}", path: ".spec.imagesPaused", next: true},
		{
			name:   "an item that is given an expiry instead of being removed",
			create: "ConfigMap/web {a: [{version: v1}, {version: v2}], b: [{version: v1}, {version: v2}]}",
			edit:   "ConfigMap/web {a: [{version: v1, expires: soon}, {version: v2}], b: [{version: v1}, {version: v2}]}",
			fresh:  "ConfigMap/web {a: [{version: v2}], b: [{version: v2}]}",
		},
		{name: "a pause", create: config, path: ".spec.paused", next: true},
		{
			name:   "a restart stamp",
			create: config, edit: `ConfigMap/web {data: {a: z, at: "2026-03-01T12:00:05Z"}}`, fresh: edited,
		},
		{
			name:   "an allocated address",
			create: "Service/web {spec: {clusterIP: 10.0.0.1, ports: [{port: 1, nodePort: 30001}]}}",
			fresh:  "Service/web {spec: {clusterIP: 10.0.0.2, ports: [{port: 1, nodePort: 30002}]}}",
		},
		{
			name:   "a replica count that is left to an autoscaler",
			create: "Deployment/web {spec: {replicas: 3}}", edit: "HorizontalPodAutoscaler/web {}",
			fresh: "Deployment/web {spec: {replicas: 1}}\nHorizontalPodAutoscaler/web {}",
		},
		{
			name:   "items whose first field is generated",
			create: "ConfigMap/web {a: [{id: a1b2c3d4e5, v: x}, {id: b2c3d4e5f6, v: z}]}",
			again:  "ConfigMap/web {a: [{id: c3d4e5f6a7, v: x}, {id: d4e5f6a7b8, v: z}]}",
			fresh:  "ConfigMap/web {a: [{id: f6a7b8c9d0, v: x}, {id: e5f6a7b8c9, v: z}]}",
		},
		{
			name:   "the same items in another order",
			create: pods("args: [--a, --b], env: [{name: A}, {name: B}]"),
			fresh:  pods("args: [--b, --a], env: [{name: B}, {name: A}]"),
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, start := recordings(t)
			run := start()
			trial := EditTrial{Sample: widget, Path: cmp.Or(tc.path, ".spec.a"), Old: tc.old, New: tc.next}
			trial.Before, trial.After = run.play(sample+tc.create), run.play(tc.edit)
			trial.Fresh = start().play(sample + tc.fresh)
			trial.Updated = map[Ref]bool{{"v1", "ConfigMap", "ns", "web"}: tc.updated}
			again := start().play(sample + cmp.Or(tc.again, tc.create))
			expectFindings(t, a.JudgeEdit(trial, Variation{}.With(trial.Before, again)), tc.want)
		})
	}
}

func TestAnIgnoredEditShowsNoCredential(t *testing.T) {
	a, start := recordings(t)
	children := func(value string) string {
		return secret("web", "config", value) + pods("env: [{name: DB_PASSWORD, value: plain-"+value+"}]") +
			`ConfigMap/web {data: {file: "user = app\npassword = file-` + value + `\n", ` +
			`env: "- name: API_TOKEN\n  value: line-` + value + `\n"}}`
	}
	run := start()
	trial := EditTrial{Before: run.play(children("sesame")), After: run.play(""), Fresh: start().play(children("hunter"))}
	found := a.JudgeEdit(trial, Variation{})
	text, err := json.Marshal(found)
	if err != nil || len(found) != 4 || strings.Contains(string(text), "sesame") ||
		strings.Contains(string(text), "hunter") {
		t.Errorf("%v: %s", err, text)
	}
}

func TestACopyInAnotherNamespaceIsComparedAsTheOriginal(t *testing.T) {
	_, start := recordings(t)
	children := func(namespace string) string {
		return "ClusterRole/" + namespace + "-web {}\n" + secret("web", "url", "http://web."+namespace+".svc")
	}
	original, moved := start().play(children("shop")), start().play(children("settle-trial-1"))
	if v := (Variation{}); v.Alike(original, moved) || !v.Alike(original, moved.Renamed("settle-trial-1", "shop")) {
		t.Error("the copy is not like the original once renamed, or is so before")
	}
	if v := (Variation{}).With(original, moved.Renamed("settle-trial-1", "shop")); len(v.places) > 0 {
		t.Errorf("these differ: %v", v.places)
	}
}

func TestOnlyWhatTwoRunsShowIsConfirmed(t *testing.T) {
	at := func(severity Severity, path string) Finding {
		return Finding{Cause: IgnoredEdit, Severity: severity, Object: widget, Paths: []string{path}}
	}
	first := []Finding{at(Error, ".once"), at(Warning, ".doubted"), at(Error, ".checksum"), at(Error, ".twice")}
	both := Confirmed(first, []Finding{
		at(Error, ".doubted"), at(Error, ".checksum"), at(Error, ".twice"), at(Error, ".new"),
	})
	expectFindings(t, []Finding{Lead(both)}, "error ignored-edit Widget/web .twice,.checksum")
}

func TestWhatLoopsHasNoEndState(t *testing.T) {
	config := Ref{"v1", "ConfigMap", "ns", "web"}
	differences := []Finding{
		{Cause: CrashUnsafe, Severity: Error, Object: widget, Paths: []string{".status.phase"}},
		{Cause: CrashUnsafe, Severity: Error, Object: widget, Paths: []string{".status.endpoint"}},
		{Cause: CrashUnsafe, Severity: Error, Object: config},
	}
	expectFindings(t, ApartFromLoops(differences, []Finding{
		{Cause: Flip, Object: widget, Paths: []string{".status.phase"}, spins: true, atRest: true},
		{Cause: Fight, Object: widget, Paths: []string{".status.endpoint"}},
		{Cause: Recreate, Object: config, Paths: []string{uidPath}, spins: true, atRest: true},
	}), "error crash-unsafe Widget/web .status.endpoint")
}

func TestPanicsInALog(t *testing.T) {
	for line, want := range map[string]string{
		`ERROR Observed a panic {"panic": "runtime error: index out of range [0] with length 0"}`: "runtime error: " +
			"index out of range",
		"panic: assignment to entry in nil map": "assignment to entry " +
			"in nil map",
		"thread 'main' panicked at src/main.rs:4:5:": "panicked at " +
			"src/main.rs:4:5:",
		`ERROR Observed a panic {"name": "web", "panic": "no such size"}`: "no such size",
		"KeyError: 'tls'": "KeyError: 'tls'",
		"Caused by: java.lang.NullPointerException: spec is null": "java.lang.NullPointerException: spec is null",
		"ValueError: size must be odd":                            "",
		"--zap-stacktrace-level=panic":                            "",
	} {
		if IsPanic(line) != (want != "") || want != "" && PanicText(line) != want {
			t.Errorf("%s: got %v and %q, want %q", line, IsPanic(line), PanicText(line), want)
		}
	}
}
