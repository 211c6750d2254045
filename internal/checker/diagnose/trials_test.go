package diagnose

import (
	"cmp"
	"strings"
	"testing"
)

func TestCrashes(t *testing.T) {
	const (
		config = "ConfigMap/web {data: {a: x}}\n"
		edited = "ConfigMap/web {data: {a: z}}\n"
	)
	copies := func(a, b string) string { return secret("a", "password", a) + secret("b", "password", b) }
	stamped := func(at string) string {
		return `Deployment/web {spec: {template: {metadata: {annotations: {restartedAt: "2026-03-01T12:00:0` + at +
			"Z\"}}}}}\n"
	}
	for _, tc := range []struct{ name, before, unbroken, again, crashed, want string }{
		{name: "the same end", unbroken: config + "Service/web {}", crashed: "Service/web {}\n" + edited + config},
		{name: "a missing child", unbroken: config + "Service/web {}", crashed: config,
			want: "error crash-unsafe Service/web"},
		{
			name: "a child that is not deleted", before: config + "Service/web {}",
			unbroken: edited + "delete Service/web", crashed: edited, want: "error crash-unsafe Service/web",
		},
		{
			name: "a child that only the unbroken run replaces", before: config + "Pod/web {}",
			unbroken: edited + "delete Pod/web\nPod/web {}", crashed: edited, want: "error crash-unsafe Pod/web",
		},
		{
			name: "a child that only the crash replaces", before: config + "Pod/web {}",
			unbroken: edited, crashed: edited + "delete Pod/web\nPod/web {}",
		},
		{
			name: "a rollout that is left out", before: config + stamped("0"),
			unbroken: edited + stamped("3"), crashed: edited,
			want: "error crash-unsafe Deployment/web .spec.template.metadata.annotations.restartedAt",
		},
		{name: "a rollout that comes later", before: stamped("0"), unbroken: stamped("3"), crashed: stamped("5")},
		{
			name:     "a second child with a generated name",
			unbroken: "Job/web-a {metadata: {generateName: web-}}",
			crashed:  "Job/web-b {metadata: {generateName: web-}}\nJob/web-c {metadata: {generateName: web-}}",
			want:     "error crash-unsafe Job/web-*",
		},
		{
			name:     "copies of a password that differ",
			unbroken: copies("x7Kq2Lm9Zp", "x7Kq2Lm9Zp"), again: copies("b3Tr8Wn1Yc", "b3Tr8Wn1Yc"),
			crashed: copies("h5Vd0Js6Qe", "m4Ng7Xa2Uf"), want: "error crash-unsafe Secret/b .data.password",
		},
		{
			name:     "copies of another password",
			unbroken: copies("x7Kq2Lm9Zp", "x7Kq2Lm9Zp"), again: copies("b3Tr8Wn1Yc", "b3Tr8Wn1Yc"),
			crashed: copies("h5Vd0Js6Qe", "h5Vd0Js6Qe"),
		},
		{
			name: "a sample that never gets ready", unbroken: "Widget/web {status: {phase: Ready}}",
			crashed: "Widget/web {status: {phase: Creating}}", want: "error crash-unsafe Widget/web .status.phase",
		},
		{
			name: "a finalizer that is never added", unbroken: "Widget/web {metadata: {finalizers: [a]}}",
			want: "error crash-unsafe Widget/web .metadata.finalizers",
		},
		{
			name: "a result that is never recorded", unbroken: "Widget/web {status: {accountID: web}}",
			want: "error crash-unsafe Widget/web .status.accountID",
		},
		{
			name:     "a serial that steps up after a restart",
			unbroken: "ConfigMap/web {metadata: {annotations: {serial: v1 101}}}",
			crashed:  "ConfigMap/web {metadata: {annotations: {serial: v1 1102}}}",
		},
		{
			name:     "one more release of Helm's",
			unbroken: "Secret/sh.helm.release.v1.web.v1 {metadata: {labels: {status: deployed}}}",
			crashed:  "Secret/sh.helm.release.v1.web.v1 {metadata: {labels: {status: superseded}}}",
		},
		{
			name:     "another way to the same status",
			unbroken: "Widget/web {status: {phase: Ready, message: created, attempts: 1}}",
			crashed:  "Widget/web {status: {phase: Ready, message: adopted, attempts: 2}}",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, start := recordings(t)
			play := func(script string) Run {
				run := start()
				return Run{run.play("user Widget/web {}\n" + tc.before), run.play(script)}
			}
			trial := CrashTrial{Unbroken: play(tc.unbroken), Crashed: play(tc.crashed), During: "the create"}
			trial.Write = trial.Unbroken.After.Writes()[0]
			found := a.JudgeCrash(trial, Variation{}.With(trial.Unbroken.After, play(cmp.Or(tc.again, tc.unbroken)).After))
			expectFindings(t, found, tc.want)
			if len(found) > 0 && !strings.Contains(found[0].Evidence, " of "+trial.Write.Object.String()) {
				t.Errorf("the write is not named: %s", found[0].Evidence)
			}
		})
	}
}

func TestDeletions(t *testing.T) {
	const (
		held   = "user Widget/web {metadata: {deletionTimestamp: now, finalizers: [example.com/a]}}\n"
		gone   = "user delete Widget/web\n"
		owned  = "{metadata: {ownerReferences: [{kind: Widget, name: web, uid: uid-1, blockOwnerDeletion: true}]}}\n"
		remake = "user delete ConfigMap/web\nConfigMap/web " + owned
		stuck  = "error stuck-deletion Widget/web .metadata.finalizers"
	)
	sibling := func(name string) string {
		return "ConfigMap/web-" + name + " " + strings.Replace(owned, "{metadata: {", "{metadata: {generateName: web-, ", 1)
	}
	for _, tc := range []struct{ name, before, after, want, note string }{
		{name: "all goes", before: "ConfigMap/web " + owned, after: gone + "user delete ConfigMap/web"},
		{name: "a finalizer that stays", after: held + `log error: secrets "login" not found`, want: stuck},
		{
			name:  "a child's finalizer that stays",
			after: gone + "user Secret/web {metadata: {deletionTimestamp: now, finalizers: [example.com/a]}}",
			want:  "error stuck-deletion Secret/web .metadata.finalizers",
		},
		{name: "a finalizer that waits for a Pod", after: held + "Pod/cleanup {}", note: "Pods of Pod ns/cleanup"},
		{name: "a finalizer that dials a Pod", after: held + "log error: dial tcp: connection refused", note: "to reach"},
		{
			name:  "a sample that is protected",
			after: "user Widget/web {metadata: {deletionTimestamp: now, finalizers: [a]}, spec: {deletionProtection: true}}",
			note:  ".spec.deletionProtection protects it",
		},
		{
			name: "a child that keeps being made again", before: "ConfigMap/web " + owned,
			after: strings.Repeat(remake, 3), want: "error stuck-deletion ConfigMap/web",
		},
		{
			name: "a child that a late pass makes once more", before: "ConfigMap/web " + owned,
			after: remake + gone + "user delete ConfigMap/web",
		},
		{
			name: "siblings that one late pass makes once more", before: sibling("a") + sibling("b") + sibling("c"),
			after: sibling("d") + sibling("e") + sibling("f"),
		},
		{name: "a finalizer in Python that finds no host", after: held + "log gaierror: Name or service not known",
			note: "to reach"},
		{name: "a child with no owner", before: "ConfigMap/web {}", after: gone, want: "warning leak ConfigMap/web"},
		{name: "a cluster-scoped child", before: "ClusterRole/web " + owned, after: gone,
			want: "warning leak ClusterRole/web"},
		{name: "a volume and its password", before: secret("web", "password", "x7Kq2Lm9Zp") + "PersistentVolumeClaim/a {}",
			after: gone},
		{name: "a child of another owner", before: "ConfigMap/web {metadata: {ownerReferences: [{uid: other}]}}",
			after: gone},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, start := recordings(t)
			run := start()
			trial := DeletionTrial{Run: Run{run.play("user Widget/web {}\n" + tc.before), run.play(tc.after)}}
			trial.Foreground = true
			found, note := a.JudgeDeletion(trial, Variation{})
			expectFindings(t, found, tc.want)
			if !strings.Contains(note, tc.note) || (note == "") != (tc.note == "") {
				t.Errorf("the note is %q, want %q", note, tc.note)
			}
		})
	}
}

func TestUpgrades(t *testing.T) {
	const image = ".spec.template.spec.containers[name=c].image"
	running := func(image string) string { return pods("image: " + image + ", env: [{name: A}, {name: B}]") }
	for _, tc := range []struct{ name, restart, upgrade, want string }{
		{name: "nothing is written"},
		{name: "a label outside the pod template",
			upgrade: strings.Replace(running("a"), "{", "{metadata: {labels: {v: b}}, ", 1)},
		{name: "a new child, and a Job", upgrade: "Service/web {}\nJob/migrate {}"},
		{name: "a refused write", upgrade: "422 Deployment/web field is immutable", want: "error upgrade Deployment/web"},
		{name: "a refused write that is given up", upgrade: "422 Secret/web field is immutable\n" + secret("web", "b", "c")},
		{name: "a lost race", upgrade: "409 Deployment/web the object has been modified"},
		{
			name: "a workload that is made again", upgrade: "delete Deployment/web\n" + running("a"),
			want: "error upgrade Deployment/web .metadata.uid",
		},
		{name: "Pods that roll", upgrade: running("b"), want: "warning upgrade Deployment/web " + image},
		{
			name: "variables in another order", upgrade: pods("image: a, env: [{name: B}, {name: A}]"),
			want: "warning upgrade Deployment/web .spec.template",
		},
		{name: "Pods that any restart rolls", restart: running("b"), upgrade: running("c")},
		{
			name: "a new password", upgrade: secret("web", "password", "b3Tr8Wn1Yc"),
			want: "warning upgrade Secret/web .data.password",
		},
		{name: "a panic", upgrade: "log panic: assignment to entry in nil map", want: "error upgrade Widget/web"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a, start := recordings(t)
			run := start()
			settled := run.play("user Widget/web {}\n" + running("a") + secret("web", "password", "x7Kq2Lm9Zp"))
			trial := UpgradeTrial{Settled: settled, Restarted: run.play(tc.restart), Upgraded: run.play(tc.upgrade)}
			expectFindings(t, a.JudgeUpgrade(trial), tc.want)
		})
	}
}

func TestReadiness(t *testing.T) {
	const (
		refused = "424 Deployment/web refused\n"
		claim   = "false-ready Widget/web .status.conditions[type=Ready]"
	)
	status := func(s string) string { return "Widget/web {metadata: {generation: 2}, status: {" + s + "}}" }
	const isReady = `{type: Ready, status: "True"`
	for _, tc := range []struct {
		name, after string
		held        bool
		want        string
	}{
		{"ready for the new generation", refused + status("conditions: ["+isReady+", observedGeneration: 2}]"), false,
			"error " + claim},
		{"ready, with the generation beside it", refused + status("observedGeneration: 2, conditions: ["+isReady+"}]"), false,
			"error " + claim},
		{"a phase", refused + status("observedGeneration: 2, phase: Ready"), false,
			"error false-ready Widget/web .status.phase"},
		{"ready for the old one",
			refused + status("observedGeneration: 2, conditions: ["+isReady+", observedGeneration: 1}]"), false, ""},
		{"ready for no generation", refused + status("conditions: ["+isReady+"}]"), false, ""},
		{"seen, and not ready", refused + status(`observedGeneration: 2, conditions: [{type: Ready, status: "False"}]`),
			false, ""},
		{
			"available, and nothing else",
			refused + status(`observedGeneration: 2, conditions: [{type: Available, status: "True"}]`), false,
			"warning false-ready Widget/web .status.conditions[type=Available]",
		},
		{
			"available, and progressing", refused + status(`observedGeneration: 2, conditions: [`+
				`{type: Available, status: "True"}, {type: Progressing, status: "True"}]`), false, "",
		},
		{
			"another condition does not know",
			refused + status("observedGeneration: 2, conditions: ["+isReady+`}, {type: Deployed, status: Unknown}]`),
			false, "error " + claim,
		},
		{"no write was needed", status("observedGeneration: 2, phase: Ready"), false, ""},
		{
			"another condition tells",
			refused + status("observedGeneration: 2, conditions: ["+isReady+`}, {type: Synced, status: "False"}]`),
			false, "warning " + claim,
		},
		{"ready during a rollout", pods("image: b") + status("observedGeneration: 2, conditions: ["+isReady+"}]"), true,
			"error " + claim},
		{"ready with no rollout", status("observedGeneration: 2, conditions: [" + isReady + "}]"), true, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, start := recordings(t)
			run := start()
			trial := ReadyTrial{Sample: widget, RolloutHeld: tc.held}
			trial.Before, trial.After = run.play("user Widget/web {}\n"+pods("image: a")), run.play(tc.after)
			expectFindings(t, JudgeReady(trial), tc.want)
		})
	}
}
