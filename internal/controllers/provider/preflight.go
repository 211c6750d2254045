package provider

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/provider/release"
)

const (
	coreName = "cluster-api"
	// maxMinorSkip is how far Cluster API's own providers may rise at once, from skipLimitSince on.
	maxMinorSkip = 3
)

var skipLimitSince = version.MajorMinor(1, 10)

// checkSpec makes the checks that need only the provider.
func checkSpec(provider api.Provider) error {
	spec := provider.GetSpec()
	if spec.Version != "" {
		if _, err := version.ParseSemantic(spec.Version); err != nil {
			return stalled(api.ConditionPreflight, api.ReasonVersionFormat,
				"spec.version is %q, which is not a version like v1.2.3", spec.Version)
		}
		if from := oldestVersion(provider); seriesFalls(from, spec.Version) {
			return stalled(api.ConditionPreflight, api.ReasonDowngrade,
				"cannot go down from %s to %s: only the patch version may fall%s", from, spec.Version, oldestVersionHint(provider))
		}
	}
	if provider.ProviderKind() == api.Core && provider.GetName() != coreName {
		return stalled(api.ConditionPreflight, api.ReasonCoreName, "a CoreProvider must be named %s", coreName)
	}
	if from := spec.FetchConfig; from != nil {
		given := []bool{from.URL != "", from.Selector != nil, from.OCI != ""}
		if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) > 1 {
			return stalled(api.ConditionPreflight, api.ReasonFetchConfig,
				"spec.fetchConfig must have only one of url, selector and oci")
		}
	}
	return nil
}

func series(v *version.Version) *version.Version { return version.MajorMinor(v.Major(), v.Minor()) }

func seriesFalls(from, to string) bool {
	a, errA := version.ParseSemantic(from)
	b, errB := version.ParseSemantic(to)
	return errA == nil && errB == nil && series(b).LessThan(series(a))
}

// oldestVersionHint is for a manifest that was exported from another cluster.
func oldestVersionHint(provider api.Provider) string {
	if provider.GetStatus().InstalledVersion != "" {
		return ""
	}
	return fmt.Sprintf("; if that version was never installed here, remove the annotation %s", oldestVersionRecord)
}

// isRollingBack reports whether the provider goes back from an upgrade that never became Ready, or was not
// even complete.
func isRollingBack(provider api.Provider) bool {
	installed, to := provider.GetStatus().InstalledVersion, provider.GetSpec().Version
	return seriesFalls(installed, to) || seriesFalls(changeRecord.get(provider).Version, to) && !seriesFalls(to, installed)
}

// needsCoreContract reports whether the provider is yet to be installed, or to choose a version. An upgrade has
// checks of its own.
func needsCoreContract(provider api.Provider) bool {
	return provider.ProviderKind() != api.Core &&
		(provider.GetSpec().Version == "" || provider.GetStatus().InstalledVersion == "")
}

// requiredContract returns the core's, or "" if none constrains the provider.
func requiredContract(ctx context.Context, reader client.Reader, provider api.Provider) (string, error) {
	if !needsCoreContract(provider) {
		return "", nil
	}
	cores, err := listProviders(ctx, reader, api.Core)
	for _, core := range cores {
		if contract := core.GetStatus().Contract; contract != "" {
			return contract, nil
		}
	}
	return "", err
}

func incompatible(version, contract, core string) error {
	return stalled(api.ConditionInstalled, api.ReasonIncompatible,
		"version %s has the contract %s, and the core provider only %s; upgrade the core first, or choose an older version",
		version, contract, core)
}

// checkPeers refuses a second install of one provider, and has the others wait for the core.
func checkPeers(ctx context.Context, reader client.Reader, provider api.Provider) error {
	kind := provider.ProviderKind()
	peers, err := listProviders(ctx, reader, kind)
	if err != nil {
		return err
	}
	for _, peer := range peers {
		if !same(peer, provider) && (kind == api.Core || peer.GetName() == provider.GetName()) {
			return stalled(api.ConditionPreflight, api.ReasonMoreThanOne,
				"%s exists too, and a cluster can have only one; delete either", describe(peer))
		}
	}
	if kind == api.Core {
		return nil
	}
	cores, err := listProviders(ctx, reader, api.Core)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(cores, letsOthersChange) {
		return waiting(api.ConditionPreflight, api.ReasonWaitingForCore, "waiting for a CoreProvider to be Ready")
	}
	return nil
}

// letsOthersChange also holds for a core that is paused, or that waits for another provider to update a CRD.
func letsOthersChange(core api.Provider) bool {
	ready := meta.FindStatusCondition(core.GetStatus().Conditions, converge.ConditionReady)
	return ready != nil && (ready.Status == metav1.ConditionTrue || ready.Reason == api.ReasonSharedCRD) ||
		isPaused(core) && wasInstalled(core)
}

// checkUpgrade checks a change of version against the installed one and the other providers' contracts.
func checkUpgrade(ctx context.Context, reader client.Reader, provider api.Provider, contract string) error {
	if !upgrading(provider) || isRollingBack(provider) {
		return nil
	}
	peers, err := listProviders(ctx, reader, api.Kinds...)
	if err != nil {
		return err
	}
	if err := upgradeObstacle(provider, contract, peers); err != nil {
		return stalled(api.ConditionUpgraded, api.ReasonUpgradeFailed, "cannot go from %s to %s: %w",
			provider.GetStatus().InstalledVersion, provider.GetSpec().Version, err)
	}
	return nil
}

func upgradeObstacle(provider api.Provider, contract string, peers []api.Provider) error {
	kind := provider.ProviderKind()
	if kind == api.Core && contract != release.CurrentContract {
		return fmt.Errorf("the core provider must reach the contract %s, but that version has %s",
			release.CurrentContract, contract)
	}
	for _, peer := range peers {
		switch theirs := peer.GetStatus().Contract; {
		case same(peer, provider), theirs == "": // not installed
		case peer.ProviderKind() == api.Core && upgrading(peer) && sharedCRDsRecord.get(peer) != nil:
			// It may be waiting for us to agree on a CRD. We wait for it afterwards.
		case peer.ProviderKind() == api.Core && theirs != release.CurrentContract, !release.Supported(theirs):
			return fmt.Errorf("%s has the contract %s; upgrade it first", describe(peer), theirs)
		}
	}
	builtIn := kind == api.Core || provider.GetName() == "kubeadm" && (kind == api.Bootstrap || kind == api.ControlPlane)
	from, err := version.ParseSemantic(provider.GetStatus().InstalledVersion)
	if builtIn && err == nil && series(from).AtLeast(skipLimitSince) {
		to := version.MustParseSemantic(provider.GetSpec().Version)
		if to.Major() == from.Major() && to.Minor() > from.Minor()+maxMinorSkip {
			return fmt.Errorf("it may rise by at most %d minor versions at once; go to v%d.%d first",
				maxMinorSkip, from.Major(), from.Minor()+maxMinorSkip)
		}
	}
	return nil
}

func listProviders(ctx context.Context, reader client.Reader, kinds ...*api.Kind) ([]api.Provider, error) {
	var all []api.Provider
	for _, kind := range kinds {
		list := kind.NewList()
		if err := reader.List(ctx, list); err != nil {
			return nil, fmt.Errorf("listing %ss: %w", kind.Name, err)
		}
		if err := meta.EachListItem(list, func(item runtime.Object) error {
			all = append(all, item.(api.Provider))
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func isPaused(provider api.Provider) bool {
	_, paused := provider.GetAnnotations()[api.PausedAnnotation]
	return paused
}

func same(a, b api.Provider) bool { return describe(a) == describe(b) }

func describe(provider api.Provider) string {
	return provider.ProviderKind().Name + " " + client.ObjectKeyFromObject(provider).String()
}
