// Package identity decides how a HostedCluster keeps the IDs of its control plane.
package identity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

// Memory holds the restores that the API server has refused, until the Namespace has them on record.
type Memory map[string]bool

// Record notes what became of an action.
func (m Memory) Record(o action.Outcome) {
	if change, ok := o.Change.(setID); ok && o.Result == action.Invalid {
		m[change.fingerprint(o.Object.(*hypershift.HostedCluster))] = true
	}
}

// Decide looks after the HostedClusters of a namespace, or marks it as that of a control plane.
func Decide(s *state.Namespace, spec *guardv1.Identity, memory Memory, now time.Time) (action.Plan, Memory) {
	d := decision{s: s, spec: spec, now: now, refused: memory, unrecorded: Memory{}, conflicts: map[string]string{}}
	markControlPlane(&d.plan, s)
	recordIDs(&d.plan, s, now)

	clusters, err := s.HostedClusters.Get()
	d.plan.Fail(err)
	d.plan.HostedClusters = len(clusters)
	if len(clusters) > 0 {
		s.FindBreakGlass(&d.plan)
	}
	for _, cluster := range clusters {
		d.decideCluster(cluster)
	}
	recordConflicts(&d.plan, s, d.conflicts)
	return d.plan, d.unrecorded
}

type decision struct {
	s    *state.Namespace
	spec *guardv1.Identity
	now  time.Time
	// refused is the memory so far, and unrecorded the next.
	refused, unrecorded Memory

	plan action.Plan
	// conflicts are the annotations that note a refused restore, which is not tried again.
	conflicts map[string]string
}

// An idMatch says how a cluster's ID stands to its control plane's. Of a cluster's two, the greater counts.
type idMatch int

const (
	agrees idMatch = iota
	// unknown means that there is no control plane to compare with.
	unknown
	// empty means that it is about to be restored.
	empty
	// untried means that it differs, and may yet be restored.
	untried
	conflicts
)

func (d *decision) decideCluster(cluster state.HostedCluster) {
	plane, err := cluster.ControlPlane.Get()
	if err != nil || !cluster.ControlPlane.Installed() {
		d.plan.Fail(err)
		return // a failed read is not "has none"
	}
	worst, truth := unknown, hypershift.Identity{}
	if plane != nil {
		key := client.ObjectKeyFromObject(cluster)
		if named, _ := plane.Cluster(); named != key {
			d.plan.Find(guardv1.ControlPlaneUnverified, action.Reference(cluster),
				"Its identity is not guarded: HostedControlPlane %s lacks the annotation %s=%s",
				client.ObjectKeyFromObject(plane), hypershift.ClusterAnnotation, key)
			return
		}
		worst, truth = agrees, plane.Spec
	}
	for _, id := range ids {
		if value := *id.in(&truth); value == "" {
			d.mint(cluster.HostedCluster, id)
		} else {
			worst = max(worst, d.restore(cluster.HostedCluster, setID{id, value}))
		}
	}
	d.pauseOnConflict(cluster.HostedCluster, worst)
}

func (d *decision) mint(cluster *hypershift.HostedCluster, id id) {
	if !d.spec.Mint || *id.in(&cluster.Spec.Identity) != "" || cluster.DeletionTimestamp != nil {
		return
	}
	// A paused cluster may be a restore whose control plane is still to come.
	if paused, ends := cluster.Spec.PausedUntil.At(d.now); paused {
		d.plan.WakeAt(ends)
		return
	}
	minted := cluster.NewIdentity()
	value := *id.in(&minted)
	d.plan.Add(action.Action{
		Object: cluster, Change: setID{id, value}, ReportAs: guardv1.WouldMint,
		Checks: []action.Check{controlPlaneHas{client.ObjectKeyFromObject(cluster), id, ""}},
		Notes: []action.Note{{
			Reason: guardv1.Minted, About: action.Reference(cluster),
			Message: fmt.Sprintf("Minted the %s %q", id, value), Would: fmt.Sprintf("It would be given a new %s", id),
		}},
	})
}

// restore tries once to give a cluster its control plane's ID.
func (d *decision) restore(cluster *hypershift.HostedCluster, to setID) idMatch {
	has, about := *to.id.in(&cluster.Spec.Identity), action.Reference(cluster)
	if has == to.value {
		return agrees
	}
	differs := fmt.Sprintf("Its %s is %q, but its control plane's is %q", to.id, has, to.value)
	key, attempt := to.id.conflictPrefix()+cluster.Name, to.fingerprint(cluster)
	if recorded := d.s.Annotations[key] == attempt; recorded || d.refused[attempt] {
		d.conflicts[key], d.unrecorded[attempt] = attempt, !recorded
		d.plan.Find(guardv1.IdentityConflict, about, "%s, and the API server refuses to restore that", differs)
		return conflicts
	}

	result, reportAs, would := untried, guardv1.IdentityConflict, differs+", which would be restored if the CRD allows"
	if has == "" {
		result, reportAs = empty, guardv1.WouldRestore
		would = fmt.Sprintf("Its empty %s would be restored to %q", to.id, to.value)
	}
	d.plan.Add(action.Action{
		Object: cluster, Change: to, MayBeInvalid: true, ReportAs: reportAs,
		Checks: []action.Check{controlPlaneHas{client.ObjectKeyFromObject(cluster), to.id, to.value}},
		Notes: []action.Note{{
			Reason: guardv1.Restored, About: about, Would: would,
			Message: fmt.Sprintf("Restored the %s from %q to its control plane's %q", to.id, has, to.value),
		}},
	})
	return result
}

// setID is final by the CRD's rules, so each has a check.
type setID struct {
	id    id
	value string
}

func (s setID) ApplyTo(obj client.Object) {
	*s.id.in(&obj.(*hypershift.HostedCluster).Spec.Identity) = s.value
}

func (s setID) fingerprint(cluster *hypershift.HostedCluster) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", cluster.UID, *s.id.in(&cluster.Spec.Identity), s.value))
	return records.Value(fmt.Sprintf("%x", sum[:8]))
}

// controlPlaneHas checks an ID of a cluster's control plane. That of one that is gone is empty.
type controlPlaneHas struct {
	cluster client.ObjectKey
	id      id
	value   string
}

func (c controlPlaneHas) Holds(ctx context.Context, live client.Reader) (bool, error) {
	var plane hypershift.HostedControlPlane
	_, err := action.Exists(ctx, live, hypershift.ControlPlaneKey(c.cluster), &plane)
	return *c.id.in(&plane.Spec) == c.value, err
}
