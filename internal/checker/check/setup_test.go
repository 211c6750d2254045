package check

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestReferences(t *testing.T) {
	for spec, want := range map[string]string{
		"secretName: a": ".spec.secretName Secret /a",
		"db: {secretRef: {name: a, namespace: b}}":              ".spec.db.secretRef Secret b/a",
		"env: [{valueFrom: {configMapKeyRef: {name: a}}}]":      ".spec.env[0].valueFrom.configMapKeyRef ConfigMap /a",
		"imagePullSecrets: [{name: a}]":                         ".spec.imagePullSecrets[0] Secret /a",
		"secret: {secretName: a}":                               ".spec.secret.secretName Secret /a",
		"valuesFrom: {kind: ConfigMap, name: a}":                ".spec.valuesFrom ConfigMap /a",
		"existingSecret: a":                                     ".spec.existingSecret Secret /a",
		"clientSecret: hunter2":                                 ".spec.clientSecret Secret /hunter2, not to be shown",
		"secretRef: {name: a, optional: true}":                  "",
		"secretRef: {kind: Vault, name: a}":                     "",
		"{secretKey: a, secretNamespace: b, secretName: A B C}": "",
	} {
		var value object
		if err := yaml.Unmarshal([]byte(spec), &value); err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, ref := range references(".spec", "spec", value) {
			fmt.Fprintf(&got, "%s %s %s/%s", ref.path, ref.kind, ref.namespace, ref.name)
			if ref.mayBeValue {
				got.WriteString(", not to be shown")
			}
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", spec, &got, want)
		}
	}
}
