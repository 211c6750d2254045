package check_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/faulty"
	"github.com/settle/settle/settletest"
)

var shared = settletest.Share(settletest.Options{CRDs: []string{"../faulty/crd.yaml"}})

func TestMain(m *testing.M) {
	faulty.MainIfAsked()
	// A check mostly waits, so many more than one for each core can run at once. The command line overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(shared.Run(m))
}

// sample prepares a check of a command on the Widget sample, in a namespace of its own.
func sample(t *testing.T, command func(namespace string) []string) (*settletest.Cluster, settletest.Check) {
	t.Helper()
	c := shared.Cluster(t)
	namespace := c.Namespace(t)
	return c, settletest.Check{
		Command: command(namespace), YAML: faulty.Sample, Namespace: namespace, Patience: 3 * time.Second,
	}
}

func named(t *testing.T, name string) faulty.Operator {
	t.Helper()
	o, ok := faulty.Named(name)
	if !ok {
		t.Fatalf("there is no operator %q", name)
	}
	return o
}

func verify(t *testing.T, o faulty.Operator, repaired bool, r *settletest.Report) {
	t.Helper()
	encoded, err := json.Marshal(r.Findings)
	must(t, err)
	var findings []diagnose.Finding
	must(t, json.Unmarshal(encoded, &findings))
	stuck := repaired && o.NeverWorks()
	if stuck != strings.Contains(r.Reason, "never worked") {
		t.Errorf("the reason is %q\n%s", r.Reason, r.Text)
	}
	if err := o.Verify(findings, repaired); err != nil || r.Reason != "" && !stuck {
		t.Errorf("%v\n%s", err, r.Text)
	}
}
