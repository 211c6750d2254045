package garbage_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/checker/garbage"
	"github.com/settle/settle/settletest"
)

// node is a ConfigMap, or a ClusterRole if its name begins with "cluster". An owner with "!" is blocked by it.
type node struct {
	name   string
	owners []string
	held   bool
}

var scenes = map[string][]node{
	"chain":      {{name: "child", owners: []string{"root!"}}, {name: "grandchild", owners: []string{"child!"}}},
	"two-owners": {{name: "other"}, {name: "child", owners: []string{"root!", "other"}}},
	"blocking": {{name: "child", owners: []string{"root!"}},
		{name: "grandchild", owners: []string{"child!"}, held: true}},
	"nonblocking": {{name: "child", owners: []string{"root"}, held: true}},
	"unowned":     {{name: "child"}, {name: "cluster", owners: []string{"root"}}},
}

// The same deletions end alike under Kubernetes' own collector, and under the steps of this package.
func TestCollectAgreesWithKubernetes(t *testing.T) {
	actual := settletest.Start(t, settletest.Options{Controllers: []string{"garbage-collector-controller"}})
	bare := settletest.Start(t, settletest.Options{})
	for name, nodes := range scenes {
		for _, policy := range []metav1.DeletionPropagation{
			metav1.DeletePropagationBackground, metav1.DeletePropagationForeground,
		} {
			t.Run(name+"-"+string(policy), func(t *testing.T) {
				ours, theirs := deleteRoot(t, bare, nodes, policy), deleteRoot(t, actual, nodes, policy)
				ours.collect()
				want := ours.describe()
				t.Log(want)
				settletest.Eventually(t, func() error {
					if diff := cmp.Diff(theirs.describe(), want); diff != "" {
						return fmt.Errorf("what is left (-Kubernetes +ours):\n%s", diff)
					}
					return nil
				})
			})
		}
	}
}

type scene struct {
	t       *testing.T
	client  client.Client
	objects map[string]*unstructured.Unstructured
}

func (s scene) must(err error) {
	s.t.Helper()
	if client.IgnoreNotFound(err) != nil {
		s.t.Fatal(err)
	}
}

func deleteRoot(t *testing.T, c *settletest.Cluster, nodes []node, policy metav1.DeletionPropagation) scene {
	s, namespace := scene{t, c.Client, map[string]*unstructured.Unstructured{}}, c.Namespace(t)
	for _, n := range append([]node{{name: "root"}}, nodes...) {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
		obj.SetNamespace(namespace)
		obj.SetName(n.name)
		if n.name == "cluster" {
			obj.Object = map[string]any{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
			obj.SetName(namespace)
		}
		if n.held {
			obj.SetFinalizers([]string{"example.com/hold"})
		}
		for _, owner := range n.owners {
			name, blocks := strings.CutSuffix(owner, "!")
			obj.SetOwnerReferences(append(obj.GetOwnerReferences(), metav1.OwnerReference{
				APIVersion: "v1", Kind: "ConfigMap", Name: name, UID: s.objects[name].GetUID(), BlockOwnerDeletion: &blocks,
			}))
		}
		s.must(c.Client.Create(t.Context(), obj))
		s.objects[n.name] = obj
	}
	s.must(c.Client.Delete(t.Context(), s.objects["root"], client.PropagationPolicy(policy)))
	return s
}

func (s scene) read(name string) *unstructured.Unstructured {
	obj := s.objects[name].DeepCopy()
	err := s.client.Get(s.t.Context(), client.ObjectKeyFromObject(obj), obj)
	s.must(err)
	if err != nil {
		return nil
	}
	return obj
}

func (s scene) collect() {
	for range 10 {
		graph := garbage.Graph{Gone: map[types.UID]string{}}
		for name, created := range s.objects {
			if obj := s.read(name); obj != nil {
				graph.Objects = append(graph.Objects, obj)
			} else {
				graph.Gone[created.GetUID()] = created.GetNamespace()
			}
		}
		for _, step := range graph.Collect() {
			if step.Delete != "" {
				s.must(s.client.Delete(s.t.Context(), step.Object, client.PropagationPolicy(step.Delete)))
			} else {
				s.must(s.client.Patch(s.t.Context(), step.Object, client.RawPatch(types.MergePatchType, step.Patch())))
			}
		}
	}
}

func (s scene) describe() (left []string) {
	for _, name := range slices.Sorted(maps.Keys(s.objects)) {
		if obj := s.read(name); obj != nil {
			left = append(left, fmt.Sprintf("%s: deleting %v, finalizers %v, %d owners",
				name, obj.GetDeletionTimestamp() != nil, obj.GetFinalizers(), len(obj.GetOwnerReferences())))
		}
	}
	return left
}
