package diagnose

import "slices"

// UpgradeTrial is a swap of operators with no edit. Restarted is the state after a restart of the old one, and so
// shows what changes without an upgrade too.
type UpgradeTrial struct {
	Settled, Restarted, Upgraded Snapshot
	// Exits is set if the new operator did not stay up.
	Exits bool
}

// JudgeUpgrade returns the findings for what the new operator did to the old one's children.
func (a *Analyzer) JudgeUpgrade(t UpgradeTrial) []Finding {
	var found []Finding
	line := slices.IndexFunc(t.Upgraded.Log, IsPanic)
	if t.Exits || line >= 0 && !slices.ContainsFunc(t.Restarted.Log, IsPanic) {
		f := Finding{Severity: Error, Evidence: "The new operator exits or panics on what the old one made."}
		if line >= 0 {
			f.Evidence += " " + a.sentence("Its log says:", PanicText(t.Upgraded.Log[line]))
		}
		if len(t.Settled.Parents) > 0 {
			f.Object = refOf(t.Settled.Parents[0])
		}
		found = append(found, f)
	}
	for _, refused := range t.Upgraded.rejections() {
		before := slices.Concat(t.Settled.rejections(), t.Restarted.rejections())
		if !slices.ContainsFunc(before, func(b Action) bool { return b.Object == refused.Object }) {
			found = append(found, Finding{
				Severity: Error, Object: refused.Object, Count: 1, Writers: []string{refused.Writer},
				Evidence: a.sentence("After the upgrade, the server refuses "+refused.String()+":", refused.Message),
			})
		}
	}
	var v Variation
	settled, old, upgraded := v.view(t.Settled), v.view(t.Restarted), v.view(t.Upgraded)
	v = v.With(t.Settled, t.Restarted)
	for _, id := range identitiesOf(old) {
		if settled[id] != nil && !replaced(settled[id], old[id]) && samePods(settled[id], old[id]) {
			found = append(found, a.disturbances(old[id], upgraded[id], v)...)
		}
	}
	for i := range found {
		found[i].Cause, found[i].Writers = Upgrade, union(found[i].Writers, writers(t.Upgraded), maxWriters)
	}
	return found
}

func (a *Analyzer) disturbances(old, upgraded *member, v Variation) []Finding {
	lasting := isRolledOut(old.ref) || old.ref.Kind == "PersistentVolumeClaim"
	whole := Finding{Severity: Error, Object: old.ref, Paths: []string{uidPath}, Count: 1}
	switch {
	case upgraded == nil && lasting:
		whole.Evidence = "With no edit, the new operator deleted this object."
		return []Finding{whole}
	case upgraded == nil:
		return nil
	case replaced(old, upgraded) && (lasting || old.ref.Kind == "Pod"):
		whole.Evidence = "With no edit, the new operator deleted this object and made it again."
		if !lasting {
			whole.Severity = Warning
		}
		return []Finding{whole}
	}
	var found []Finding
	for _, at := range placesOf(old.leaves, upgraded.leaves) {
		was, is := old.leaves[at], upgraded.leaves[at]
		if was.text == is.text || v.varies(old.identity, at) {
			continue
		}
		f := a.difference(old, at, was, is)
		f.Severity = Warning
		switch {
		case isRolledOut(old.ref) && Under(at.path, ".spec.template"):
			f.Evidence = "With no edit, the new operator changed the pod template, so the upgrade rolls these Pods."
		case isSecret(old.ref) && Under(at.path, ".data") && was.looksGenerated() && is.looksGenerated():
			f.Evidence = "With no edit, the new operator replaced a generated value."
		default:
			continue
		}
		found = append(found, f)
	}
	if len(found) == 0 && isRolledOut(old.ref) && !samePods(old, upgraded) {
		whole.Severity, whole.Paths = Warning, []string{".spec.template"}
		whole.Evidence = "With no edit, the new operator changed an order in the pod template, which rolls these Pods."
		return []Finding{whole}
	}
	return found
}

func samePods(a, b *member) bool {
	return equal(dig(a.object, "spec", "template"), dig(b.object, "spec", "template"))
}
