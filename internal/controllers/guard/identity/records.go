package identity

import (
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/internal/controllers/guard/action"
	"github.com/settle/settle/internal/controllers/guard/hypershift"
	"github.com/settle/settle/internal/controllers/guard/records"
	"github.com/settle/settle/internal/controllers/guard/state"
)

const (
	restoreGrace = 24 * time.Hour
	recordedIn   = "the Namespace's own UID"
)

// An id is one of the two fields of an identity.
type id string

const (
	infraID   id = "infraID"
	clusterID id = "clusterID"
)

var ids = []id{infraID, clusterID}

func (i id) in(identity *hypershift.Identity) *string {
	return either(i, &identity.InfraID, &identity.ClusterID)
}

func (i id) recordPrefix() string { return either(i, records.InfraIDPrefix, records.ClusterIDPrefix) }

func (i id) conflictPrefix() string {
	return either(i, records.InfraIDConflictPrefix, records.ClusterIDConflictPrefix)
}

func either[T any](i id, forInfraID, forClusterID T) T {
	if i == infraID {
		return forInfraID
	}
	return forClusterID
}

// Undo removes the section's records and label, and lifts its pauses. Restored and minted IDs stay.
func Undo(s *state.Namespace) (plan action.Plan) {
	setLabel(&plan, s, "")
	s.Record(&plan, records.IDsRecordedInAnnotation, "", recordedIn)
	for _, id := range ids {
		for _, name := range namesOnRecord(s, id.recordPrefix()) {
			s.Record(&plan, id.recordPrefix()+name, "", "the "+string(id)+" of "+name)
		}
		for _, name := range namesOnRecord(s, id.conflictPrefix()) {
			s.Record(&plan, id.conflictPrefix()+name, "", "a conflict in the "+string(id)+" of "+name)
		}
	}
	liftPauses(&plan, s)
	return plan
}

// Release lifts the section's pauses, and removes the records that refuse a new cluster although the old one is gone.
// The IDs of a control plane that exists stay guarded, since a wrong one cannot be taken back.
func Release(s *state.Namespace, now time.Time) (plan action.Plan) {
	removeStaleIDs(&plan, s, now)
	liftPauses(&plan, s)
	return plan
}

// namesOnRecord returns the clusters that have an annotation with this prefix.
func namesOnRecord(s *state.Namespace, prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		if name, ok := strings.CutPrefix(key, prefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// recordIDs records the IDs of each control plane for as long as it exists. So the
// record outlives a HostedCluster that is removed by force, but not one that ends properly.
func recordIDs(plan *action.Plan, s *state.Namespace, now time.Time) {
	planes, _ := s.ControlPlanes.Get()
	recordedHere := ""
	for i := range planes {
		for _, id := range ids {
			if name, value := planes[i].Name, *id.in(&planes[i].Spec); value != "" {
				s.Record(plan, id.recordPrefix()+name, records.Value(value), "the "+string(id)+" of "+name)
				recordedHere = records.Value(string(s.UID))
			}
		}
	}
	if removeStaleIDs(plan, s, now) {
		s.Record(plan, records.IDsRecordedInAnnotation, recordedHere, recordedIn)
	}
}

// removeStaleIDs removes the records whose control plane is gone, and reports whether that leaves none unexplained.
// A restored Namespace brings its records along, and they wait for their control planes.
func removeStaleIDs(plan *action.Plan, s *state.Namespace, now time.Time) (complete bool) {
	planes, err := s.ControlPlanes.Get()
	if err != nil || !s.ControlPlanes.Installed() {
		plan.Fail(err)
		return false
	}
	identities := map[string]hypershift.Identity{}
	for i := range planes {
		identities[planes[i].Name] = planes[i].Spec
	}
	origin, graceEnds := s.Annotations[records.IDsRecordedInAnnotation], s.CreationTimestamp.Add(restoreGrace)
	restoring := origin != "" && origin != records.Value(string(s.UID)) && now.Before(graceEnds)
	for _, id := range ids {
		for _, name := range namesOnRecord(s, id.recordPrefix()) {
			if identity := identities[name]; *id.in(&identity) != "" {
				continue
			}
			if restoring {
				plan.WakeAt(graceEnds)
				return false
			}
			gone := controlPlaneHas{client.ObjectKey{Namespace: s.Name, Name: name}, id, ""}
			s.Record(plan, id.recordPrefix()+name, "", "the "+string(id)+" of "+name, gone)
		}
	}
	return true
}

// recordConflicts keeps exactly these notes, unless a failed read may hide a conflict.
func recordConflicts(plan *action.Plan, s *state.Namespace, notes map[string]string) {
	for _, id := range ids {
		names := namesOnRecord(s, id.conflictPrefix())
		for key := range notes {
			if name, ok := strings.CutPrefix(key, id.conflictPrefix()); ok {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if key := id.conflictPrefix() + name; notes[key] != "" || len(plan.Errs) == 0 {
				s.Record(plan, key, notes[key], "a conflict in the "+string(id)+" of "+name)
			}
		}
	}
}

// markControlPlane labels a control plane's namespace for the policies that
// apply there, and offers the control plane as something to prove them on.
func markControlPlane(plan *action.Plan, s *state.Namespace) {
	plane, err := s.ControlPlane.Get()
	switch {
	case err != nil:
		plan.Fail(err)
	case plane == nil:
		setLabel(plan, s, "")
	default:
		setLabel(plan, s, records.Format)
		s.FindBreakGlass(plan)
		if !s.Exempt() && s.DeletionTimestamp == nil && plane.Spec.InfraID != "" {
			plan.ControlPlane = client.ObjectKeyFromObject(plane)
		}
	}
}

func setLabel(plan *action.Plan, s *state.Namespace, value string) {
	if s.Labels[records.ControlPlaneLabel] == value {
		return
	}
	done := "added"
	if value == "" {
		done = "removed"
	}
	plan.Add(action.Action{
		Object: s.Namespace, Change: action.Label{Key: records.ControlPlaneLabel, Value: value},
		Notes: action.Passive("", action.Reference(s.Namespace), "The label of a guarded control plane", done),
	})
}
