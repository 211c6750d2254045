package system_test

import (
	"fmt"

	"github.com/settle/settle/settletest"
)

const (
	release          = "settle"
	releaseNamespace = "settle"
)

// values enable every controller.
func (w *world) values() string {
	return fmt.Sprintf(`
image: {repository: registry.example.com/settle}
controllers:
  cloud-profiles: {enabled: true}
  dns-replicator: {enabled: true}
  dns-agent:
    enabled: true
    env:
      - {name: PDNS_API_URL, value: %q}
      - {name: PDNS_API_KEY, valueFrom: {secretKeyRef: {name: powerdns, key: key}}}
  guards: {enabled: true}
  providers: {enabled: true, secretNamespaces: [%s]}
defaults:
  args: [--poll-interval=%v, "--dns-resolver=%s"]
`, w.pdns.URL, capiNamespace, pollInterval, w.pdns.DNSAddress())
}

// install installs or upgrades a release, with settings as for --set.
func (w *world) install(c *settletest.Cluster, name string, settings ...string) {
	w.t.Helper()
	args := []string{"upgrade", "--install", name, chart, "--values", writeFile(w.t, "values.yaml", w.values())}
	for _, setting := range settings {
		args = append(args, "--set", setting)
	}
	w.helm(c, args...)
}

func (w *world) helm(c *settletest.Cluster, args ...string) {
	w.t.Helper()
	run(w.t, "helm", append(args, "--kubeconfig", c.Kubeconfig, "--namespace", releaseNamespace)...)
}

// installApart follows "Managing another cluster" in docs/deploy.md. Every pod is
// in the shared cluster, and all but the agent's manage the tenant's.
func (w *world) installApart() {
	w.t.Helper()
	const downstream = "controllers.dns-replicator.downstreamKubeconfig.secretName=downstream"
	store := func(secret string, c *settletest.Cluster, account string) {
		w.create(w.in(w.shared, "Secret", releaseNamespace, secret), "stringData: {kubeconfig: %q}",
			kubeconfigFor(w.t, w.account(c, account).Config))
	}
	w.install(w.tenant, release, "workloads=false", "controllers.dns-agent.enabled=false", downstream)
	settings := []string{"dnsTenants={one}", downstream}
	for _, name := range controllers {
		if name != "dns-agent" {
			store(name, w.tenant, release+"-"+name)
			settings = append(settings, fmt.Sprintf("controllers.%s.kubeconfig.secretName=%[1]s", name))
		}
	}
	w.install(w.shared, release, settings...)
	store("downstream", w.shared, release+"-dns-tenant-one")
}
