package provider

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/settle/settle/api/provider/v1alpha2"
	"github.com/settle/settle/converge"
)

// stalled makes a condition False until an input changes.
func stalled(condition, reason, format string, args ...any) error {
	return converge.WithCondition(condition, converge.Stalled(reason, format, args...))
}

// waiting makes a condition False until others have done their part.
func waiting(condition, reason, format string, args ...any) error {
	return converge.WithCondition(condition, converge.Waiting(reason, format, args...))
}

// failed makes a condition False with this reason, whichever err has. It returns nil for nil.
func failed(condition, reason string, err error) error {
	return converge.WithCondition(condition, converge.WithReason(reason, err))
}

// installStep returns the condition and the reason for a failure to apply components.
func installStep(provider api.Provider) (condition, reason string) {
	if upgrading(provider) {
		return api.ConditionUpgraded, api.ReasonUpgradeFailed
	}
	return api.ConditionInstalled, api.ReasonInstallFailed
}

func upgrading(provider api.Provider) bool {
	installed := provider.GetStatus().InstalledVersion
	return installed != "" && installed != provider.GetSpec().Version
}

// clearInstallFailure forgets an earlier pass's failure to fetch or render.
func clearInstallFailure(provider api.Provider) {
	switch status := provider.GetStatus(); {
	case !meta.IsStatusConditionFalse(status.Conditions, api.ConditionInstalled):
	case status.InstalledVersion == "":
		meta.RemoveStatusCondition(&status.Conditions, api.ConditionInstalled)
	default:
		setPassed(provider, api.ConditionInstalled, api.ReasonInstalled, "")
	}
}

// setInstalled records a complete apply.
func setInstalled(provider api.Provider, contract, warnings string) {
	status := provider.GetStatus()
	if !isRollingBack(provider) &&
		(upgrading(provider) || meta.IsStatusConditionTrue(status.Conditions, api.ConditionUpgraded)) {
		setPassed(provider, api.ConditionUpgraded, api.ReasonUpgraded, "")
	} else {
		meta.RemoveStatusCondition(&status.Conditions, api.ConditionUpgraded) // an upgrade was called off
	}
	setPassed(provider, api.ConditionInstalled, api.ReasonInstalled, warnings)
	status.InstalledVersion, status.Contract = provider.GetSpec().Version, contract
}

func setPassed(provider api.Provider, condition, reason, message string) {
	converge.SetCondition(provider, condition, metav1.ConditionTrue, reason, message)
}
