package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

var shared = settletest.Share(settletest.Options{
	Scheme:         settletest.NewScheme(addToScheme),
	CRDs:           []string{"config"},
	Controllers:    []string{"garbage-collector-controller"},
	APIServerFlags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
})

func TestMain(m *testing.M) {
	if os.Getenv(asOperator) != "" {
		main()
		return
	}
	_ = flag.Set("test.parallel", "8") // the tests mostly wait
	os.Exit(shared.Run(m))
}

// A bed is one test's namespace, with the operator under its Role and the sample.
// The operator has not been started, nor the sample created.
type bed struct {
	*settletest.Manager
	t       *testing.T
	cluster *settletest.Cluster
	db      *Database
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	b := &bed{t: t, cluster: shared.Cluster(t), db: &Database{}}
	namespace := b.cluster.Namespace(t)
	b.must(yaml.UnmarshalStrict([]byte(readFile(t, "sample.yaml")), b.db))
	b.db.Namespace = namespace

	rbac := readFile(t, "config/rbac.yaml")
	b.cluster.ApplyYAML(t, strings.ReplaceAll(rbac, "\nmetadata:\n", "\nmetadata:\n  namespace: "+namespace+"\n"))
	operator := b.cluster.AsServiceAccount(t, namespace, "database-operator")
	settletest.Eventually(t, func() error { // the authorizer has a cache
		return operator.Client.List(t.Context(), &DatabaseList{}, client.InNamespace(namespace))
	})
	b.Manager = operator.NewManager(t, setup)
	b.Options.Cache = cacheOf(namespace)
	return b
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// converge starts the operator, creates the Database and brings it to Ready.
func (b *bed) converge() {
	b.t.Helper()
	b.Start(b.t)
	b.create(b.db)
	b.becomeReady()
}

// becomeReady does the kubelet's part.
func (b *bed) becomeReady() {
	b.t.Helper()
	b.awaitMessage("StatefulSet")
	b.cluster.MarkReady(b.t, statefulSet(b.db))
	b.cluster.MarkReady(b.t, migrationJob(b.db))
	b.awaitReady()
}

func (b *bed) create(obj client.Object) {
	b.t.Helper()
	b.must(b.cluster.Client.Create(b.t.Context(), obj))
}

func (b *bed) edit(obj client.Object, patch string) {
	b.t.Helper()
	b.must(b.cluster.Client.Patch(b.t.Context(), obj, client.RawPatch(client.Merge.Type(), []byte(patch))))
}

func (b *bed) delete(obj client.Object, cascade metav1.DeletionPropagation) {
	b.t.Helper()
	b.must(b.cluster.Client.Delete(b.t.Context(), obj, client.PropagationPolicy(cascade)))
}

// live returns the stored object that has the kind and the name of like, once there is one.
func live[T any, P interface {
	*T
	client.Object
}](b *bed, like P) P {
	b.t.Helper()
	obj := P(new(T))
	settletest.Eventually(b.t, func() error {
		return b.cluster.Client.Get(b.t.Context(), client.ObjectKeyFromObject(like), obj)
	})
	return obj
}

func (b *bed) server() *appsv1.StatefulSet { return live(b, statefulSet(b.db)) }

func (b *bed) password() string { return string(live(b, newPassword(b.db)).Data["password"]) }

func (b *bed) expectPassword(want string) {
	b.t.Helper()
	if got := b.password(); got != want || got == "" {
		b.t.Errorf("want the password %q, got %q", want, got)
	}
}

func (b *bed) expectJobs(want ...string) {
	b.t.Helper()
	var jobs batchv1.JobList
	b.must(b.cluster.Client.List(b.t.Context(), &jobs, client.InNamespace(b.db.Namespace)))
	var got []string
	for _, job := range jobs.Items {
		got = append(got, job.Name)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.t.Errorf("want the Jobs %v, got %v", want, got)
	}
}

// awaitCondition waits for a Ready condition of the current generation.
func (b *bed) awaitCondition(status metav1.ConditionStatus, message string) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		b.db = live(b, b.db)
		c := meta.FindStatusCondition(b.db.Status.Conditions, converge.ConditionReady)
		if c == nil || c.ObservedGeneration != b.db.Generation ||
			c.Status != status || !strings.Contains(c.Message, message) {
			return fmt.Errorf("want Ready=%s with %q for generation %d, got %+v", status, message, b.db.Generation, c)
		}
		return nil
	})
}

func (b *bed) awaitReady() {
	b.t.Helper()
	b.awaitCondition(metav1.ConditionTrue, "")
}

func (b *bed) awaitMessage(part string) {
	b.t.Helper()
	b.awaitCondition(metav1.ConditionFalse, part)
}

// isDeleted counts a claim that only its protection holds, since nothing here removes that.
func (b *bed) isDeleted(obj client.Object) bool {
	b.t.Helper()
	err := b.cluster.Client.Get(b.t.Context(), client.ObjectKeyFromObject(obj), obj)
	b.must(client.IgnoreNotFound(err))
	_, isClaim := obj.(*corev1.PersistentVolumeClaim)
	return apierrors.IsNotFound(err) || isClaim && obj.GetDeletionTimestamp() != nil
}

func (b *bed) awaitDeleted(objs ...client.Object) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		for _, obj := range objs {
			if !b.isDeleted(obj) {
				return fmt.Errorf("%T %s is still there", obj, obj.GetName())
			}
		}
		return nil
	})
}

// expectKept also makes sure that the garbage collector has no cause to delete them later.
func (b *bed) expectKept(objs ...client.Object) {
	b.t.Helper()
	for _, obj := range objs {
		if b.isDeleted(obj) || len(obj.GetOwnerReferences()) > 0 {
			b.t.Errorf("%T %s is deleted, or still has the owners %v", obj, obj.GetName(), obj.GetOwnerReferences())
		}
	}
}

// createClaim does the StatefulSet controller's part.
func (b *bed) createClaim(db *Database) *corev1.PersistentVolumeClaim {
	b.t.Helper()
	server := statefulSet(db)
	claim := &server.Spec.VolumeClaimTemplates[0]
	claim.Namespace, claim.Name, claim.Labels = db.Namespace, "data-"+db.Name+"-0", server.Spec.Selector.MatchLabels
	b.create(claim)
	return claim
}

// expectRest asserts that nothing more is written, also after a restart.
func (b *bed) expectRest() {
	b.t.Helper()
	b.Settle(b.t)
	b.Restart(b.t)
	b.ExpectQuiet(b.t)
}
