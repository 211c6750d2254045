package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
)

// Of the providers that ship a CRD, one applies it, and has its label on it. The others only compare.

// A crdRequirement is what one provider wants of a CRD that another ships too.
type crdRequirement struct {
	Digest string `json:"digest"`
	// InUse is false for a provider that has only been refused so far. It may inherit the CRD, but holds up no change.
	InUse bool `json:"inUse,omitempty"`
	// Owner is the label of the provider that applied the CRD when it was last seen, unless that is this one.
	Owner string `json:"owner,omitempty"`
}

// A peer is another provider, as far as CRDs go.
type peer struct {
	api.Provider
	requirements map[string]crdRequirement
	// planned is set if requirements has all the CRDs that the provider is about to ship.
	planned bool
}

// peersOf returns the other providers by their labels.
func peersOf(ctx context.Context, reader client.Reader, provider api.Provider) (map[string]peer, error) {
	all, err := listProviders(ctx, reader, api.Kinds...)
	peers := map[string]peer{}
	for _, other := range all {
		label := api.ManifestLabel(other)
		if label != api.ManifestLabel(provider) && (peers[label].Provider == nil || wasInstalled(other)) {
			peers[label] = peer{Provider: other, requirements: sharedCRDsRecord.get(other)}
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
	// missingLabels are those of ours that tell Cluster API a contract, and that the live one lacks.
	missingLabels []string
	// abandoned is set if the owner has gone without letting the CRD go. In a restore, it may yet come back.
	abandoned bool
	peers     map[string]peer
}

// check refuses a difference unless all who share the CRD want it.
func (s sharedCRD) check() error {
	if s.abandoned {
		return fmt.Errorf("the CRD %s belongs to the provider %s, which does not exist; unless that is being restored, "+
			"take the label %s off the CRD", s.name, s.owner, apply.OwnerLabel)
	}
	var against []string
	for label, p := range s.peers {
		if demand := p.requirements[s.name]; demand.InUse && demand.Digest != s.wanted && p.GetDeletionTimestamp() == nil {
			against = append(against, label)
		}
	}
	if s.owner != "" && s.peers[s.owner].requirements[s.name].Digest != s.wanted {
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

// requirementsFor returns what to tell the others before an apply. An entry for a CRD that
// is no longer shipped stays until that is complete, since the old pods still use it.
func requirementsFor(
	shared map[string]sharedCRD, result *render.Result, before map[string]crdRequirement,
) map[string]crdRequirement {
	requirements, shipped := map[string]crdRequirement{}, idsOf(result)
	for name, demand := range before {
		if demand.InUse && !shipped.Has(render.ID{GroupKind: render.CRD, Name: name}) {
			requirements[name] = demand
		}
	}
	for name, s := range shared {
		inUse := s.wanted == s.live || s.owner == "" || before[name].InUse
		if (s.owner != "" || s.wanted != s.live) && (inUse || !s.losesVersion) {
			requirements[name] = crdRequirement{s.wanted, inUse, s.owner}
		}
	}
	return requirements
}

// requirementsAfter returns what to tell the others after a complete apply.
func requirementsAfter(shared map[string]sharedCRD) map[string]crdRequirement {
	requirements := map[string]crdRequirement{}
	for name, s := range shared {
		if s.owner != "" {
			requirements[name] = crdRequirement{s.wanted, true, s.owner}
		}
	}
	return requirements
}

func labelWarnings(shared map[string]sharedCRD) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		if s := shared[name]; s.owner != "" && s.missingLabels != nil {
			warnings = append(warnings, fmt.Sprintf("the CRD %s, which %s applies, lacks the label %s",
				name, s.owner, strings.Join(s.missingLabels, ", ")))
		}
	}
	return warnings
}

func missingContractLabels(live, desired map[string]string) (missing []string) {
	for _, key := range slices.Sorted(maps.Keys(desired)) {
		if strings.HasPrefix(key, "cluster.x-k8s.io/v1") && live[key] != desired[key] {
			missing = append(missing, key+"="+desired[key])
		}
	}
	return missing
}

func checkSharedCRDs(shared map[string]sharedCRD) error {
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		if err := shared[name].check(); err != nil {
			return err
		}
	}
	return nil
}

func digestOf(crd render.Component) (string, error) {
	obj, err := crd.Object()
	if err != nil {
		return "", err
	}
	return crdDigest(obj)
}

// crdDigest covers what makes two CRDs equal: the spec, but for whose webhook converts, since each release
// names its own.
func crdDigest(obj *unstructured.Unstructured) (string, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd); err != nil {
		return "", err
	}
	apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&crd.Spec)
	if webhook := crd.Spec.Conversion.Webhook; webhook != nil {
		webhook.ClientConfig = nil
	}
	data, err := json.Marshal(crd.Spec)
	return fmt.Sprintf("%.8x", sha256.Sum256(data)), err
}
