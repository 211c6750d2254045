package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/controllers/dns/pdns"
	"github.com/settle/settle/internal/controllers/dns/pdns/pdnstest"
	"github.com/settle/settle/internal/controllers/dns/protocol"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/settletest"
)

func addDNS(a *app) {
	a.addController(dnsReplicator())
	a.addController(dnsAgent())
}

func TestDNSSettingsAreCheckedBeforeAnyClusterIsContacted(t *testing.T) {
	for _, c := range []struct{ line, url, key, keyFile, message string }{
		{line: "dns-agent", message: "set PDNS_API_KEY, or PDNS_API_KEY_FILE"},
		{line: "dns-agent", keyFile: "nope", message: "reading the API key: open nope"},
		{line: "dns-agent", key: "two\nlines", message: "must be one line"},
		{line: "dns-agent", key: "k", url: "127.0.0.1:8081", message: "must look like http://"},
		{line: "dns-agent --pdns-account=", key: "k", message: "1 to 40 characters"},
		{line: "dns-agent --downstream-kubeconfig x", key: "k", message: "a process of its own"},
		{line: "dns-replicator --downstream-kubeconfig nope", message: "--downstream-kubeconfig: reading the kubeconfig"},
		{line: "dns-agent --dns-max-entries 0", key: "k", message: "must be at least 1"},
		{line: "dns-replicator --cluster-name=", message: "--cluster-name must not be empty"},
		{line: "dns-replicator --dns-resolver 127.0.0.1:x", message: `--dns-resolver: "127.0.0.1:x" is not`},
		{line: "dns-replicator --dns-accounting-namespace A.b", message: "--dns-accounting-namespace: "},
	} {
		t.Setenv("PDNS_API_URL", c.url)
		t.Setenv("PDNS_API_KEY", c.key)
		t.Setenv("PDNS_API_KEY_FILE", c.keyFile)
		invokeWith(t.Context(), addDNS, "", strings.Fields("run --kubeconfig none "+c.line)...).expectFailure(t, c.message)
	}
}

func TestBothDNSControllersShareTheirCRDs(t *testing.T) {
	for _, line := range []string{"crds dns-agent", "crds dns-replicator", "crds dns-agent dns-replicator"} {
		got := invokeWith(t.Context(), addDNS, "", strings.Fields(line)...)
		if n := strings.Count(got.stdout, "kind: CustomResourceDefinition"); n != 4 {
			t.Errorf("%s printed %d CRDs, want 4: %s", line, n, got.stderr)
		}
	}
}

func TestHandoverMovesTheZonesOfOneCluster(t *testing.T) {
	server, c := pdnstest.Start(t), settletest.Start(t, settletest.Options{})
	t.Setenv("PDNS_API_URL", server.URL)
	t.Setenv("PDNS_API_KEY", pdnstest.Key)
	zones, err := connectPowerDNS(pdns.DefaultAccount)
	if err != nil {
		t.Fatal(err)
	}
	for domain, cluster := range map[string]types.UID{
		"a.test": "former", "b.test": "former", "c.test": "former", "other.test": "other",
	} {
		if _, err := zones.Create(t.Context(), cluster, domain, records.Apex(domain, []string{"ns.test"})); err != nil {
			t.Fatal(err)
		}
	}
	handover := func(args ...string) invocation {
		add := func(a *app) { a.addCommand(a.dnsCommand()) }
		return invokeWith(t.Context(), add, "", append([]string{"dns", "handover", "--kubeconfig", c.Kubeconfig}, args...)...)
	}
	rebuilt, err := protocol.ClusterUID(t.Context(), c.Client)
	if err != nil {
		t.Fatal(err)
	}
	handover().expectFailure(t, "former  3 zones, such as a.test")
	handover("--from", "typo").expectFailure(t, `no zone belongs to the cluster "typo"`)
	handover("--from", string(rebuilt)).expectFailure(t, "names the cluster of the kubeconfig")
	handover("--from", "former", "a.test", "other.test").expectFailure(t, "other.test is not a zone of the cluster former")
	if got := handover("--from", "former", "B.test."); got.code != exitOK || got.stdout != "b.test\n" {
		t.Errorf("for one zone: %+v", got)
	}
	if got := handover("--from", "former"); got.code != exitOK || got.stdout != "a.test\nc.test\n" {
		t.Errorf("for the rest: %+v", got)
	}
	served, err := zones.DomainsByCluster(t.Context(), rebuilt, func(string) bool { return true })
	diff := cmp.Diff(map[types.UID][]string{rebuilt: {"a.test", "b.test", "c.test"}, "other": {"other.test"}}, served)
	if err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
