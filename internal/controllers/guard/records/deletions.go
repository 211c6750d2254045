package records

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Deletions are the UIDs of the objects that each pool had while it was being
// deleted. A restore brings back the names, but not the UIDs.
//
//	v1
//	NodePool clusters/workers: 0b7e6a52-3c1d-4e0f-9a44-5d2f8c7b1e90 5c1f9e07-88aa-4b52-b1d3-27e6f40c9a11
type Deletions map[Pool][]types.UID

// ParseDeletions reads an annotation, and skips what it does not understand.
func ParseDeletions(annotation string) Deletions {
	deletions := Deletions{}
	for pool, uids := range lines(annotation) {
		for uid := range strings.FieldsSeq(uids) {
			deletions[Pool(pool)] = append(deletions[Pool(pool)], types.UID(uid))
		}
	}
	return deletions
}

// String returns the annotation, which is empty if there is no pool.
func (d Deletions) String() string {
	if len(d) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(Format)
	for _, pool := range slices.Sorted(maps.Keys(d)) {
		b.WriteString("\n" + string(pool) + ":")
		for _, uid := range slices.Sorted(slices.Values(d[pool])) {
			b.WriteString(" " + string(uid))
		}
	}
	return b.String()
}
