package system_test

import (
	"testing"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	dnsv1 "github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
)

type health struct{ status, message string }

// healthInArgoCD runs the documented script for an object's kind. As in Argo CD, it has no string library.
func healthInArgoCD(t *testing.T, obj *object) health {
	var settings corev1.ConfigMap
	must(t, yaml.UnmarshalStrict([]byte(fromDeployPage(t, yamlBlock, "argocd-cm")), &settings))
	script, ok := settings.Data["resource.customizations.health."+obj.GroupVersionKind().Group+"_"+obj.GetKind()]
	must(t, equal(obj.GetKind()+" has a health check", ok, true))

	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	vm.SetGlobal("obj", toLua(vm, obj.Object))
	must(t, vm.DoString(script))
	result := vm.CheckTable(-1)
	return health{lua.LVAsString(result.RawGetString("status")), lua.LVAsString(result.RawGetString("message"))}
}

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
		return table
	case []any:
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
		return table
	case string:
		return lua.LString(value)
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	}
	return lua.LNil
}

func expectHealthyInArgoCD(w *world) {
	for _, r := range w.list(ownKinds()...) {
		must(w.t, equal(r.String(), healthInArgoCD(w.t, r.listed).status, "Healthy"))
		r.listed.SetGeneration(r.listed.GetGeneration() + 1)
		must(w.t, equal(r.String()+" after an edit", healthInArgoCD(w.t, r.listed).status, "Progressing"))
	}
}

func TestArgoCDTellsWorkFromFailure(t *testing.T) {
	t.Parallel()
	created := func(kind string) *object {
		return guardtest.Parse("{apiVersion: %s, kind: %s, metadata: {generation: 1}}", apiVersionOf(kind), kind)
	}
	for _, kind := range ownKinds() {
		must(t, equal("a "+kind+" without a status", healthInArgoCD(t, created(kind)).status, "Progressing"))
	}
	for _, tc := range []struct {
		ready, reason, other string
		want                 health
	}{
		{"Unknown", "Pending", "Reconciling", health{"Progressing", "of Ready"}},
		{"False", "Pending", "Reconciling", health{"Progressing", "of Ready"}},
		{"False", dnsv1.ReasonApexPending, "Reconciling", health{"Progressing", "of Ready"}},
		{"False", dnsv1.ReasonZonePending, "Reconciling", health{"Progressing", "of Ready"}},
		{"False", dnsv1.ReasonClassPending, "Reconciling", health{"Progressing", "of Ready"}},
		{"False", "RollingOut", "Reconciling", health{"Progressing", "of Ready"}},
		{"False", "SourceFailed", "Reconciling", health{"Degraded", "of Ready"}},
		{"False", "KindMissing", "Stalled", health{"Degraded", "of the other"}},
		{"True", "Succeeded", "Unstable", health{"Degraded", "of the other"}},
		{"True", "Succeeded", "Paused", health{"Healthy", "of Ready"}},
	} {
		obj := guardtest.With(created("DNSZone"), `status: {observedGeneration: 1, conditions: [
  {type: Ready, status: %q, reason: %s, message: of Ready}, {type: %s, status: "True", message: of the other}]}`,
			tc.ready, tc.reason, tc.other)
		must(t, equal(tc.ready+" "+tc.reason+" "+tc.other, healthInArgoCD(t, obj), tc.want))
	}
}
