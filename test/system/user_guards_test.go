package system_test

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/settletest"
)

// Each of two guards is named after its namespace, and has a hosted cluster with the pool workers.
var (
	east = guardtest.Hosted{Namespace: "east", Name: "demo"}
	west = guardtest.Hosted{Namespace: "west", Name: "demo"}
	// restored comes and goes, and has lost its IDs each time.
	restored = guardtest.Hosted{Namespace: "west", Name: "restored"}

	memberKinds = []string{"MachineDeployment", "MachineSet", "MachineHealthCheck"}
)

// A guardUser also plays HyperShift. East's pool frozen is paused from beginning
// to end, and west's pool batch comes and goes.
type guardUser struct {
	*world
	paused, small         map[guardtest.Hosted]bool
	batch                 life
	hasRestored, hasQuota bool
}

type life int

const (
	absent life = iota
	present
	leaving
)

func (u *guardUser) guard(h guardtest.Hosted) ref { return u.ref("ClusterGuard", "", h.Namespace) }

func (u *guardUser) pool(h guardtest.Hosted, name string) ref {
	return u.ref("NodePool", h.Namespace, name)
}

func (u *guardUser) members(h guardtest.Hosted, pool string) (refs []ref) {
	for _, kind := range memberKinds {
		refs = append(refs, u.ref(kind, h.ControlPlaneNamespace(), pool))
	}
	return refs
}

func (u *guardUser) begin() {
	u.paused, u.small = map[guardtest.Hosted]bool{}, map[guardtest.Hosted]bool{}
	for _, h := range []guardtest.Hosted{east, west} {
		u.create(u.ref("Namespace", "", h.Namespace), "{}")
		u.create(u.ref("Namespace", "", h.ControlPlaneNamespace()), "{}")
		u.add(h.HostedCluster(), h.ControlPlane())
		u.addPool(h, "workers", "{}")
		for i := range 4 { // the limit is 5, or 3 for a small pool
			u.add(h.Member("Machine", fmt.Sprint("workers-", i), "workers"))
		}
		u.create(u.guard(h), `spec: {mode: Enforce, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}},
  identity: {}, pause: {}, cleanup: {}, machineLimit: {factor: 2, minimum: 1}}`, h.Namespace)
	}
	u.create(u.ref("Namespace", "", restored.ControlPlaneNamespace()), "{}")
	u.addPool(east, "frozen", `spec: {pausedUntil: "true"}`)
	u.advanceBatch()
}

func (u *guardUser) addPool(h guardtest.Hosted, name, patch string) {
	u.add(guardtest.With(h.NodePool(name), "%s", patch))
	for _, kind := range memberKinds {
		u.add(h.Member(kind, name, name))
	}
}

func (u *guardUser) edits() []func() {
	return []func(){
		func() { u.togglePause(west) },
		func() {
			h := pick(u.world, east, west)
			u.small[h] = !u.small[h]
			u.patch(u.pool(h, "workers"), "spec: {replicas: %s}", either(u.small[h], "1", "2"))
		},
		u.advanceBatch,
		u.toggleRestored,
		u.toggleQuota,
		func() {
			u.destroy(u.ref(pick(u.world, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"), "",
				"settle.west.machine-limit"))
		},
		u.touch,
		u.toggleRestored,
		u.toggleQuota,
	}
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (u *guardUser) touch() { u.togglePause(east) }

func (u *guardUser) togglePause(h guardtest.Hosted) {
	u.paused[h] = !u.paused[h]
	u.patch(u.pool(h, "workers"), "spec: {pausedUntil: %s}", either(u.paused[h], `"true"`, "null"))
}

func (u *guardUser) toggleQuota() {
	u.hasQuota = !u.hasQuota
	u.patch(u.guard(west), "spec: {machineLimit: {quota: %s}}", either(u.hasQuota, "{}", "null"))
}

func (u *guardUser) advanceBatch() {
	u.batch = (u.batch + 1) % 3
	switch u.batch {
	case present:
		u.addPool(west, "batch", "metadata: {finalizers: [hypershift.openshift.io/finalizer]}")
	case leaving:
		u.delete(u.pool(west, "batch"))
	case absent:
		u.await(u.batchMembersMatch)
		u.patch(u.pool(west, "batch"), "metadata: {finalizers: null}")
	}
}

func (u *guardUser) batchMembersMatch() (err error) {
	for _, member := range u.members(west, "batch") {
		err = errors.Join(err, member.exists(u.batch == present))
	}
	return err
}

func (u *guardUser) toggleRestored() {
	u.hasRestored = !u.hasRestored
	if u.hasRestored {
		u.add(guardtest.With(restored.HostedCluster(), "spec: {infraID: null, clusterID: null}"), restored.ControlPlane())
	} else {
		u.delete(u.refTo(restored.ControlPlane()))
		u.delete(u.refTo(restored.HostedCluster()))
	}
}

func (u *guardUser) check() error {
	err := errors.Join(u.batchMembersMatch(), u.isPaused(east, "frozen", true),
		u.ref("ResourceQuota", west.ControlPlaneNamespace(), "settle-machines").exists(u.hasQuota))
	for _, h := range []guardtest.Hosted{east, west} {
		refusal := u.tenant.Client.Create(u.t.Context(), h.Machine("workers"), client.DryRunAll)
		err = errors.Join(err, u.isPaused(h, "workers", u.paused[h]),
			u.ref("ValidatingAdmissionPolicy", "", "settle."+h.Namespace+".machine-limit").exists(true),
			u.ref("ValidatingAdmissionPolicyBinding", "", "settle."+h.Namespace+".machine-limit").exists(true))
		if u.small[h] != apierrors.IsForbidden(refusal) || !u.small[h] && refusal != nil {
			err = errors.Join(err, fmt.Errorf("the pool in %s is over its limit: %t, but a new Machine gets: %w",
				h.Namespace, u.small[h], refusal))
		}
	}
	if u.hasRestored {
		err = errors.Join(err, u.refTo(restored.HostedCluster()).has(guardtest.InfraID, "spec", "infraID"))
	}
	return err
}

func (u *guardUser) isPaused(h guardtest.Hosted, pool string, want bool) (err error) {
	for _, member := range u.members(h, pool) {
		err = errors.Join(err, member.has(either(want, "settle.dev/v1", ""), "metadata", "annotations",
			"cluster.x-k8s.io/paused"))
	}
	return err
}

func (u *guardUser) inUse() []ref {
	refs := append(u.members(east, "workers"), u.members(west, "workers")...)
	for _, role := range []string{
		"control-plane-identity", "machine-identity", "cluster-identity", "machine-limit", "deleting-pools",
	} {
		refs = append(refs, u.ref("ValidatingAdmissionPolicy", "", "settle.east."+role),
			u.ref("ValidatingAdmissionPolicyBinding", "", "settle.east."+role))
	}
	return append(refs, u.members(east, "frozen")...)
}

func (u *guardUser) movable() []ref { return []ref{u.guard(east)} }

func (u *guardUser) harm() error {
	frozen := u.writes().Where(func(r settletest.Request) bool { return r.Name == "frozen" })
	return equal("writes to the members of the frozen pool:"+frozen.String(), len(frozen), len(memberKinds))
}
