package diagnose

import (
	"strings"
	"testing"
)

// The rules are those of Kubernetes' plugin/pkg/admission/gc.
func TestWhatOwnerReferencesNeed(t *testing.T) {
	owner := func(block string) string {
		return "ConfigMap/web {metadata: {ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: web, uid: u, " +
			"blockOwnerDeletion: " + block + "}]}"
	}
	for name, tc := range map[string]struct{ before, write, want string }{
		"a create that blocks its owner": {"", owner("true") + "}", "update Widget/finalizers"},
		"a create that does not":         {"", owner("false") + "}", ""},
		"an adoption": {"ConfigMap/web {}", owner("true") + "}",
			"delete configmaps, update Widget/finalizers"},
		"an update that keeps the reference": {owner("true") + "}", owner("true") + ", data: {a: b}}", ""},
		"a release":                          {owner("true") + "}", "ConfigMap/web {}", "delete configmaps"},
	} {
		t.Run(name, func(t *testing.T) {
			a, start := recordings(t)
			run := start()
			run.play(tc.before)
			before := run.objects["ConfigMap/web"]
			x := run.exchange(tc.write)
			var got []string
			for _, d := range OwnerPermissions(&x, a.Observe(x), before) {
				got = append(got, d.Verb+" "+d.Resource)
			}
			if strings.Join(got, ", ") != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
