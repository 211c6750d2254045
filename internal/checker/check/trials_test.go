package check_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/settletest"
)

func provocation(r *settletest.Report, name string) settletest.Provocation {
	return r.Provocations[slices.IndexFunc(r.Provocations, func(p settletest.Provocation) bool { return p.Name == name })]
}

// An operator that works in all namespaces cannot share a cluster, so these take turns on one of their own.
func TestTrialsSideBySide(t *testing.T) {
	t.Parallel()
	c := settletest.Start(t, settletest.Options{CRDs: []string{"../faulty/crd.yaml"}})
	for _, o := range []faulty.Operator{named(t, "ignored-edit"), faulty.Exits, named(t, "crash-unsafe")} {
		r := c.Diagnose(t, settletest.Check{
			Command: o.Command("", false), YAML: faulty.Sample, Only: []string{o.Provocation}, Patience: 3 * time.Second,
		})
		verify(t, o, false, r)
		if !strings.Contains(provocation(r, o.Provocation).Detail, "side by side") ||
			strings.Contains(r.Text, "settle-trial") {
			t.Errorf("the trials did not run side by side, or the report names a copy:\n%s", r.Text)
		}
		var configs corev1.ConfigMapList
		must(t, c.Client.List(t.Context(), &configs, client.MatchingFields{"metadata.name": "web"}))
		if len(configs.Items) != 1 || configs.Items[0].Namespace != "default" {
			t.Fatalf("%s: want only the sample's own child to be left, got %v", o.Name, configs.Items)
		}
		for _, kind := range []string{"Widget.v1.faulty.settle.dev", "ConfigMap.v1.", "Secret.v1."} {
			all := &unstructured.Unstructured{}
			gvk, _ := schema.ParseKindArg(kind)
			all.SetGroupVersionKind(*gvk)
			must(t, c.Client.DeleteAllOf(t.Context(), all, client.InNamespace("default")))
		}
	}
}

func TestABudgetSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	o := named(t, "ignored-edit")
	c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, false) })
	spec.Only, spec.Budget = []string{"edit"}, time.Nanosecond
	r := c.Diagnose(t, spec)
	verify(t, o, false, r) // the one edit that is always made is a removal
	for _, want := range []string{
		"1 edit and its reverse; no time for 5 more", "left out 5 edits: the removal of .spec.image;",
		`--type=json -p '[{"op":"remove","path":"/spec/hosts"}]'`,
	} {
		if !strings.Contains(r.Text, want) {
			t.Errorf("%q is missing from:\n%s", want, r.Text)
		}
	}
}

func TestOperatorsThatNeedMoreThanTheSample(t *testing.T) {
	t.Parallel()
	for _, o := range []faulty.Operator{faulty.Upgrade, faulty.Remade} {
		for name, repaired := range map[string]bool{o.Name: false, o.Name + "-twin": true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c, spec := sample(t, func(namespace string) []string { return o.Command(namespace, repaired) })
				spec.Only, spec.UpgradeFrom = []string{o.Provocation}, o.Command(spec.Namespace, repaired, "--old")
				r := c.Diagnose(t, spec)
				verify(t, o, repaired, r)
				if !provocation(r, o.Provocation).Ran {
					t.Errorf("it was not run:\n%s", r.Text)
				}
			})
		}
	}
}

func TestAnOldOperatorThatDoesNotRunIsInconclusive(t *testing.T) {
	t.Parallel()
	c, spec := sample(t, func(namespace string) []string { return faulty.Upgrade.Command(namespace, true) })
	spec.Only, spec.UpgradeFrom = []string{"upgrade"}, []string{"sh", "-c", "echo no such flag; exit 3"}
	r := c.Diagnose(t, spec)
	if r.Verdict != "inconclusive" || !strings.Contains(r.Reason, "old command") ||
		!strings.Contains(r.Reason, "no such flag") {
		t.Errorf("got:\n%s", r.Text)
	}
}
