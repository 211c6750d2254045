package policy

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/guard/capi"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/kube/objects"
)

const (
	probeName = "settle-probe"
	// probeAnnotation names the policy that a dry run is for. That policy, if it
	// reads a record, supplies one of its own. On a real request it means nothing.
	probeAnnotation = "settle.dev/probe"
	probeTarget     = "(request.?dryRun.orValue(false) ? " +
		"object.metadata.?annotations[?'" + probeAnnotation + "'].orValue('') : '')"
)

// ErrNoControlPlane means that there is nothing to try a policy on yet.
var ErrNoControlPlane = errors.New("there is no HostedControlPlane to try it on")

// A Target is where probes may be aimed.
type Target struct {
	// Namespace is any in which objects can be created.
	Namespace string
	// ControlPlane is a guarded HostedControlPlane with an infraID, if there is one.
	ControlPlane client.ObjectKey
	// Versions are those of Cluster API that may be served.
	Versions []string
}

type probe struct {
	request           func(ctx context.Context, p *converge.Pass, at Target, policy string) error
	needsControlPlane bool
	// expect tells the policy's refusal from a failure to evaluate it, which refuses too.
	expect string
}

// Prove sends a dry run that the policy must refuse, and returns nil if it does.
func (p Policy) Prove(ctx context.Context, pass *converge.Pass, at Target) error {
	if p.probe.needsControlPlane {
		if at.ControlPlane.Name == "" {
			return ErrNoControlPlane
		}
		at.Namespace = at.ControlPlane.Namespace
	}
	name := p.Definition.Name
	err := p.probe.request(ctx, pass, at, name)
	switch {
	case err == nil:
		return errors.New("it let a dry run pass")
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "'"+name+"'") &&
		strings.Contains(err.Error(), p.probe.expect):
		return nil
	default:
		return fmt.Errorf("its dry run failed: %w", err)
	}
}

// Fingerprint identifies the stored versions of a policy that has been applied.
func (p Policy) Fingerprint() string {
	sum := sha256.Sum256(fmt.Appendln(nil, p.Definition.UID, p.Definition.Generation, p.Binding.UID, p.Binding.Generation))
	return records.Value(fmt.Sprintf("%x", sum[:8]))
}

func probeObject(kind schema.GroupVersionKind, namespace, policy string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(kind)
	u.SetNamespace(namespace)
	u.SetName(probeName)
	u.SetAnnotations(map[string]string{probeAnnotation: policy})
	return u
}

// createHostedCluster sends no spec: the schema is checked before policies are,
// and what a spec needs differs between releases.
func createHostedCluster(ctx context.Context, p *converge.Pass, at Target, policy string) error {
	cluster := probeObject(hypershift.GroupVersion.WithKind(hypershift.ClusterKind), at.Namespace, policy)
	return p.Create(ctx, cluster, converge.DryRun)
}

func changeControlPlane(ctx context.Context, p *converge.Pass, at Target, policy string) error {
	var plane hypershift.HostedControlPlane
	if err := p.Live().Get(ctx, at.ControlPlane, &plane); err != nil {
		return err
	}
	objects.SetAnnotation(&plane, probeAnnotation, policy)
	plane.Spec.InfraID = probeName
	return p.Patch(ctx, &plane, converge.DryRun)
}

func createMachine(ctx context.Context, p *converge.Pass, at Target, policy string) (err error) {
	const infrastructure = "infrastructure." + capi.Group
	for _, version := range at.Versions {
		ref := map[string]any{"apiGroup": infrastructure, "kind": "Probe", "name": probeName}
		if version == capi.V1beta1 {
			ref = map[string]any{"apiVersion": infrastructure + "/" + capi.V1beta1, "kind": "Probe", "name": probeName}
		}
		machine := probeObject(capi.Kind(version, capi.Machine), at.Namespace, policy)
		machine.SetLabels(map[string]string{capi.DeploymentLabel: probeName})
		machine.Object["spec"] = map[string]any{
			"clusterName": probeName, "bootstrap": map[string]any{"dataSecretName": probeName}, "infrastructureRef": ref,
		}
		err = p.Create(ctx, machine, converge.DryRun)
		if !meta.IsNoMatchError(err) {
			break
		}
	}
	return err
}
