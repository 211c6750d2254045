package system_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	miekg "github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/settletest"
)

// restoreLimit is how long controllers may take to follow a restore of etcd.
const restoreLimit = 2 * time.Minute

// rollBack puts the etcd of each cluster back to a snapshot, in random order, while
// the controllers run. Afterwards the users want what they did before.
func (s *storm) rollBack() {
	clusters := s.clusters()
	s.schedule.Shuffle(len(clusters), func(i, j int) { clusters[i], clusters[j] = clusters[j], clusters[i] })
	for _, c := range clusters {
		s.loseChanges(c)
	}
}

func (s *storm) loseChanges(c *settletest.Cluster) {
	dns := s.users[1].(*dnsUser)
	const address = "spec: {dnsZoneRef: {name: main}, recordType: A, records: [{name: %s, a: {content: %s}}]}"
	setWWW := func(value string) {
		s.patch(dns.set("main", "www"), address, "www", value)
		s.await(func() error { return s.pdns.Serves("www.main.test", miekg.TypeA, value) })
	}
	var restore func(testing.TB)
	if c == s.tenant {
		// The shared cluster and PowerDNS keep what the tenant loses.
		restore = c.Snapshot(s.t)
		s.create(dns.set("main", "lost"), address, "lost", "203.0.113.4")
		s.await(func() error { return s.pdns.Serves("lost.main.test", miekg.TypeA, "203.0.113.4") })
		setWWW("203.0.113.3")
	} else {
		// The shared cluster loses what the tenant keeps.
		setWWW("203.0.113.3")
		restore = c.Snapshot(s.t)
		setWWW(dns.zones["main"]["www"].value)
	}
	restore(s.t)
	restored := time.Now()
	if c == s.tenant {
		s.collectGarbage()
	}
	s.await(func() error {
		want := dns.zones["main"]["www"].value
		www, err := dns.copyOf(dns.set("main", "www")).get()
		return errors.Join(err, equal("the copy of www has "+want, strings.Contains(fmt.Sprint(www.Object["spec"]), want+"]"),
			true),
			dns.copyOf(dns.set("main", "lost")).exists(false), s.check())
	})
	took := time.Since(restored)
	s.t.Logf("%v after a restore of the %s cluster's etcd, the controllers had converged",
		took.Round(time.Second), either(c == s.tenant, "tenant", "shared"))
	if took > restoreLimit {
		s.t.Errorf("that is more than %v", restoreLimit)
	}
}

// backedUp returns Settle's objects in the tenant cluster, with their children and the Secrets and ConfigMaps
// that they read. ClusterGuards are not among them: beside another, one that is absent counts as deleted, and
// its pauses are lifted.
func (w *world) backedUp() []ref {
	restorable := slices.DeleteFunc(ownKinds(), func(kind string) bool { return kind == "ClusterGuard" })
	refs := w.list(append(restorable,
		"DNSZoneClass", "CloudProfile", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ResourceQuota")...)
	for _, r := range w.list("Secret", "ConfigMap", "ServiceAccount", "Deployment") {
		if r.namespace == garden || r.namespace == capiNamespace {
			refs = append(refs, r)
		}
	}
	return refs
}

// traces are the marks with which DNS and cloud profiles wait for the rest of a restore.
var traces = regexp.MustCompile(
	`    settle.dev/upstream-restored: "true"\n|"found":"\*",|    GracePeriod:\n(      .*\n)+`)

// withoutTraces drops from a world's state what a restore of objects leaves different.
func withoutTraces(state map[string]string) map[string]string {
	for key, text := range state {
		state[key] = traces.ReplaceAllString(text, "")
	}
	delete(state, "tenant: DNSZoneDiscovery shop/main")              // it asks again, and hears today's records
	delete(state, "tenant: ConfigMap capi-system/addon-demo-v0.1.0") // a download does not get its owner back
	return state
}

// offerUsedVersions brings back the tags that Shoots run. A ManagedCloudProfile may be restored before its
// CloudProfile, and a version that only the latter had would then have no source.
func (w *world) offerUsedVersions() {
	profiles := w.users[0].(*profileUser)
	missing := sets.New(slices.Collect(maps.Values(profiles.shoots))...).Difference(profiles.tags)
	for version := range missing {
		profiles.toggleTag(version)
	}
	if len(missing) > 0 {
		w.settle()
	}
}

// restoreObjects loses those objects while nothing runs, and brings them back as a backup tool does,
// while the controllers run: in random order, with new UIDs, and without status, owners or managedFields.
func (s *storm) restoreObjects() {
	s.stop(s.pods)
	s.collector.Kill()
	backup := s.backedUp()
	for _, r := range backup {
		s.patch(r, "metadata: {finalizers: null}")
		s.delete(r)
	}
	s.collectGarbage()

	// docs/dns.md asks for the replicator to stay down until the restore has begun.
	start := func(replicators bool) {
		for _, p := range s.pods {
			if p.stopped && (p.controller == "dns-replicator") == replicators {
				p.start(s.t)
			}
		}
	}
	start(false)
	s.each(s.running(), (*pod).ready)
	s.schedule.Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	for _, r := range backup {
		obj := r.listed
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		obj.SetManagedFields(nil)
		delete(obj.Object, "status")
		// A controller may have made a child again, which the tool then leaves alone.
		s.insist(func() error { return client.IgnoreAlreadyExists(s.tenant.Client.Create(s.t.Context(), obj)) })
		if slices.Contains([]string{"DNSZone", "DNSRecordSet"}, r.kind) {
			start(true)
		}
		time.Sleep(time.Duration(s.schedule.Int64N(int64(pollInterval / 5))))
	}
	s.t.Logf("%d objects were restored in random order", len(backup))
}
