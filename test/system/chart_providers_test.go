package system_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/manifest"
)

// renderProviders returns the objects that the values for providers give, by kind, namespace and name.
func renderProviders(t *testing.T, values string) map[string]*object {
	out, err := render(t, values, "--set=crds=false")
	must(t, err)
	docs, err := manifest.Parse("the chart", []byte(out))
	must(t, err)
	found := map[string]*object{}
	for _, doc := range docs {
		if slices.Contains(append(providerKinds(), "Namespace", "ConfigMap"), doc.GVK.Kind) {
			must(t, equal(doc.String()+" is there twice", found[doc.String()] != nil, false))
			found[doc.String()], err = doc.Unstructured()
			must(t, err)
		}
	}
	return found
}

func expectSpec(t *testing.T, obj *object, want string) {
	t.Helper()
	var got, wanted any
	encoded, err := json.Marshal(obj.Object["spec"])
	must(t, err)
	must(t, json.Unmarshal(encoded, &got))
	must(t, yaml.Unmarshal([]byte(want), &wanted))
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("the spec of %s %s (-want +got):\n%s", obj.GetKind(), obj.GetName(), diff)
	}
}

func TestTheChartImpliesProvidersAndNamespaces(t *testing.T) {
	t.Parallel()
	const core = "CoreProvider capi-system/cluster-api"
	for values, want := range map[string][]string{
		`{infrastructure: {docker: {enabled: true}}, enableHelmHook: false}`: {
			"BootstrapProvider capi-kubeadm-bootstrap-system/kubeadm",
			"ControlPlaneProvider capi-kubeadm-control-plane-system/kubeadm",
			core, "InfrastructureProvider docker-infrastructure-system/docker",
			"Namespace capi-kubeadm-bootstrap-system", "Namespace capi-kubeadm-control-plane-system",
			"Namespace capi-system", "Namespace docker-infrastructure-system",
		},
		`{bootstrap: {a: {}}, controlPlane: {a: {}}, ipam: {a: {}}, addon: {a: {}}, core: null}`: {
			"AddonProvider a-addon-system/a", "BootstrapProvider a-bootstrap-system/a",
			"ControlPlaneProvider a-control-plane-system/a", core, "IPAMProvider a-ipam-system/a",
			"Namespace a-addon-system", "Namespace a-bootstrap-system", "Namespace a-control-plane-system",
			"Namespace a-ipam-system", "Namespace capi-system",
		},
		`
infrastructure: {a: {namespace: capi-system, additionalManifests: {name: own}}, b: {enabled: false}}
bootstrap: {kubeadm: {enabled: false}}
controlPlane: {a: {namespace: mine, createNamespace: false, additionalManifests: {name: more, manifests: ""}}}
addon: {a: {namespace: settle}}`: {
			"AddonProvider settle/a", "ConfigMap mine/more", "ControlPlaneProvider mine/a", core,
			"InfrastructureProvider capi-system/a", "Namespace capi-system",
		},
		`{core: {cluster-api: {}}, defaults: {kubeconfig: {secretName: a}}, workloads: true}`: nil,
		`{core: {cluster-api: {}}, defaults: {kubeconfig: {secretName: a}}, workloads: false}`: {
			core, "Namespace capi-system",
		},
	} {
		found := renderProviders(t, values)
		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(found))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", values, diff)
		}
		for name, obj := range found {
			wave, annotations := "1", obj.GetAnnotations()
			if strings.HasSuffix(obj.GetKind(), "Provider") {
				wave = "2"
			}
			must(t, equal(name+": wave", annotations["argocd.argoproj.io/sync-wave"], wave))
			must(t, equal(name+": options", annotations["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false"))
			must(t, equal(name+": hook", annotations["helm.sh/hook"], ""))
		}
	}
}

func TestTheValuesAtTheTopReachTheirProviders(t *testing.T) {
	t.Parallel()
	found := renderProviders(t, `
configSecret: {name: top}
additionalDeployments: {one: {deployment: {replicas: 1}}, two: {deployment: {replicas: 2}}}
fetchConfig: {a: {url: top}, b: {url: top}}
infrastructure:
  a: {namespace: "", version: "", configSecret: {name: own, namespace: own}, fetchConfig: {}}
ipam:
  b: {fetchConfig: {oci: own}, additionalDeployments: {two: {manager: {verbosity: 3}}}}
addon:
  a: {manager: {featureGates: {Quoted: "true"}}, deployment: {replicas: 0, tolerations: [], affinity: null}}`)
	for name, want := range map[string]string{
		"CoreProvider capi-system/cluster-api": `{configSecret: {name: top}}`,
		"InfrastructureProvider a-infrastructure-system/a": `{configSecret: {name: top, namespace: own},
			fetchConfig: {url: top},
			additionalDeployments: {one: {deployment: {replicas: 1}}, two: {deployment: {replicas: 2}}}}`,
		"IPAMProvider b-ipam-system/b": `{configSecret: {name: top}, fetchConfig: {oci: own},
			additionalDeployments: {one: {deployment: {replicas: 1}}, two: {manager: {verbosity: 3}}}}`,
		"AddonProvider a-addon-system/a": `{configSecret: {name: top}, manager: {featureGates: {Quoted: true}},
			deployment: {replicas: 0, tolerations: []}}`,
	} {
		expectSpec(t, found[name], want)
	}
}

func TestTheChartTakesEveryFieldOfAProvidersSpec(t *testing.T) {
	t.Parallel()
	type entry struct{ Properties map[string]json.RawMessage }
	var file struct {
		Definitions struct {
			Providers struct{ AdditionalProperties entry }
		}
	}
	must(t, json.Unmarshal(readFile(t, chart+"/values.schema.json"), &file))
	var crd apiextensionsv1.CustomResourceDefinition
	const path = root + "/config/crd/providers/operator.cluster.x-k8s.io_coreproviders.yaml"
	must(t, yaml.Unmarshal(readFile(t, path), &crd))
	for field := range crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties {
		if _, ok := file.Definitions.Providers.AdditionalProperties.Properties[field]; !ok {
			t.Errorf("values.schema.json lacks %s", field)
		}
	}
}

func TestTheChartRefusesMistakesInProviders(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		`addon: {a: {versio: v1.0.0}}`:                         "'versio' not allowed",
		`{addon: {a: {}}, replicaCount: 1}`:                    "'replicaCount' not allowed",
		`core: {capi: {}}`:                                     "must be 'cluster-api'",
		`addon: {a: {configSecret: {namespace: a}}}`:           "addon.a.configSecret has no name",
		`addon: {a: {manager: {featureGate: {}}}}`:             "addon.a.manager has no field featureGate",
		`addon: {a: {deployment: {containers: [{args: {}}]}}}`: "addon.a.deployment.containers[0].name is missing",
		`addon: {a: {deployment: {replicas: two}}}`:            "deployment.replicas must be of the type integer",

		`{addon: {a: {}}, controllers: {providers: {enabled: false}}}`: "controllers.providers.enabled is false",

		`addon: {a: {additionalManifests: {name: m, namespace: x, manifests: a}},
  b: {additionalManifests: {name: m, namespace: x, manifests: b}}}`: "give the ConfigMap x/m different manifests",
	} {
		if _, err := render(t, values, "--set=crds=false"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", values, err, want)
		}
	}
}
