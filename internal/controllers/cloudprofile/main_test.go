package cloudprofile_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/examples"
	"github.com/settle/settle/internal/controllers/cloudprofile"
	"github.com/settle/settle/internal/controllers/cloudprofile/gardenertest"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/providerconfig"
	"github.com/settle/settle/internal/kube/objects"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

const (
	image      = "gardenlinux"
	repository = "os/gardenlinux"
	quickly    = 150 * time.Millisecond
	never      = time.Hour
	crds       = "../../../config/crd/cloud-profiles"
)

var (
	scheme = settletest.NewScheme(v1alpha1.AddToScheme, gardenv1beta1.AddToScheme)
	shared = settletest.Share(settletest.Options{
		Scheme: scheme, CRDs: []string{crds}, Extension: gardenertest.APIServer(),
		Controllers: []string{"garbage-collector-controller"},
	})
	// Stand-ins admit a Shoot whose version is not listed. Tests that change the CRD have a cluster of their own, too.
	standInOptions = settletest.Options{Scheme: scheme, CRDs: []string{crds, "../../../config/crd/stand-ins"}}
	standIns       = settletest.Share(standInOptions)

	gardenProfile                  = gardenv1beta1.SchemeGroupVersion.WithKind("CloudProfile")
	prepareGarden, prepareStandIns sync.Once
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than there are cores.
	_ = flag.Set("test.parallel", "8")
	code := shared.Run(m)
	standIns.Stop()
	os.Exit(code)
}

// A bed is one test's controller. Tests share a cluster with Gardener's API server, and each controller
// selects the profiles of its own test. It runs with the RBAC that we ship.
type bed struct {
	*settletest.Manager
	t       *testing.T
	cluster *settletest.Cluster
	// name is that of the test's profile and of its namespace.
	name    string
	options cloudprofile.Options
}

func newBed(t *testing.T, pollInterval time.Duration) *bed {
	t.Helper()
	c := shared.Cluster(t)
	prepareGarden.Do(func() {
		gardenertest.Register(t, c, image)
		grantRoles(t, c)
	})
	return bedIn(t, c, gardenertest.NewProject(t, c), pollInterval)
}

func newStandInBed(t *testing.T, pollInterval time.Duration) *bed {
	t.Helper()
	c := standIns.Cluster(t)
	prepareStandIns.Do(func() { grantRoles(t, c) })
	return bedIn(t, c, c.Namespace(t), pollInterval)
}

func grantRoles(t *testing.T, c *settletest.Cluster) {
	c.ApplyFiles(t, "../../../config/rbac/cloud-profiles")
	c.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: settle-cloud-profiles}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-cloud-profiles}
subjects: [{kind: Group, name: controllers}]`)
}

func bedIn(t *testing.T, c *settletest.Cluster, namespace string, pollInterval time.Duration) *bed {
	b := &bed{t: t, cluster: c, name: namespace}
	c.ApplyYAML(t, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: settle-cloud-profiles-secrets, namespace: `+b.name+`}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: settle-cloud-profiles-secrets}
subjects: [{kind: Group, name: controllers}]`)
	b.options = cloudprofile.Options{
		Selector:         labels.SelectorFromSet(labels.Set{"bed": b.name}),
		Scanner:          oci.Options{PollInterval: pollInterval, RetryDelay: time.Millisecond},
		SecretNamespaces: []string{b.name},
	}
	b.Manager = c.AsUser(t, "settle", "controllers").NewManager(t, func(mgr manager.Manager) error {
		return cloudprofile.Setup(mgr, b.options)
	})
	b.Options.Scheme = settletest.NewScheme(cloudprofile.AddToScheme)
	return b
}

// caBundle is a value for the field of that name, which Gardener parses.
var caBundle = sync.OnceValue(func() string {
	pem, _, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
	utilruntime.Must(err)
	return string(pem)
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startRegistry(t *testing.T, opts ocitest.Options, tags ...string) *ocitest.Registry {
	t.Helper()
	registry, err := ocitest.Start(opts)
	must(t, err)
	t.Cleanup(registry.Close)
	push(t, registry.Pusher, tags...)
	return registry
}

func push(t *testing.T, registry *ocitest.Pusher, tags ...string) {
	t.Helper()
	for _, tag := range tags {
		must(t, registry.PushImage(repository, tag, ocitest.Image{Architecture: "amd64"}))
	}
}

func remove(t *testing.T, registry *ocitest.Pusher, tags ...string) {
	t.Helper()
	for _, tag := range tags {
		must(t, registry.Delete(repository, tag))
	}
}

// metalProfile returns the OCI example, pointed at a repository.
func (b *bed) metalProfile(repo oci.Repository) *v1alpha1.ManagedCloudProfile {
	var m v1alpha1.ManagedCloudProfile
	must(b.t, yaml.Unmarshal(examples.CloudProfile, &m))
	m.Name, m.Labels = b.name, map[string]string{"bed": b.name}
	ociSource(&m).OCIRepository = b.repository(repo)
	return &m
}

func (b *bed) repository(repo oci.Repository) v1alpha1.OCIRepository {
	spec := v1alpha1.OCIRepository{
		Registry: repo.Registry, Repository: repo.Name, Insecure: repo.PlainHTTP, CABundle: repo.CABundle,
	}
	if repo.Username != "" {
		spec.Username, spec.Password = repo.Username, b.setPassword(repo.Password)
	}
	return spec
}

func ociSource(m *v1alpha1.ManagedCloudProfile) *v1alpha1.OCISource {
	return m.Spec.MachineImageUpdates[0].Source.OCI
}

func (b *bed) setPassword(password string) v1alpha1.SecretReference {
	b.t.Helper()
	b.cluster.ApplyYAML(b.t,
		fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: login}, stringData: {password: %q}}`,
			b.name, password))
	return v1alpha1.SecretReference{Namespace: b.name, Name: "login", Key: "password"}
}

func (b *bed) create(obj client.Object) {
	b.t.Helper()
	must(b.t, b.cluster.Client.Create(b.t.Context(), obj))
}

// run creates a profile, starts the controller, and waits until it has published these versions.
func (b *bed) run(m *v1alpha1.ManagedCloudProfile, versions ...string) {
	b.t.Helper()
	b.create(m)
	b.Start(b.t)
	b.expectReady(versions...)
}

func update[T client.Object](b *bed, obj T, edit func(T)) {
	b.t.Helper()
	must(b.t, retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond}, func() error {
		fresh := objects.Like(obj).(T)
		if err := b.cluster.Client.Get(b.t.Context(), client.ObjectKey{Name: b.name}, fresh); err != nil {
			return err
		}
		edit(fresh)
		return b.cluster.Client.Update(b.t.Context(), fresh, client.FieldOwner("by-hand"))
	}))
}

func (b *bed) edit(edit func(*v1alpha1.ManagedCloudProfile)) {
	b.t.Helper()
	update(b, &v1alpha1.ManagedCloudProfile{}, edit)
}

func (b *bed) editByHand(edit func(*gardenv1beta1.CloudProfile)) {
	b.t.Helper()
	update(b, &gardenv1beta1.CloudProfile{}, edit)
}

func (b *bed) annotate(key, value string) {
	b.t.Helper()
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { metav1.SetMetaDataAnnotation(&m.ObjectMeta, key, value) })
}

func (b *bed) managed() *v1alpha1.ManagedCloudProfile {
	b.t.Helper()
	var m v1alpha1.ManagedCloudProfile
	must(b.t, b.cluster.Client.Get(b.t.Context(), client.ObjectKey{Name: b.name}, &m))
	return &m
}

// profile returns the CloudProfile, which is empty if there is none.
func (b *bed) profile() *gardenv1beta1.CloudProfile {
	b.t.Helper()
	var profile gardenv1beta1.CloudProfile
	must(b.t, client.IgnoreNotFound(b.cluster.Client.Get(b.t.Context(), client.ObjectKey{Name: b.name}, &profile)))
	return &profile
}

// describe writes a version as "1.0.0", "1.0.0 deprecated" or "1.0.0 deprecated dated".
func describe(v gardenv1beta1.ExpirableVersion) string {
	text := v.Version
	if v.Classification != nil {
		text += " " + string(*v.Classification)
	}
	if v.ExpirationDate != nil {
		text += " dated"
	}
	return text
}

func (b *bed) versions() (all []string) {
	b.t.Helper()
	for _, candidate := range b.profile().Spec.MachineImages {
		for _, v := range candidate.Versions {
			if candidate.Name == image {
				all = append(all, describe(v.ExpirableVersion))
			}
		}
	}
	return all
}

// entries returns the image's providerConfig entries, as JSON.
func (b *bed) entries() string {
	b.t.Helper()
	config, err := providerconfig.Parse(b.profile().Spec.ProviderConfig)
	must(b.t, err)
	data, err := json.Marshal(config.Entries(image))
	must(b.t, err)
	return string(data)
}

func (b *bed) condition(conditionType string) metav1.Condition {
	b.t.Helper()
	m := b.managed()
	c := meta.FindStatusCondition(m.Status.Conditions, conditionType)
	if c != nil && c.ObservedGeneration == m.Generation {
		return *c
	}
	return metav1.Condition{}
}

// expect waits for Ready to have a reason and mention a text, while the image has these versions.
func (b *bed) expect(reason, mention string, versions ...string) {
	b.t.Helper()
	status := metav1.ConditionFalse
	if reason == "Applied" {
		status = metav1.ConditionTrue
	}
	settletest.Eventually(b.t, func() error {
		if got := b.versions(); !slices.Equal(got, versions) {
			return fmt.Errorf("the versions are %q, want %q; Ready is %+v", got, versions, b.condition(converge.ConditionReady))
		}
		ready := b.condition(converge.ConditionReady)
		if ready.Status != status || ready.Reason != reason || !strings.Contains(ready.Message, mention) {
			return fmt.Errorf("Ready is %+v, want %s with %q", ready, reason, mention)
		}
		return nil
	})
}

func (b *bed) expectReady(versions ...string) {
	b.t.Helper()
	b.expect("Applied", "", versions...)
}

// eventually waits until a reading has a value.
func eventually[T comparable](b *bed, what string, want T, read func() T) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		if got := read(); got != want {
			return fmt.Errorf("%s is %v, want %v", what, got, want)
		}
		return nil
	})
}

// expectRest asserts that nothing more is written, before or after a restart.
// requests counts those of the source, to prove that the new process has asked it.
func (b *bed) expectRest(requests func() int) {
	b.t.Helper()
	b.Settle(b.t)
	b.Stop(b.t)
	before := requests()
	b.Start(b.t)
	eventually(b, "asked again", true, func() bool { return requests() > before })
	b.ExpectQuiet(b.t)
}

func requestsTo(registry *ocitest.Registry) func() int {
	return func() int { return registry.Counts().Total }
}

// shoot creates a Shoot on one image version, in the base's first region. ref is the YAML that names its profile.
func (b *bed) shoot(name, ref, kubernetes, version string) *gardenv1beta1.Shoot {
	b.t.Helper()
	return b.shootOn(&b.managed().Spec.CloudProfile, name, ref, kubernetes, version)
}

func (b *bed) shootOn(base *v1alpha1.CloudProfileSpec, name, ref, kubernetes, version string) *gardenv1beta1.Shoot {
	b.t.Helper()
	return b.newShoot(base, name, ref, kubernetes, version).Apply(b.t, b.cluster)
}

func (b *bed) newShoot(base *v1alpha1.CloudProfileSpec, name, ref, kubernetes, version string) gardenertest.Shoot {
	return gardenertest.Shoot{
		Namespace: b.name, Name: name, Profile: ref, Provider: base.Type, Region: base.Regions[0].Name,
		MachineType: base.MachineTypes[0].Name, Kubernetes: kubernetes, ImageName: image, ImageVersion: version,
	}
}

// child creates the NamespacedCloudProfile "child", with these fields beside its parent.
func (b *bed) child(fields string) *gardenv1beta1.NamespacedCloudProfile {
	b.t.Helper()
	return gardenertest.ApplyChild(b.t, b.cluster, client.ObjectKey{Namespace: b.name, Name: "child"}, b.profile(), fields)
}

func (b *bed) delete(obj client.Object, opts ...client.DeleteOption) {
	b.t.Helper()
	must(b.t, b.cluster.Client.Delete(b.t.Context(), obj, opts...))
}

// events returns the profile's Events as "Reason: note".
func (b *bed) events() string {
	b.t.Helper()
	var events corev1.EventList
	must(b.t, b.cluster.Client.List(b.t.Context(), &events, client.MatchingFields{"involvedObject.name": b.name}))
	var all []string
	for _, e := range events.Items {
		all = append(all, e.Reason+": "+e.Message)
	}
	return strings.Join(all, "\n")
}
