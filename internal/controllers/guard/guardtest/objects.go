package guardtest

import (
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// The IDs that a [Hosted] cluster has.
const (
	InfraID   = "demo-aaaaa"
	ClusterID = "11111111-1111-4111-8111-111111111111"
)

// An Object is valid under the real CRDs.
type Object = unstructured.Unstructured

// JSON converts YAML, after formatting it.
func JSON(format string, args ...any) []byte {
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	utilruntime.Must(err)
	return data
}

// Parse reads an object from YAML, after formatting it.
func Parse(format string, args ...any) *Object {
	obj := &Object{}
	utilruntime.Must(obj.UnmarshalJSON(JSON(format, args...)))
	return obj
}

// With returns a copy of obj after a merge patch in YAML.
func With(obj *Object, format string, args ...any) *Object {
	data, err := obj.MarshalJSON()
	utilruntime.Must(err)
	data, err = jsonpatch.MergePatch(data, JSON(format, args...))
	utilruntime.Must(err)
	return Parse("%s", data)
}

// Hosted makes the objects of one hosted cluster.
type Hosted struct{ Namespace, Name string }

// ControlPlaneNamespace is where its Cluster API objects are.
func (h Hosted) ControlPlaneNamespace() string { return h.Namespace + "-" + h.Name }

const sharedSpec = `
  platform: {type: None}
  pullSecret: {name: pull-secret}
  services:
  - {service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}
  - {service: Ignition, servicePublishingStrategy: {type: Route}}
  - {service: Konnectivity, servicePublishingStrategy: {type: Route}}
  - {service: OAuthServer, servicePublishingStrategy: {type: Route}}
  infraID: ` + InfraID + `
  clusterID: ` + ClusterID

// HostedCluster returns the cluster itself.
func (h Hosted) HostedCluster() *Object {
	return Parse(`
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedCluster
metadata: {namespace: %s, name: %s}
spec:
  release: {image: example.com/release:1}`+sharedSpec, h.Namespace, h.Name)
}

// ControlPlane returns its HostedControlPlane.
func (h Hosted) ControlPlane() *Object {
	return Parse(`
apiVersion: hypershift.openshift.io/v1beta1
kind: HostedControlPlane
metadata: {namespace: %[1]s-%[2]s, name: %[2]s, annotations: {hypershift.openshift.io/cluster: %[1]s/%[2]s}}
spec:
  releaseImage: example.com/release:1
  issuerURL: https://example.com
  sshKey: {name: ssh}
  dns: {baseDomain: example.com}
  etcd: {managementType: Managed, managed: {storage: {type: PersistentVolume}}}`+sharedSpec, h.Namespace, h.Name)
}

// NodePool returns a pool of two.
func (h Hosted) NodePool(name string) *Object {
	return Parse(`
apiVersion: hypershift.openshift.io/v1beta1
kind: NodePool
metadata: {namespace: %s, name: %s}
spec:
  clusterName: %s
  replicas: 2
  management: {upgradeType: Replace}
  platform: {type: None}
  release: {image: example.com/release:1}`, h.Namespace, name, h.Name)
}

// Cluster returns its Cluster API Cluster.
func (h Hosted) Cluster() *Object {
	return Parse(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: %s, name: %s},
  spec: {paused: false, controlPlaneRef: {apiGroup: hypershift.openshift.io, kind: HostedControlPlane, name: %s}}}`,
		h.ControlPlaneNamespace(), InfraID, h.Name)
}

// Template returns the infrastructure template of all its Machines.
func (h Hosted) Template() *Object {
	return Parse(`
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: ExampleMachineTemplate
metadata: {namespace: %s, name: small}
spec: {template: {spec: {size: small}}}`, h.ControlPlaneNamespace())
}

const machineSpec = `{clusterName: ` + InfraID + `, bootstrap: {dataSecretName: user-data},
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: small}}`

// Member returns a MachineDeployment or MachineSet of two replicas, a MachineHealthCheck or a Machine.
// Unless pool is empty, it is as HyperShift writes it for that pool, which has no autoscaling.
func (h Hosted) Member(kind, name, pool string) *Object {
	annotations, sizes := "{}", "{}"
	if pool != "" {
		annotations = fmt.Sprintf("{hypershift.openshift.io/nodePool: %s/%s}", h.Namespace, pool)
		sizes = `{cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0",
  cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "0"}`
	}
	obj := Parse(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: %s, spec: {clusterName: %[5]s},
  metadata: {namespace: %[2]s, name: %[3]q, annotations: %[4]s, labels: {cluster.x-k8s.io/cluster-name: %[5]s}}}`,
		kind, h.ControlPlaneNamespace(), name, annotations, InfraID)
	labels := fmt.Sprintf("{cluster.x-k8s.io/cluster-name: %[1]s, %[1]s-%[2]s-%[3]s: %[1]s-%[2]s-%[3]s}",
		InfraID, h.Name, name)
	switch kind {
	case "Machine":
		return With(obj, `{metadata: {generateName: machine-}, spec: %s}`, machineSpec)
	case "MachineHealthCheck":
		return With(obj, `{spec: {selector: {matchLabels: %s}}}`, labels)
	case "MachineDeployment":
		obj = With(obj,
			`{spec: {rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}}`)
	}
	return With(obj, `{metadata: {annotations: %[4]s},
  spec: {replicas: 2, selector: {matchLabels: %[1]s},
    template: {metadata: {labels: %[1]s, annotations: %[2]s}, spec: %[3]s}}}`,
		labels, annotations, machineSpec, sizes)
}

// Machine returns one that names nothing but its NodePool, if any. Its own name is to be generated.
func (h Hosted) Machine(pool string) *Object { return h.Member("Machine", "", pool) }

// MachinePool returns one of two replicas.
func (h Hosted) MachinePool(name string) *Object {
	return With(h.Member("MachineSet", name, ""), "{kind: MachinePool, spec: {selector: null}}")
}

// KubeadmCluster returns a Cluster of plain Cluster API, and its control plane.
func (h Hosted) KubeadmCluster(replicas int) (cluster, controlPlane *Object) {
	const ref = "{apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: control-plane}"
	return With(h.Cluster(), "{spec: {controlPlaneRef: %s}}", ref), Parse(`
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {namespace: %s, name: control-plane}
spec:
  replicas: %d
  version: v1.34.0
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: ExampleMachineTemplate, name: small}`,
		h.ControlPlaneNamespace(), replicas)
}

// SetOf returns the MachineSet that Cluster API makes for a MachineDeployment.
func SetOf(deployment *Object) *Object {
	replicas, _, _ := unstructured.NestedInt64(deployment.Object, "spec", "replicas")
	return ownedBy(deployment, With(deployment, `{kind: MachineSet, spec: {rollout: null}, status: null, metadata: {
  name: %[1]s-x7k2p, uid: null, resourceVersion: null, managedFields: null, finalizers: null, deletionTimestamp: null,
  labels: {cluster.x-k8s.io/deployment-name: %[1]s},
  annotations: {machinedeployment.clusters.x-k8s.io/desired-replicas: "%[2]d"}}}`,
		deployment.GetName(), replicas))
}

// MachineOf returns a Machine as Cluster API makes it for a MachineSet, a MachinePool or a KubeadmControlPlane.
func MachineOf(owner *Object) *Object {
	machine := Parse(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine,
  metadata: {namespace: %s, generateName: %s-}, spec: %s}`,
		owner.GetNamespace(), owner.GetName(), machineSpec)
	annotations, _, _ := unstructured.NestedStringMap(owner.Object, "spec", "template", "metadata", "annotations")
	fromTemplate, _, _ := unstructured.NestedStringMap(owner.Object, "spec", "template", "metadata", "labels")
	own := labels.Set{"cluster.x-k8s.io/cluster-name": InfraID}
	switch owner.GetKind() {
	case "MachineSet":
		own["cluster.x-k8s.io/set-name"] = owner.GetName()
	case "MachinePool":
		own["cluster.x-k8s.io/pool-name"] = owner.GetName()
	default:
		own["cluster.x-k8s.io/control-plane"], own["cluster.x-k8s.io/control-plane-name"] = "", owner.GetName()
	}
	if name, ok := owner.GetLabels()["cluster.x-k8s.io/deployment-name"]; ok {
		own["cluster.x-k8s.io/deployment-name"] = name
	}
	machine.SetAnnotations(annotations)
	machine.SetLabels(labels.Merge(fromTemplate, own))
	return ownedBy(owner, machine)
}

// ownedBy leaves out the reference to an owner that has no UID, as a restore does.
func ownedBy(owner, obj *Object) *Object {
	if owner.GetUID() != "" {
		obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())})
	}
	return obj
}
