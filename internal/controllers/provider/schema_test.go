package provider_test

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
)

func TestEveryKindHasItsShortName(t *testing.T) {
	b := newBed(t)
	var shortNames []string
	for _, kind := range api.Kinds {
		crd := get[apiextensionsv1.CustomResourceDefinition](b, strings.ToLower(kind.Name)+"s."+api.GroupVersion.Group)
		shortNames = append(shortNames, crd.Spec.Names.ShortNames...)
	}
	equal(t, "short names", strings.Join(shortNames, " "), "cacp cabp cacpp caip caap caipamp carep")
}

func TestTheSchemaRefusesContradictions(t *testing.T) {
	b := newBed(t)
	b.create(b.provider)
	for spec, want := range map[string]string{
		`{"fetchConfig": {"url": "a"}}`:               "exactly one of",
		`{"fetchConfig": {"selector": null}}`:         "exactly one of",
		`{"patches": [{}], "manifestPatches": [""]}`:  "not both",
		`{"deployment": {"replicas": -1}}`:            "greater than or equal to 0",
		`{"deployment": {"containers": [{}]}}`:        "name: Required",
		`{"manager": {"maxConcurrentReconciles": 0}}`: "greater than or equal to 1",
	} {
		err := b.c.Client.Patch(t.Context(), b.provider, mergePatch(`{"spec": `+spec+`}`), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", spec, err, want)
		}
	}
}
