package provider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

// Of the providers that ship a CRD, one applies it, and has its label on it. The others only compare.

// A crdDemand is what one provider wants of a CRD that another ships too.
type crdDemand struct {
	Digest string `json:"digest"`
	// InUse is false for a provider that has only been refused so far. It may inherit the CRD, but holds up no change.
	InUse bool `json:"inUse,omitempty"`
}

// A peer is another provider, as far as CRDs go.
type peer struct {
	api.Provider
	demands map[string]crdDemand
	// planned is set if demands has all the CRDs that the provider is about to ship.
	planned bool
}

// peersOf returns the other providers by their labels.
func peersOf(ctx context.Context, reader client.Reader, provider api.Provider) (map[string]peer, error) {
	all, err := listProviders(ctx, reader, api.Kinds...)
	peers := map[string]peer{}
	for _, other := range all {
		label := api.ManifestLabel(other)
		if label != api.ManifestLabel(provider) && (peers[label].Provider == nil || wasInstalled(other)) {
			peers[label] = peer{Provider: other, demands: sharedCRDsRecord.get(other)}
		}
	}
	return peers, err
}

// A sharedCRD is one that another provider applies, or uses.
type sharedCRD struct {
	name string
	// owner is the label of the provider that applies it, or empty if that falls to us.
	owner string
	// wanted and live are digests.
	wanted, live string
	// losesVersion is set if ours lacks a version in which objects are stored.
	losesVersion bool
	peers        map[string]peer
}

// check refuses a difference unless all who share the CRD want it.
func (s sharedCRD) check() error {
	var against []string
	for label, p := range s.peers {
		if demand := p.demands[s.name]; demand.InUse && demand.Digest != s.wanted {
			against = append(against, label)
		}
	}
	if s.owner != "" && s.peers[s.owner].demands[s.name].Digest != s.wanted {
		against = append(against, s.owner)
	}
	if s.wanted == s.live || against == nil {
		return nil
	}
	slices.Sort(against)
	return differingCRD(s.name, slices.Compact(against)...)
}

func differingCRD(name string, others ...string) error {
	return fmt.Errorf("the CRD %s differs from that of the provider %s; it changes only when all who ship it agree",
		name, strings.Join(others, ", "))
}

// demandsFor returns what to tell the others before an apply. An entry for a CRD that
// is no longer shipped stays until that is complete, since the old pods still use it.
func demandsFor(shared map[string]sharedCRD, result *render.Result, before map[string]crdDemand) map[string]crdDemand {
	demands, shipped := map[string]crdDemand{}, idsOf(result)
	for name, demand := range before {
		if demand.InUse && !shipped.Has(render.ID{GroupKind: render.CRD, Name: name}) {
			demands[name] = demand
		}
	}
	for name, s := range shared {
		inUse := s.wanted == s.live || s.owner == "" || before[name].InUse
		if (s.owner != "" || s.wanted != s.live) && (inUse || !s.losesVersion) {
			demands[name] = crdDemand{s.wanted, inUse}
		}
	}
	return demands
}

// demandsAfter returns what to tell the others after a complete apply.
func demandsAfter(shared map[string]sharedCRD) map[string]crdDemand {
	demands := map[string]crdDemand{}
	for name, s := range shared {
		if s.owner != "" {
			demands[name] = crdDemand{s.wanted, true}
		}
	}
	return demands
}

func checkSharedCRDs(shared map[string]sharedCRD) error {
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		if err := shared[name].check(); err != nil {
			return err
		}
	}
	return nil
}

// sharedCRDs finds them among the components. A provider that is at rest, and applies all its CRDs, reads no peers.
func (v clusterView) sharedCRDs(ctx context.Context, result *render.Result, changing bool) (map[string]sharedCRD, error) {
	shared := map[string]sharedCRD{}
	for _, c := range result.Components {
		if c.GroupKind != render.CRD {
			continue
		}
		s, isShared, err := v.sharedCRD(ctx, c, changing)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", c.ID, err)
		}
		if isShared {
			shared[c.Name] = s
		}
	}
	return shared, nil
}

func (v clusterView) sharedCRD(ctx context.Context, c render.Component, changing bool) (s sharedCRD, isShared bool, _ error) {
	named := objects.Unstructured(crdKind)
	named.SetName(c.Name)
	live, err := v.read(ctx, named)
	ours := live == nil || v.isOurs(live)
	if err != nil || ours && !changing {
		return s, false, err
	}
	s.name = c.Name
	if s.peers, err = v.peers(); err == nil && !ours {
		s.owner, err = v.ownerOf(ctx, live, s.peers)
	}
	isUsed := func(p peer) bool { return p.demands[c.Name].InUse }
	if err != nil || s.owner == "" && !slices.ContainsFunc(slices.Collect(maps.Values(s.peers)), isUsed) {
		return s, false, err
	}
	desired, err := c.Object()
	if err == nil {
		s.wanted, err = crdDigest(desired)
	}
	if err == nil && live != nil {
		s.live, err = crdDigest(live)
		s.losesVersion = len(droppedVersions(live, desired)) > 0
	}
	return s, true, err
}

func (v clusterView) isOurs(crd *unstructured.Unstructured) bool {
	return crd.GetLabels()[providerLabel] == api.ManifestLabel(v.provider) || crd.GetLabels()[apply.OwnerLabel] == ownerLabelOf(v.provider)
}

// ownerOf returns the label of the provider that another's CRD belongs to, or "" if that one has let it go.
func (v clusterView) ownerOf(ctx context.Context, crd *unstructured.Unstructured, peers map[string]peer) (string, error) {
	label := crd.GetLabels()[providerLabel]
	p, exists := peers[label]
	_, ships := p.demands[crd.GetName()]
	switch {
	case p.planned && !ships:
		return "", nil
	case crd.GetLabels()[apply.OwnerLabel] != "":
		return cmp.Or(label, "unknown"), nil
	case label == "", exists && render.IsHash(p.GetAnnotations()[api.AppliedHashAnnotation]):
		return "", nil
	case exists && wasInstalled(p):
		return label, nil // it has not been taken over yet
	}
	// clusterctl may have installed it, or it was deleted with --cascade=orphan.
	var running appsv1.DeploymentList
	err := v.live.List(ctx, &running, client.MatchingLabels{providerLabel: label}, client.UnsafeDisableDeepCopy)
	if slices.ContainsFunc(running.Items, func(d appsv1.Deployment) bool { return d.DeletionTimestamp == nil }) {
		return label, err
	}
	return "", err
}

// isInherited reports whether a provider that stays applies the CRD, or will once we let it go.
func isInherited(crd *unstructured.Unstructured, peers map[string]peer) bool {
	for label, p := range peers {
		_, ships := p.demands[crd.GetName()]
		applies := label == crd.GetLabels()[providerLabel] && (crd.GetLabels()[apply.OwnerLabel] != "" || takingOver(p))
		if p.GetDeletionTimestamp() == nil && (ships || applies) {
			return true
		}
	}
	return false
}

func digestOf(crd render.Component) (string, error) {
	obj, err := crd.Object()
	if err != nil {
		return "", err
	}
	return crdDigest(obj)
}

// crdDigest covers what makes two CRDs equal: the spec and Cluster API's labels, but
// not whose webhook converts, since each release names its own.
func crdDigest(obj *unstructured.Unstructured) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return "", err
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
	if webhook := crd.Spec.Conversion.Webhook; webhook != nil {
		webhook.ClientConfig = nil
	}
	maps.DeleteFunc(crd.Labels, func(key, _ string) bool { return key == providerLabel || !strings.Contains(key, "cluster.x-k8s.io") })
	data, err := json.Marshal(struct {
		Spec   apiextensionsv1.CustomResourceDefinitionSpec
		Labels map[string]string `json:",omitempty"`
	}{crd.Spec, crd.Labels})
	return fmt.Sprintf("%.8x", sha256.Sum256(data)), err
}
