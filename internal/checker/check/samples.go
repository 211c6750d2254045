package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/kube/manifest"
)

// sample is one of the manifests. Its key and ref are set when it is first applied, and never
// again: the proxy's goroutines read them while a fault is in place.
type sample struct {
	target
	doc    manifest.Document
	object *unstructured.Unstructured
	// admitted is set once the server has accepted it.
	admitted bool
	// given is the sample of which this one is a trial's copy.
	given *sample
}

func (t *target) version() string {
	return schema.FromAPIVersionAndKind(t.ref.APIVersion, t.ref.Kind).Version
}

// rank orders samples by how likely they are to be what the operator is about. Lower ones are applied first.
func (s *sample) rank() int {
	switch gvk := s.doc.GVK; {
	case gvk.Kind == "Namespace":
		return 0
	case gvk.Kind == "ServiceAccount" || gvk.Group == "rbac.authorization.k8s.io" ||
		gvk.Group == "admissionregistration.k8s.io":
		return 1
	case gvk.Group == "" && (gvk.Kind == "Secret" || gvk.Kind == "ConfigMap"):
		return 2
	case clientgoscheme.Scheme.Recognizes(gvk):
		return 3
	}
	return 4
}

// parentSamples returns the samples that the operator is taken to be about: the custom resources if there are any.
func (r *run) parentSamples() []*sample {
	return where(r.samples, r.isParent)
}

func (r *run) isParent(s *sample) bool { return s.rank() == r.samples[len(r.samples)-1].rank() }

func (r *run) parents() []*target { return targetsOf(r.parentSamples()) }

func targetsOf(samples []*sample) []*target {
	targets := make([]*target, len(samples))
	for i, s := range samples {
		targets[i] = &s.target
	}
	return targets
}

// prepare installs all that must exist before the operator starts, and sets up its command.
func (r *run) prepare(ctx context.Context, dir string) error {
	hooks, err := newWebhooks(dir, r.WebhookPort)
	if err != nil {
		return err
	}
	kubeconfig, err := r.proxy.Kubeconfig(r.Namespace)
	if err != nil {
		return err
	}
	vars := map[string]string{
		"KUBECONFIG": filepath.Join(dir, "kubeconfig"), "TMPDIR": dir,
		"WEBHOOK_CERT_DIR": hooks.dir, "WEBHOOK_PORT": strconv.Itoa(r.WebhookPort),
	}
	if err := os.WriteFile(vars["KUBECONFIG"], kubeconfig, 0o600); err != nil {
		return err
	}
	r.operator = newOperator(&r.Options, vars)
	if err := r.installCRDs(ctx, hooks); err != nil {
		return err
	}
	r.hooks = hooks
	if err := r.createNamespaces(ctx); err != nil {
		return err
	}
	return r.installRoles(ctx)
}

func (r *run) loadSamples() error {
	for _, doc := range where(r.Manifests, func(d manifest.Document) bool {
		return !isCRD(d) && !isWebhookConfiguration(d)
	}) {
		obj, err := doc.Unstructured()
		if err != nil {
			return err
		}
		// What another cluster set is left out, so that `kubectl get -o yaml` output applies.
		delete(obj.Object, "status")
		for _, field := range []string{
			"uid", "resourceVersion", "generation", "managedFields", "creationTimestamp", "deletionTimestamp",
		} {
			unstructured.RemoveNestedField(obj.Object, "metadata", field)
		}
		if spec, ok := obj.Object["spec"]; ok && spec == nil { // as a scaffold writes it, with only a comment under it
			obj.Object["spec"] = object{}
		}
		if obj.GetName() == "" && obj.GetGenerateName() != "" {
			obj.SetName(obj.GetGenerateName() + strconv.Itoa(len(r.samples)))
		}
		r.samples = append(r.samples, &sample{doc: doc, object: obj})
	}
	slices.SortStableFunc(r.samples, func(a, b *sample) int { return a.rank() - b.rank() })
	return nil
}

func (r *run) installCRDs(ctx context.Context, hooks *webhooks) error {
	var crds []*unstructured.Unstructured
	for _, doc := range where(slices.Concat(r.CRDs, r.Manifests), isCRD) {
		crd, err := crdAsV1(doc)
		if err != nil {
			return err
		}
		if hooks.adaptConversion(crd, r.Conversion || len(r.webhookDocuments()) > 0) {
			r.note("Conversion webhooks were left out of the CRDs. Give --webhooks to use them.")
		}
		crds = append(crds, crd)
	}
	if err := r.local.Apply(ctx, crds...); err != nil {
		return err
	}
	r.warm(ctx, crds)
	return ctx.Err()
}

// warm has the server fill its caches of the samples' kinds and the CRDs'. Until then it refuses a watch
// with status 429, which a simple client does not expect of a kind that was installed before it started.
func (r *run) warm(ctx context.Context, crds []*unstructured.Unstructured) {
	kinds := map[schema.GroupKind]bool{}
	for _, s := range r.samples {
		kinds[s.doc.GVK.GroupKind()] = true
	}
	for _, crd := range crds {
		group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
		kinds[schema.GroupKind{Group: group, Kind: kind}] = true
	}
	var g errgroup.Group
	g.SetLimit(16)
	for kind := range kinds {
		g.Go(func() error {
			// A kind that is missing or cannot be watched is for the operator to install, or to complain of.
			mappings, _ := r.api.mapper.RESTMappings(kind)
			for _, m := range mappings {
				resource := r.api.client.Resource(m.Resource)
				_, _ = resource.List(ctx, metav1.ListOptions{Limit: 1}) // starts the cache, which mostly spares the watch its retry
				if w, err := resource.Watch(ctx, metav1.ListOptions{}); err == nil {
					w.Stop()
				}
			}
			return nil
		})
	}
	_ = g.Wait() // no task fails
}

func (r *run) createNamespaces(ctx context.Context) error {
	names := append([]string{r.Namespace}, r.Namespaces...)
	for _, s := range r.samples {
		if name := s.doc.Namespace; name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if err := r.createNamespace(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) createNamespace(ctx context.Context, name string) error {
	namespace := object{"apiVersion": "v1", "kind": "Namespace", "metadata": object{"name": name}}
	return r.local.Apply(ctx, &unstructured.Unstructured{Object: namespace})
}

func webhookDown(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && (strings.Contains(status.Error(), "failed calling webhook") ||
		strings.Contains(status.Error(), "conversion webhook"))
}

func (r *run) apply(ctx context.Context, s *sample) error {
	mapping, err := r.api.mapper.RESTMapping(s.doc.GVK.GroupKind(), s.doc.GVK.Version)
	if err != nil {
		return err
	}
	if s.resource.Empty() {
		s.locate(mapping, r.Namespace)
	}
	body, err := json.Marshal(s.object)
	if err != nil {
		return err
	}
	_, err = r.api.client.Resource(mapping.Resource).Namespace(s.namespace).Patch(ctx, s.name, types.ApplyPatchType, body,
		metav1.PatchOptions{FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict})
	return err
}

func (s *sample) locate(mapping *meta.RESTMapping, defaultNamespace string) {
	namespace := ""
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(s.doc.Namespace, defaultNamespace)
	}
	s.object.SetNamespace(namespace)
	s.key = key{mapping.Resource.GroupResource(), namespace, s.object.GetName()}
	s.ref = diagnose.Ref{APIVersion: s.object.GetAPIVersion(), Kind: s.doc.GVK.Kind, Namespace: namespace, Name: s.name}
}

// role is what an object is to its parent: its name without the parent's. Children with one role need one test.
func (r *run) role(k key) string {
	name := k.name
	longest := ""
	for _, p := range r.parents() {
		if len(p.name) > len(longest) && strings.Contains(name, p.name) {
			longest = p.name
		}
	}
	return k.resource.String() + "/" + strings.Replace(name, longest, "*", 1)
}

// representatives returns at most n children, no two of the same role.
func (r *run) representatives(n int) []*target {
	seen := map[string]bool{}
	distinct := where(r.rec.childList(), func(t *target) bool {
		k := t.key
		if stem, _, _ := unstructured.NestedString(t.asked, "metadata", "generateName"); stem != "" {
			k.name = stem
		}
		role := r.role(k)
		defer func() { seen[role] = true }()
		return !seen[role]
	})
	if len(distinct) > n {
		r.note("During %q, %d of %d sorts of children were provoked. Another --seed picks others.", r.phase, n, len(distinct))
	}
	return choose(r, distinct, n)
}
