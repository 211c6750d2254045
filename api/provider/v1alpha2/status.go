package v1alpha2

import "github.com/settle/settle/converge"

// ProviderStatus is the status of every provider kind.
type ProviderStatus struct {
	converge.Status `json:",inline"`

	// Contract is the Cluster API contract of the installed version, such as v1beta2.
	// +optional
	Contract string `json:"contract,omitempty"`
	// InstalledVersion is the version whose components were last applied in full.
	// +optional
	InstalledVersion string `json:"installedVersion,omitempty"`
}

// The conditions of a provider, besides those of package converge.
const (
	ConditionPreflight = "PreflightCheckPassed"
	ConditionInstalled = "ProviderInstalled"
	// ConditionUpgraded is absent until the version first changes.
	ConditionUpgraded = "ProviderUpgraded"
)

// The reasons of [ConditionPreflight].
const (
	ReasonPreflightPassed    = "PreflightChecksPassed"
	ReasonVersionFormat      = "IncorrectVersionFormat"
	ReasonDowngrade          = "UnsupportedProviderDowngradeReason"
	ReasonCoreName           = "IncorrectCoreProviderNameReason"
	ReasonFetchConfig        = "FetchConfigValidationError"
	ReasonSecretMissing      = "ConfigSecretNotFound"
	ReasonSecretUnreadable   = "ConfigSecretUnreadable"
	ReasonInvalidGitHubToken = "InvalidGithubTokenError"
	ReasonMoreThanOne        = "MoreThanOneExists"
	ReasonWaitingForCore     = "WaitingForCoreProviderReady"
)

// The reasons of [ConditionInstalled].
const (
	ReasonInstalled     = "ProviderInstalled"
	ReasonFetch         = "ComponentsFetchError"
	ReasonIncompatible  = "CAPIVersionIncompatibility"
	ReasonCustomization = "ComponentsCustomizationError"
	ReasonPatch         = "ComponentsPatchError"
	ReasonImageOverride = "ComponentsImageOverrideError"
	ReasonInstallFailed = "InstallFailed"
	ReasonDeletion      = "OldComponentsDeletionError"
	ReasonHashNotStored = "FailedToUpdateProvidersHash"

	// ReasonInUse is that of Ready while a deletion waits for objects of the provider's CRDs.
	ReasonInUse = "ProviderInUse"
)

// The reasons of [ConditionUpgraded].
const (
	ReasonUpgraded      = "ProviderUpgraded"
	ReasonUpgradeFailed = "ComponentsUpgradeError"
)

// The reasons for which a change is still under way, in [ConditionInstalled] or [ConditionUpgraded].
const (
	ReasonStoppingPods = "StoppingOldPods"
	ReasonSharedCRD    = "WaitingForSharedCRD"
	ReasonReplacing    = "ReplacingComponents"
)

// The reasons of Ready, besides a Deployment's own and those of a failed condition.
const (
	ReasonAvailable            = "DeploymentAvailable"
	ReasonNoAvailableCondition = "NoDeploymentAvailableConditionReason"
	ReasonRollingOut           = "RollingOut"
	ReasonScaledToZero         = "ScaledToZero"
)
