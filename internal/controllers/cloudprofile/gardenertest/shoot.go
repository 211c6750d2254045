package gardenertest

import (
	"fmt"
	"testing"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"github.com/gardener/gardener/pkg/apis/core/v1beta1/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/settletest"
)

// Register says that extensions for both providers and for an image are installed, as a Shoot needs.
func Register(t testing.TB, c *settletest.Cluster, image string) {
	t.Helper()
	apply(t, c, `
apiVersion: core.gardener.cloud/v1beta1
kind: ControllerRegistration
metadata: {name: extensions}
spec:
  resources:
  - {kind: Infrastructure, type: ironcore-metal}
  - {kind: ControlPlane, type: ironcore-metal}
  - {kind: Worker, type: ironcore-metal}
  - {kind: Infrastructure, type: openstack}
  - {kind: ControlPlane, type: openstack}
  - {kind: Worker, type: openstack}
  - {kind: Network, type: calico}
  - {kind: ContainerRuntime, type: gvisor}
  - {kind: OperatingSystemConfig, type: %s}`, image)
}

// NewProject creates a Project, and returns its namespace.
func NewProject(t testing.TB, c *settletest.Cluster) string {
	t.Helper()
	name := rand.String(6)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "garden-" + name, Labels: map[string]string{constants.ProjectName: name},
	}}
	if err := c.Client.Create(t.Context(), namespace); err != nil {
		t.Fatal(err)
	}
	apply(t, c, `{apiVersion: core.gardener.cloud/v1beta1, kind: Project, metadata: {name: %q}, spec: {namespace: %s}}`,
		name, namespace.Name)
	return namespace.Name
}

// A Shoot has one worker pool.
type Shoot struct {
	Namespace, Name string
	// Profile is the YAML of the field that names its profile.
	Profile                             string
	Provider, Region, MachineType       string
	Kubernetes, ImageName, ImageVersion string
	// Pool is the YAML of further fields of the pool.
	Pool string
}

// Apply creates or changes the Shoot, once Gardener admits that.
func (s Shoot) Apply(t testing.TB, c *settletest.Cluster) *gardenv1beta1.Shoot {
	t.Helper()
	send(t, c, s.manifest(t, c))
	return &gardenv1beta1.Shoot{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}}
}

// Admitted returns what Gardener makes of the Shoot's versions, which may be partial or empty. It stores no Shoot.
func (s Shoot) Admitted(t testing.TB, c *settletest.Cluster) (kubernetes, image string) {
	t.Helper()
	var shoot gardenv1beta1.Shoot
	admitted := send(t, c, s.manifest(t, c), client.DryRunAll)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(admitted.Object, &shoot); err != nil {
		t.Fatal(err)
	}
	return shoot.Spec.Kubernetes.Version, *shoot.Spec.Provider.Workers[0].Machine.Image.Version
}

// manifest also creates the credentials that it names.
func (s Shoot) manifest(t testing.TB, c *settletest.Cluster) string {
	t.Helper()
	apply(t, c, `{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: cloud}}`, s.Namespace)
	return fmt.Sprintf(`
apiVersion: core.gardener.cloud/v1beta1
kind: Shoot
metadata:
  namespace: %s
  name: %s
  annotations: {confirmation.gardener.cloud/deletion: "true"}
spec:
  %s
  region: %s
  credentialsBindingName: %s
  networking: {type: calico, nodes: 10.250.0.0/16}
  kubernetes: {version: %q}
  provider:
    type: %s
    workers:
    - {name: pool, minimum: 1, maximum: 1, machine: {type: %s, image: {name: %s, version: %q}}, %s}`,
		s.Namespace, s.Name, s.Profile, s.Region, s.bind(t, c), s.Kubernetes, s.Provider, s.MachineType, s.ImageName,
		s.ImageVersion, s.Pool)
}

// bind returns the name of credentials for the Shoot. A cluster with stand-in CRDs has none.
func (s Shoot) bind(t testing.TB, c *settletest.Cluster) string {
	t.Helper()
	kind := schema.GroupKind{Group: "security.gardener.cloud", Kind: "CredentialsBinding"}
	if _, err := c.Client.RESTMapper().RESTMapping(kind); meta.IsNoMatchError(err) {
		return "none"
	}
	apply(t, c, `
apiVersion: security.gardener.cloud/v1alpha1
kind: CredentialsBinding
metadata: {namespace: %[1]s, name: cloud}
provider: {type: %[2]s}
credentialsRef: {apiVersion: v1, kind: Secret, namespace: %[1]s, name: cloud}`, s.Namespace, s.Provider)
	return "cloud"
}

// ApplyChild creates a NamespacedCloudProfile that has these further fields in its spec, and gives it
// the status that gardener-controller-manager would.
func ApplyChild(
	t testing.TB, c *settletest.Cluster, key client.ObjectKey, parent *gardenv1beta1.CloudProfile, fields string,
) *gardenv1beta1.NamespacedCloudProfile {
	t.Helper()
	apply(t, c,
		`{apiVersion: core.gardener.cloud/v1beta1, kind: NamespacedCloudProfile, metadata: {namespace: %s, name: %s},
  spec: {parent: {kind: CloudProfile, name: %s}, %s}}`, key.Namespace, key.Name, parent.Name, fields)
	child := &gardenv1beta1.NamespacedCloudProfile{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	patch := client.MergeFrom(child.DeepCopy())
	child.Status.CloudProfileSpec = parent.Spec
	if err := c.Client.Status().Patch(t.Context(), child, patch); err != nil {
		t.Fatal(err)
	}
	return child
}

func apply(t testing.TB, c *settletest.Cluster, format string, args ...any) {
	t.Helper()
	send(t, c, fmt.Sprintf(format, args...))
}

// send applies a manifest. It tries again after a refusal, since admission reads caches that may lag.
func send(t testing.TB, c *settletest.Cluster, manifest string, opts ...client.ApplyOption,
) (answer *unstructured.Unstructured) {
	t.Helper()
	var obj unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(manifest), &obj); err != nil {
		t.Fatal(err)
	}
	opts = append(opts, client.FieldOwner("test"), client.ForceOwnership)
	settletest.Eventually(t, func() error {
		answer = obj.DeepCopy()
		return c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(answer), opts...)
	})
	return answer
}
