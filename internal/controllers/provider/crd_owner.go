package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/apply"
	"github.com/settle/settle/internal/controllers/provider/render"
	"github.com/settle/settle/internal/kube/objects"
)

// publishRequirements finds the shared CRDs, and tells the other providers what we want of them.
func (in installer) publishRequirements(ctx context.Context) (map[string]sharedCRD, error) {
	shared, err := in.sharedCRDs(ctx, in.result, in.changing)
	if err != nil {
		return nil, err
	}
	sharedCRDsRecord.set(in.provider, requirementsFor(shared, in.result, sharedCRDsRecord.get(in.provider)))
	return shared, in.pass.Patch(ctx, in.provider)
}

// sharedCRDs finds them among the components. A provider that is at rest, and applies all its CRDs, reads no peers.
func (v clusterView) sharedCRDs(
	ctx context.Context, result *render.Result, changing bool,
) (map[string]sharedCRD, error) {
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

func (v clusterView) sharedCRD(
	ctx context.Context, c render.Component, changing bool,
) (s sharedCRD, isShared bool, _ error) {
	named := objects.Unstructured(crdKind)
	named.SetName(c.Name)
	live, err := v.read(ctx, named)
	ours := live == nil || v.isOurs(live)
	if err != nil || ours && !changing {
		return s, false, err
	}
	s.name = c.Name
	s.peers, err = v.peers()
	if err == nil && !ours {
		s.owner, s.abandoned, err = v.ownerOf(ctx, live, s.peers)
	} else if last := sharedCRDsRecord.get(v.provider)[c.Name].Owner; live == nil && mayRestore(s.peers[last], c.ID) {
		s.owner = last // or a change that was refused would get through while the CRD is missing
	}
	isUsed := func(p peer) bool { return p.requirements[c.Name].InUse }
	if err != nil || s.owner == "" && !slices.ContainsFunc(slices.Collect(maps.Values(s.peers)), isUsed) {
		return s, false, err
	}
	desired, err := c.Object()
	if err == nil {
		s.wanted, err = crdDigest(desired)
	}
	if err == nil && live != nil {
		s.live, err = crdDigest(live)
		s.missingLabels = missingContractLabels(live.GetLabels(), desired.GetLabels())
		s.losesVersion = len(droppedVersions(live, desired)) > 0
	}
	return s, true, err
}

func (v clusterView) isOurs(crd *unstructured.Unstructured) bool {
	return crd.GetLabels()[providerLabel] == api.ManifestLabel(v.provider) ||
		crd.GetLabels()[apply.OwnerLabel] == ownerLabelOf(v.provider)
}

// mayRestore reports whether a provider has applied a CRD, or has lost the receipts that would tell.
func mayRestore(p peer, crd render.ID) bool {
	if p.Provider == nil || p.GetDeletionTimestamp() != nil {
		return false
	}
	receipts := p.GetStatus().Receipts
	return len(receipts) == 0 || slices.ContainsFunc(receipts, func(r apply.Receipt) bool { return idOf(r) == crd })
}

// ownerOf returns the label of the provider that another's CRD belongs to, or "" if that one has let it go.
func (v clusterView) ownerOf(ctx context.Context, crd *unstructured.Unstructured, peers map[string]peer,
) (owner string, abandoned bool, _ error) {
	label, applied := crd.GetLabels()[providerLabel], crd.GetLabels()[apply.OwnerLabel] != ""
	p, exists := peers[label]
	_, ships := p.requirements[crd.GetName()]
	switch {
	case p.planned && !ships, label == "" && !applied:
		return "", false, nil
	case label == "":
		return "unknown", false, nil // its owner is about to repair the label
	case exists && !applied &&
		(render.IsHash(p.GetAnnotations()[api.AppliedHashAnnotation]) || p.GetDeletionTimestamp() != nil):
		return "", false, nil
	case exists && (applied || wasInstalled(p)):
		return label, false, nil
	}
	// clusterctl may have installed it, or it was deleted with --cascade=orphan.
	var deployments appsv1.DeploymentList
	err := v.live.List(ctx, &deployments, client.MatchingLabels{providerLabel: label}, client.UnsafeDisableDeepCopy)
	runs := slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool { return d.DeletionTimestamp == nil })
	if runs || applied {
		return label, !runs, err
	}
	return "", false, err
}
