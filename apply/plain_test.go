package apply_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/settletest"
)

func TestThePlainReconcilerOfTheExampleWorks(t *testing.T) {
	b := newBed(t)
	m := shared.Cluster(t).Run(t, setUpMotd)
	namespace := fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}`, b.ns)
	await := func(want string) {
		t.Helper()
		settletest.Eventually(t, func() error {
			cm := b.object(named("motd")).(*corev1.ConfigMap)
			b.exists(cm)
			if cm.Data["message"] != want {
				return fmt.Errorf("want %q, got %v", want, cm.Data)
			}
			return nil
		})
	}
	b.edit(namespace, `{metadata: {labels: {example.com/motd: cats}}}`)
	await("News about cats")
	b.edit(named("motd"), `{data: {message: edited}}`)
	await("News about cats")
	m.Settle(t)
	b.expect(2, len(m.Writes()))

	b.edit(namespace, `{metadata: {labels: {example.com/motd: null}}}`)
	await("")
}
