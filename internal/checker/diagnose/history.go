package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

// An object that was edited has a past, which a fresh one lacks. This file says which differences come from that.

var (
	// recordKinds tell of work that was done once.
	recordKinds = []string{"Job", "ControllerRevision", "ReplicaSet", "CertificateSigningRequest"}
	// volumeKinds hold data.
	volumeKinds = []string{"PersistentVolumeClaim", "PersistentVolume", "VolumeSnapshot"}

	// immutable matches, after an object's kind, the paths that no update may change.
	immutable = regexp.MustCompile(`^(Deployment|StatefulSet|DaemonSet)\.apps\.spec\.` +
		`(selector|volumeClaimTemplates|serviceName|podManagementPolicy)|^Service\.spec\.clusterIP|^Secret\.type|\.roleRef\.`)
	firstValue = regexp.MustCompile(`(?i)initial(?:[^di]|$)|original|created|previous|generation|serial|revision\W*$`)
	pauseField = regexp.MustCompile(
		`(?i:\.(pause|suspend|(un)?managed\b|management|dry-?run|maintenance|freeze|hibernat))|(Paused?|Suspended)$`)
	// revisionSuffix is a count or a hash at the end of a name.
	revisionSuffix = regexp.MustCompile(`[-.]?[a-z]*\d[a-z0-9]*$|-[b-df-hj-np-tv-z]{8,}$`)
)

// isHistory reports whether a whole object is left out of the comparison.
func (c *editComparison) isHistory(id identity) bool {
	m := c.after[id]
	if m == nil {
		m = c.fresh[id]
	}
	if m == nil || m.parent || c.variation.objects[id] || slices.Contains(recordKinds, m.ref.Kind) {
		return true
	}
	// With a child for each revision, the edit adds one under a name that a fresh create has no reason to use.
	stem := revisionSuffix.ReplaceAllString(id.name, "")
	for other := range c.after {
		related := other.kind == id.kind && revisionSuffix.ReplaceAllString(other.name, "") == stem
		if related && c.before[other] == nil && (c.fresh[other] == nil || c.fresh[id] == nil && id.name != stem) {
			return true
		}
	}
	return false
}

var namedItem = regexp.MustCompile(`\[\w+=[^\]]*\]`)

// retiredItems returns the list items, as in [version=1.2], that a fresh create lacks and that the edit has added a
// field to, such as an expiry. The operator has seen that they must go, and takes its time.
func retiredItems(before, after, fresh leaves) []string {
	var items []string
	known, wanted := placesOf(before), placesOf(fresh)
	for _, at := range filter(placesOf(after), func(at place) bool { return !before[at].present }) {
		for _, span := range namedItem.FindAllStringIndex(at.path, -1) {
			within := func(p place) bool { return strings.HasPrefix(p.path, at.path[:span[1]]) }
			if slices.ContainsFunc(known, within) && !slices.ContainsFunc(wanted, within) {
				items = append(items, at.path[span[0]:span[1]])
			}
		}
	}
	return items
}

// mayStay reports whether there is a reason for a child that a fresh create lacks.
func (c *editComparison) mayStay(m *member) bool {
	// A fresh create that failed, or that was told to do nothing, shows nothing about what is wanted.
	unfinished := len(c.Fresh.Log) > len(c.Before.Log) || c.Fresh.Unready() && !c.Before.Unready()
	return unfinished || pauseField.MatchString(c.Path) || c.variation.isKept(m) ||
		dig(m.object, "metadata", "deletionTimestamp") != nil
}

// isKept reports whether an operator does well to keep a child that it no longer needs.
func (v Variation) isKept(m *member) bool {
	return slices.Contains(volumeKinds, m.ref.Kind) || v.isGenerated(m) ||
		text(m.object, "metadata", "annotations", "helm.sh/resource-policy") == "keep"
}

// keepsHistory reports whether one place of a child is left out of the comparison.
func (c *editComparison) keepsHistory(m *member, at place) bool {
	switch {
	case c.variation.varies(m.identity, at), Under(at.path, ".status"), firstValue.MatchString(at.path):
		return true
	case Under(at.path, ".metadata"):
		// A hash of the child on the child is the operator's own business. In a pod template it starts a rollout.
		return digestPath.MatchString(at.path) || Under(at.path, ".metadata.finalizers")
	case at.path == ".spec.replicas":
		return c.hasAutoscaler()
	case strings.HasSuffix(at.path, ".imagePullPolicy"): // the server's default goes by the first image's tag
		return !strings.Contains(strings.ToLower(c.Path), "pull")
	}
	return slices.Contains(volumeKinds, m.ref.Kind) || at.part == "" && c.variation.isGenerated(m)
}

func (c *editComparison) hasAutoscaler() bool {
	return slices.ContainsFunc(identitiesOf(c.before, c.after), func(id identity) bool {
		return strings.HasPrefix(id.kind, "HorizontalPodAutoscaler.") || strings.HasPrefix(id.kind, "ScaledObject.")
	})
}
