package settletest_test

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

// t stands for the argument of a test function.
var t *testing.T

// A controller does its work in one write, and then writes nothing, even after a restart.
func Example() {
	c := settletest.Start(t, settletest.Options{})
	m := c.Run(t, onConfigMaps("default", greet)) // any func(manager.Manager) error

	c.ApplyYAML(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}`)
	settletest.Eventually(t, func() error {
		var web corev1.ConfigMap
		if err := c.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "web"}, &web); err != nil {
			return err
		}
		if got := web.Data["greeting"]; got != "hello" {
			return fmt.Errorf("the greeting is %q, want hello", got)
		}
		return nil
	})
	m.Settle(t)
	if writes := m.Writes(); len(writes) != 1 {
		t.Errorf("want one write, got:%s", writes)
	}

	m.Restart(t)
	m.ExpectQuiet(t)
}

// A controller crashes just after its first write, and must not repeat it.
func ExampleRecorder_CutAfter() {
	c := settletest.Start(t, settletest.Options{})
	c.ApplyYAML(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}`)

	m := c.NewManager(t, onConfigMaps("default", greet))
	crashed := m.CutAfter(1)
	m.Start(t)
	<-crashed
	m.Stop(t)

	m.Heal()
	m.Reset()
	m.Start(t)
	m.ExpectQuiet(t)
}

// Every status update conflicts for a while.
func ExampleRecorder_Fail() {
	m := settletest.Start(t, settletest.Options{}).Run(t, onConfigMaps("default", greet))

	stop := m.Fail(func(r settletest.Request) bool {
		return r.IsWrite() && r.Subresource == "status"
	}, http.StatusConflict)
	defer stop()
}
