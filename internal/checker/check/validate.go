package check

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/internal/kube/manifest"
)

const crdKind = "CustomResourceDefinition"

func isCRD(d manifest.Document) bool { return d.GVK.Kind == crdKind }

func isWebhookConfiguration(d manifest.Document) bool {
	return d.GVK.Kind == "MutatingWebhookConfiguration" || d.GVK.Kind == "ValidatingWebhookConfiguration"
}

// Validate finds the mistakes that need no cluster.
func (o *Options) Validate() error {
	if len(o.Command) == 0 {
		return errors.New("no operator to check: give its command after --")
	}
	if _, err := exec.LookPath(o.Command[0]); err != nil {
		return fmt.Errorf("the operator cannot be run: %w", err)
	}
	return o.ValidateSettings()
}

// ValidateSettings is [Options.Validate] for an operator that is yet to be built.
func (o *Options) ValidateSettings() error {
	for _, name := range slices.Concat(o.Only, o.Skip) {
		if !slices.Contains(Provocations(), name) {
			return fmt.Errorf("there is no provocation %q; choose from %s", name, strings.Join(Provocations(), ", "))
		}
	}
	if len(o.UpgradeFrom) > 0 {
		if _, err := exec.LookPath(o.UpgradeFrom[0]); err != nil {
			return fmt.Errorf("--upgrade-from cannot be run: %w", err)
		}
	}
	if err := o.ValidateRoles(); err != nil {
		return err
	}
	switch {
	case !slices.ContainsFunc(o.Manifests, func(d manifest.Document) bool {
		return !isCRD(d) && !isWebhookConfiguration(d)
	}):
		return errors.New("no manifests for the operator to act on: give some with -f")
	case len(o.CRDs) > 0 && !slices.ContainsFunc(o.CRDs, isCRD):
		return fmt.Errorf("%s: --crds holds no CustomResourceDefinition", o.CRDs[0].File)
	case len(o.Webhooks) > 0 && !slices.ContainsFunc(o.Webhooks, isWebhookConfiguration):
		return fmt.Errorf("%s: --webhooks holds no MutatingWebhookConfiguration or ValidatingWebhookConfiguration",
			o.Webhooks[0].File)
	case o.Pokes != 0 && (o.Pokes < 10 || o.Pokes > 10_000):
		return fmt.Errorf("--pokes is %d, and must be from 10 to 10000", o.Pokes)
	case o.Patience < 0 || o.ConnectTimeout < 0 || o.Observe < 0 || o.Budget < 0:
		return errors.New("--patience, --connect-timeout, --observe and --budget cannot be negative")
	case o.WebhookPort < 0 || o.WebhookPort > 65535:
		return fmt.Errorf("--webhook-port %d is not a port", o.WebhookPort)
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("%q is not a valid name for a namespace", o.Namespace)
	}
	u, err := url.Parse(o.MetricsURL)
	if o.MetricsURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("--metrics-url must look like http://127.0.0.1:8080/metrics")
	}
	for _, d := range slices.Concat(o.Manifests, where(o.CRDs, isCRD), where(o.Webhooks, isWebhookConfiguration)) {
		if _, err := d.Unstructured(); err != nil {
			return err
		}
	}
	return nil
}
