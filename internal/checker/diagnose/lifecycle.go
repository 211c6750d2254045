package diagnose

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// uidPath is the path under which an object's recreations are counted, and namePath a family's members.
const (
	uidPath  = ".metadata.uid"
	namePath = ".metadata.name"
)

// tombstone is what is remembered of a deleted object.
type tombstone struct {
	uid     string
	deleter string
	byProbe bool
}

func (a *Analyzer) noteDeleted(o *object, x *Exchange) {
	o.noteDeleteRequest(x)
	if f := a.lookup(a.familyKey(o.key, o.stored)); f != nil && !o.tombstone.byProbe {
		if s := f.series[namePath]; s != nil {
			s.tallies[len(s.tallies)-1].wasted++
		}
	}
}

// noteDeleteRequest notes who first asked for the deletion, which finalizers may let someone else finish.
func (o *object) noteDeleteRequest(x *Exchange) {
	if o.tombstone == nil {
		o.tombstone = &tombstone{uid: text(o.stored, "metadata", "uid"), deleter: x.Writer, byProbe: x.Probe}
	}
}

// noteCreated counts a new object: as a recreation if its name was in use before, or else as one more of its family.
func (a *Analyzer) noteCreated(o *object, x *Exchange, e *Effect, created map[string]any) {
	last := o.tombstone
	if last == nil && o.stored != nil {
		last = &tombstone{uid: text(o.stored, "metadata", "uid")}
	}
	o.tombstone = nil
	if x.Probe || a.episode.mode == Input || o.election {
		return
	}
	if a.episode.mode == Edit {
		// A child may be replaced to carry the edit, or a hash of it. If it is replaced for no reason, a restart shows that.
		a.episode.used = true
		return
	}
	if last != nil {
		// A delete names no field manager, so one operator may have two names. Only a proxy knows that there is one.
		if !last.byProbe && (a.provoked || last.deleter == "" || last.deleter == x.Writer) {
			uid := text(created, "metadata", "uid")
			a.count(o, uidPath, x, e.Writer, Change{Path: uidPath, Before: last.uid, After: uid, Shape: recreated},
				delta{old: last.uid, next: x.Time.String()})
		}
		return
	}
	if a.episode.mode == Passive && (created == nil || scalesItself(created)) {
		return
	}
	family := a.touch(a.familyKey(o.key, created), o.ref)
	member := Change{Path: namePath, Before: absent, After: o.key.name, Shape: sibling}
	a.count(family, namePath, x, e.Writer, member, delta{next: o.key.namespace + "/" + o.key.name})
	a.store(family, nil)
}

var nameSuffix = regexp.MustCompile(`[-.][a-z0-9]*$|\d+$`)

// Family returns what equivalent children have in common: their owner and the stem of their names.
func Family(object map[string]any) string {
	stem := cmp.Or(text(object, "metadata", "generateName"), text(object, "metadata", "name"))
	if dig(object, "metadata", "generateName") == nil {
		stem = nameSuffix.ReplaceAllString(uuidSuffix.ReplaceAllString(stem, "-"), "")
	}
	return ownerOf(object) + stem
}

func ownerOf(object map[string]any) string {
	owner := firstOwner(object)
	return text(owner, "kind") + "/" + text(owner, "name") + "/"
}

var uuidSuffix = regexp.MustCompile(`-?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// familyKey cannot collide with an object's key, because names hold no slash.
// Where the inputs are known not to change, no new child has an excuse, whatever its name.
func (a *Analyzer) familyKey(member objectKey, object map[string]any) objectKey {
	if a.provoked {
		// Nor has its namespace a say. The UID keeps apart owners of one name.
		return objectKey{member.resource, "", ownerOf(object) + text(firstOwner(object), "uid")}
	}
	return objectKey{member.resource, member.namespace, Family(object)}
}

func firstOwner(object map[string]any) any {
	if owners, _ := dig(object, "metadata", "ownerReferences").([]any); len(owners) > 0 {
		return owners[0]
	}
	return nil
}

// scalesItself reports whether the owner is one of Kubernetes' own, which make many children by design.
func scalesItself(object map[string]any) bool {
	group, _, _ := strings.Cut(text(firstOwner(object), "apiVersion"), "/")
	return slices.Contains([]string{"apps", "batch"}, group) || text(object, "kind") == "EndpointSlice"
}

// justCreated tells a new object from an old one that a watch shows for the first time.
func justCreated(object map[string]any, now time.Time) bool {
	created, err := time.Parse(time.RFC3339, text(object, "metadata", "creationTimestamp"))
	return err == nil && now.Sub(created).Abs() < 5*time.Second
}
