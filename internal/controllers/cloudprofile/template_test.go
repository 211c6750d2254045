package cloudprofile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/remote/oci/ocitest"
	"github.com/settle/settle/settletest"
)

// expectUpdate waits until Gardener refuses a Shoot's move to a version with this text, or admits it if that is empty.
func (b *bed) expectUpdate(shoot *gardenv1beta1.Shoot, version, refusal string) {
	b.t.Helper()
	patch := `[{"op": "replace", "path": "/spec/provider/workers/0/machine/image/version", "value": "` + version + `"}]`
	settletest.Eventually(b.t, func() error {
		err := b.cluster.Client.Patch(b.t.Context(), shoot.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(patch)),
			client.DryRunAll)
		if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
			return fmt.Errorf("the update of %s gives %v, want %q", shoot.Name, fmt.Sprint(err), refusal)
		}
		return nil
	})
}

func TestPoolsKeepWhatTheyNeedAndATemplateLetsThemMove(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, time.Hour), startRegistry(t, ocitest.Options{}, "1.0.0")
	must(t, registry.PushImage(repository, "1.1.0", ocitest.Image{Architecture: "amd64", FeatureSet: "_usi"}))
	const gVisor = "containerRuntimes: [{type: gvisor}]"
	m := b.metalProfile(registry.Repository(repository))
	b.withBase(`machineImages: [{name: ` + image + `, versions: [{version: 1.0.0, cri: [{name: containerd, ` +
		gVisor + `}],
		inPlaceUpdates: {supported: true}}]}]`)(m)
	b.run(m, "1.0.0", "1.1.0")
	shootWith := func(name, pool string) *gardenv1beta1.Shoot {
		shoot := b.newShoot(&m.Spec.CloudProfile, name, "cloudProfileName: "+b.name, "1.33.5", "1.0.0")
		shoot.Pool = pool
		return shoot.Apply(t, b.cluster)
	}
	sandboxed := shootWith("sandboxed", "cri: {name: containerd, "+gVisor+"}")
	inPlace := shootWith("in-place", "updateStrategy: AutoInPlaceUpdate")
	b.expectUpdate(sandboxed, "1.1.0", "gvisor")
	b.expectUpdate(inPlace, "1.1.0", "in-place")
	b.expectWarning("the runtime gvisor", "inPlaceUpdates.minVersionForUpdate")

	b.expectSeries(image+" 1.0.0", image+" 1.0.0 unclassified: 2")
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfile.MachineImages = nil })
	b.expectWarning("gvisor in 1.0.0, in-place updates in 1.0.0")
	kept := b.profile().Spec.MachineImages[0].Versions[0]
	if len(kept.CRI[0].ContainerRuntimes) != 1 || kept.InPlaceUpdates == nil || !kept.InPlaceUpdates.Supported {
		t.Errorf("1.0.0 has lost what its Shoots need: %+v", kept)
	}

	b.edit(func(m *v1alpha1.ManagedCloudProfile) {
		m.Spec.MachineImageUpdates[0].VersionTemplate = &v1alpha1.VersionTemplate{
			CRI:            kept.CRI,
			InPlaceUpdates: &v1alpha1.InPlaceUpdatesTemplate{Supported: new(true), MinVersionForUpdate: new("1.0.0")},
		}
	})
	b.expectReady("1.0.0", "1.1.0")
	b.expectUpdate(sandboxed, "1.1.0", "")
	b.expectUpdate(inPlace, "1.1.0", "")
	b.expectWarning()
	eventually(b, "logged", true, func() bool {
		return strings.Contains(b.Logs(), image+" 1.1.0 has changed in cri, inPlaceUpdates")
	})
	b.expectRest(requestsTo(registry))
}

// expectWarning waits until the condition mentions all of these, or is absent if there are none.
func (b *bed) expectWarning(mentions ...string) {
	b.t.Helper()
	settletest.Eventually(b.t, func() error {
		got := b.condition(v1alpha1.ConditionWarning).Message
		ok := (got == "") == (len(mentions) == 0)
		for _, mention := range mentions {
			ok = ok && strings.Contains(got, mention)
		}
		if !ok {
			return fmt.Errorf("the warning is %q, want %q", got, mentions)
		}
		return nil
	})
}

func TestDeclaredLabelsAndAnnotations(t *testing.T) {
	t.Parallel()
	b, registry := newBed(t, time.Hour), startRegistry(t, ocitest.Options{}, "1.0.0")
	m := b.metalProfile(registry.Repository(repository))
	m.Spec.CloudProfileMetadata = v1alpha1.Metadata{
		Labels: map[string]string{"tier": "gold"}, Annotations: map[string]string{"team": "metal"},
	}
	metadata := func() string {
		profile := b.profile()
		return fmt.Sprintf("%q", []string{profile.Labels["tier"], profile.Annotations["team"], profile.Labels["other"]})
	}
	b.run(m, "1.0.0")
	b.editByHand(func(profile *gardenv1beta1.CloudProfile) {
		metav1.SetMetaDataLabel(&profile.ObjectMeta, "tier", "lead")
		metav1.SetMetaDataLabel(&profile.ObjectMeta, "other", "theirs")
	})
	eventually(b, "the metadata", `["gold" "metal" "theirs"]`, metadata)
	b.expectInSync()

	m = b.managed()
	m.Spec.CloudProfileMetadata.Labels = nil
	if plan := b.plan(m); fmt.Sprint(plan.Live.GetLabels(), plan.Desired.GetLabels()) != "map[tier:gold] map[]" {
		t.Errorf("the plan goes from %v to %v, want it to drop tier", plan.Live.GetLabels(), plan.Desired.GetLabels())
	}
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfileMetadata.Labels = nil })
	eventually(b, "the metadata", `["" "metal" "theirs"]`, metadata)

	// Helm 4 applies, and so still shares what the profile had before it moved in.
	shared := fmt.Appendf(nil, `{apiVersion: core.gardener.cloud/v1beta1, kind: CloudProfile, metadata: {name: %s, `+
		`annotations: {team: metal}}}`, m.Name)
	must(t, b.cluster.Client.Patch(t.Context(), b.profile(), client.RawPatch(types.ApplyPatchType, shared),
		client.FieldOwner("helm")))
	b.edit(func(m *v1alpha1.ManagedCloudProfile) { m.Spec.CloudProfileMetadata.Annotations = nil })
	eventually(b, "the metadata", `["" "" "theirs"]`, metadata)
	b.expectInSync()
	b.expectRest(requestsTo(registry))
}
