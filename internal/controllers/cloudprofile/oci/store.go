package oci

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
)

// tagStore holds what is known of the tags of one repository.
type tagStore struct {
	records map[string]*record
	// forced holds the digests of the Query.Recheck values that were acted on, and when each was last seen.
	forced map[digest.Digest]time.Time
	// scans numbers the scans, to order checks that the clock does not tell apart.
	scans uint64

	// changed and rechecked say how the store differs from its file: in substance, or in the times of checks.
	changed, rechecked bool
	saved              time.Time
}

// tagsFile is the stored form of a tagStore.
type tagsFile struct {
	Forced []digest.Digest `json:"forced,omitempty"`
	Tags   []record        `json:"tags"`
}

// record is what is known of one tag, in memory and in the cache folder.
type record struct {
	Name       string        `json:"name"`
	Digest     digest.Digest `json:"digest,omitempty"`
	Index      bool          `json:"index,omitempty"`
	Unreadable string        `json:"unreadable,omitempty"`
	Image      storedImage   `json:"image,omitzero"`
	Entries    []storedImage `json:"entries,omitempty"`
	// Doubtful says that Unreadable may pass, as with a push that has not reached every replica or been scanned.
	Doubtful bool `json:"doubtful,omitempty"`
	// DoubtedAt is since when every answer has been doubtful, even if the record still holds an earlier one.
	DoubtedAt time.Time `json:"doubtedAt,omitzero"`
	// Confirmed says that a second look has found the answer doubtful too.
	Confirmed bool      `json:"confirmed,omitempty"`
	Checked   time.Time `json:"checked"`
	// Forced says that the tag must be rechecked before it is next used.
	Forced bool `json:"forced,omitempty"`
	// UnlistedAt is since when the tag list has lacked the tag.
	UnlistedAt time.Time `json:"unlistedAt,omitzero"`

	scan uint64
}

type storedImage struct {
	Architecture string    `json:"architecture,omitempty"`
	Version      string    `json:"version,omitempty"`
	FeatureSet   string    `json:"featureSet,omitempty"`
	Created      time.Time `json:"created,omitzero"`
}

func loadTags(cache *cacheDir, repo Repository, now time.Time) *tagStore {
	file, _ := load[tagsFile](cache, repo, "tags")
	s := &tagStore{records: make(map[string]*record, len(file.Tags)), forced: map[digest.Digest]time.Time{}}
	for _, r := range file.Tags {
		if r.Checked.After(now) { // the clock was set back, so the age is unknown
			r.Checked, s.changed = now, true
		}
		if r.Doubtful && r.DoubtedAt.IsZero() || r.DoubtedAt.After(now) {
			r.DoubtedAt = r.Checked
		}
		if r.Checked.After(s.saved) {
			s.saved = r.Checked
		}
		s.records[r.Name] = &r
	}
	for _, value := range file.Forced {
		s.forced[value] = now
	}
	return s
}

// save writes the store if it changed. Times of checks alone wait for up to lag: losing them only brings the next
// check forward.
func (s *tagStore) save(cache *cacheDir, repo Repository, now time.Time, lag time.Duration) {
	if due := s.changed || s.rechecked && now.Sub(s.saved) >= lag; !due || cache.root == "" {
		return
	}
	file := tagsFile{Forced: slices.Sorted(maps.Keys(s.forced)), Tags: make([]record, 0, len(s.records))}
	for _, r := range s.records {
		file.Tags = append(file.Tags, *r)
	}
	slices.SortFunc(file.Tags, func(a, b record) int { return cmp.Compare(a.Name, b.Name) })
	if save(cache, repo, "tags", file) {
		s.changed, s.rechecked, s.saved = false, false, now
	}
}

// force marks every tag for a recheck if the value is new, and reports whether it was. A value that no query has
// carried for forgetAfter is new again.
func (s *tagStore) force(value string, now time.Time, forgetAfter time.Duration) bool {
	isNew := false
	if value != "" {
		key := digest.FromString(value)
		_, seen := s.forced[key]
		s.forced[key], isNew = now, !seen
	}
	for key, seen := range s.forced {
		if now.Sub(seen) > forgetAfter {
			delete(s.forced, key)
			s.changed = true
		}
	}
	if isNew {
		for _, r := range s.records {
			r.Forced = true
		}
		s.changed = true
	}
	return isNew
}

// setListed takes note of a tag list, which is sorted. One list may be short by mistake, so a tag is forgotten only
// when all have lacked it for forgetAfter.
func (s *tagStore) setListed(names []string, now time.Time, forgetAfter time.Duration) {
	var returned []*record
	gone := map[digest.Digest]bool{}
	for name, r := range s.records {
		switch _, listed := slices.BinarySearch(names, name); {
		case listed && !r.UnlistedAt.IsZero():
			returned = append(returned, r)
		case listed:
		case r.UnlistedAt.IsZero():
			r.UnlistedAt, s.changed = now.UTC(), true
			gone[r.Digest] = true
		case now.Sub(r.UnlistedAt).Abs() > forgetAfter:
			delete(s.records, name)
			s.changed = true
		}
	}
	s.forceAliases(gone)
	for _, r := range returned {
		// A few may have been deleted and pushed anew. Many were left out of a list.
		r.Forced = r.Forced || len(returned) <= maxSpareRechecks
		r.UnlistedAt, s.changed = time.Time{}, true
	}
}

// forceAliases marks the listed tags with these digests, which another tag has just left. A floating tag such as 3.6
// has probably moved too, and would otherwise look like an image of its own.
func (s *tagStore) forceAliases(left map[digest.Digest]bool) {
	if len(left) > 0 {
		s.forceWhere(func(r *record) bool { return r.Digest != "" && left[r.Digest] && r.UnlistedAt.IsZero() })
	}
}

// forceWhere marks some tags for a recheck, unless this scan has checked them.
func (s *tagStore) forceWhere(matches func(*record) bool) {
	for _, r := range s.records {
		if r.scan < s.scans && matches(r) {
			r.Forced, s.changed = true, true
		}
	}
}

// stale returns the tags that must be read before they are used. A second look at a doubtful answer goes with a
// second listing: since is the number of the scan that made the present one.
func (s *tagStore) stale(names []string, since uint64) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		r := s.records[name]
		needed := r == nil || r.Forced || r.doubted() && !r.Confirmed && r.scan < since
		return !needed
	})
}

// known returns the records of the tags that were read, but for those that this scan has checked.
func (s *tagStore) known(tags []Tag) (known []*record) {
	for _, tag := range tags {
		if r := s.records[tag.Name]; r != nil && !tag.Unread && !tag.Excluded && r.scan < s.scans {
			known = append(known, r)
		}
	}
	return known
}

// put records the answers of one round of checks, which ended at now. missingGrace is how long a known tag must be
// missing before that is believed.
func (s *tagStore) put(answers []*record, now time.Time, missingGrace time.Duration) {
	left := map[digest.Digest]bool{}
	for _, answer := range answers {
		old := s.records[answer.Name]
		r := mergeAnswer(old, *answer, now.UTC(), missingGrace)
		r.Checked, r.Forced, r.scan = now.UTC(), false, s.scans
		if old == nil || old.Forced || old.Digest != r.Digest || old.Unreadable != r.Unreadable ||
			old.doubted() != r.doubted() || old.Confirmed != r.Confirmed {
			s.changed = true
		}
		if old != nil && old.Digest != r.Digest {
			left[old.Digest] = true
		}
		s.records[r.Name], s.rechecked = &r, true
	}
	s.forceAliases(left)
}

// confirmAfter is the least time between two answers that confirm each other.
const confirmAfter = 500 * time.Millisecond

// mergeAnswer returns what to believe of a tag after an answer. A doubtful one replaces a sound one only when it has
// lasted, or when the registry says that it blocks the tag.
func mergeAnswer(old *record, answer record, now time.Time, missingGrace time.Duration) record {
	if !answer.Doubtful {
		answer.DoubtedAt, answer.Confirmed = time.Time{}, false
		return answer
	}
	since := now
	if old != nil && old.doubted() {
		since = old.DoubtedAt
	}
	lasted := now.Sub(since)
	wasSound := old != nil && old.Digest != "" && !old.Doubtful
	if wasSound && answer.Unreadable != UnreadableBlocked && lasted < max(missingGrace, confirmAfter) {
		answer = *old
	}
	answer.DoubtedAt, answer.Confirmed = since, lasted >= confirmAfter
	return answer
}

func (r *record) doubted() bool { return !r.DoubtedAt.IsZero() }

// tag describes the record, sharing nothing with it.
func (r *record) tag() Tag {
	tag := Tag{Name: r.Name, Digest: r.Digest, Index: r.Index, Unreadable: r.Unreadable, Image: Image(r.Image)}
	for _, entry := range r.Entries {
		tag.Entries = append(tag.Entries, Image(entry))
	}
	return tag
}
