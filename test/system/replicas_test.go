package system_test

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const otherShard = release + "-b"

func (w *world) touchAll() {
	for _, u := range w.users {
		u.touch()
	}
}

// expectTakeOver waits for pods to lead and work, and expects no write since the mark.
func (w *world) expectTakeOver(pods []*pod, since mark) {
	w.t.Helper()
	w.each(pods, func(p *pod) error { return p.leads(true) })
	w.each(pods, (*pod).working)
	must(w.t, w.listen(since))
}

func (w *world) expectNoWritesFrom(pods []*pod) {
	w.t.Helper()
	for _, p := range pods {
		for _, f := range p.fronts {
			if writes := f.Writes(); len(writes) > 0 {
				w.t.Errorf("%s wrote:%s", p.name, writes)
			}
		}
	}
}

func failOver(w *world) {
	first := w.running()
	second := w.startPods(release)
	w.each(second, func(p *pod) error { return p.leads(false) })
	w.touchAll()
	rest := w.settle()
	w.expectNoWritesFrom(second)

	// A crash leaves the Lease to expire.
	for _, p := range first {
		p.kill()
	}
	w.expectTakeOver(second, rest)
	w.touchAll()
	rest = w.settle()

	// A shutdown gives it up.
	w.stop(second)
	var leases coordinationv1.LeaseList
	must(w.t, w.tenant.Client.List(w.t.Context(), &leases, client.InNamespace(releaseNamespace)))
	must(w.t, equal("Leases", len(leases.Items), len(controllers)))
	for _, lease := range leases.Items {
		must(w.t, equal("the holder of "+lease.Name, *lease.Spec.HolderIdentity, ""))
	}
	for _, p := range first {
		p.start(w.t)
	}
	w.expectTakeOver(first, rest)
}

// shard moves some objects of each controller to a second release. Each shard
// starts while the other is down, and so meets children that nobody is tending.
func shard(w *world) {
	w.stop(w.running())
	for _, u := range w.users {
		for _, r := range u.movable() {
			w.patch(r, "metadata: {labels: {shard: b}}")
		}
	}
	w.install(w.shared, release, "defaults.selector=shard!=b")
	w.install(w.shared, otherShard, "defaults.selector=shard=b", "crds=false")

	rest := w.mark()
	b := w.startPods(otherShard)
	w.expectTakeOver(b, rest)
	w.stop(b)

	w.touchAll() // what is now b's
	a := w.startPods(release)
	w.expectTakeOver(a, rest)

	for _, p := range b {
		p.start(w.t)
	}
	w.each(b, func(p *pod) error { return p.leads(true) })
	w.settle()

	for _, u := range w.users {
		for range 2 {
			pick(w, u.edits()...)()
		}
	}
	must(w.t, w.listen(w.settle()))
}
